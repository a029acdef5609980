"""Attaches Claude Code and Codex to Switchboard.

`configuration` says what a client must be told. `installing` gives that to it as a plugin, and
`access` lets it write where it works on a team's tasks.
"""
