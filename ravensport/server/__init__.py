"""The ways in over HTTP: MCP, the admin API, the console and OAuth for clients."""
