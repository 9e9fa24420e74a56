"""A whole API behind a few tools that search, inspect and call its spec."""
