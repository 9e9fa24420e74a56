"""The manifest: its format, its rules, and how a call to one of its tools becomes a request."""
