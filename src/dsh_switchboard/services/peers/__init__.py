"""Peers: windows of Claude Code, Codex or another MCP client, which act like dsh's sessions.

`peer` runs a peer's tool calls, and `window` follows its turns. `names`, `name_lock` and
`conversations` give it a name. `holding` and `trespass` say what it may not do. Its spending is
read by `transcripts`, added up by `tally` and recorded by `metering`.
"""

from dsh_switchboard.services.peers.log import PeerEvent, event

__all__ = ["PeerEvent", "event"]
