"""`switchboard mcp`: Switchboard's tools for Claude Code, Codex and other MCP clients.

A client starts two kinds of process. The server (`server`) lives as long as its window, and offers
the tools. The hook (`forwarding`) is started anew for each prompt, tool call and end of a turn. It
passes that event to the server's `listening`, and prints the answer that `hooks` decides.
"""
