"""Where a session works: its directory and project, and commands and git in the sandbox."""
