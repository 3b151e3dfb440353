"""The MCP server, through which other assistants hand tasks to opencode."""
