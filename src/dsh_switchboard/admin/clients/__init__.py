"""Attaching Claude Code and Codex."""
