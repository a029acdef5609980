"""`switchboard mcp`: the same tools for Claude Code, Codex and other MCP clients."""
