"""A tool call, from its arguments to its entry in the log."""
