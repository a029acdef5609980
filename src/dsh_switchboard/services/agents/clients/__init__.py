"""Claude Code and Codex as agents that Switchboard starts, confines, meters and stops.

The sidecar hosts their sessions beside dsh's own: `hosting` answers the host's calls about them,
and each `session` publishes the events that dsh would. So mail, holds and teams treat both alike.

A client's process lasts for one `turn`, and the next resumes its conversation. Nothing is left to
spend or to change files between turns. `claude_code` and `codex` speak the two protocols.
"""
