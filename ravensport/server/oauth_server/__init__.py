"""OAuth for MCP clients: each bridge that turns it on is its own authorization server."""
