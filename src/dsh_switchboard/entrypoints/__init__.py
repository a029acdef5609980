"""The programs: sidecar, launcher, command line, board, MCP server, importer and demo."""
