"""routes.toml: reading it, and keeping the store in step with it."""
