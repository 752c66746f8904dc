"""The MCP endpoint, which offers the registered operations as tools."""
