"""The MCP endpoint of each bridge."""
