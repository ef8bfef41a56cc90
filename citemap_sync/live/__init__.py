"""Calls to a running MCP server."""
