"""Peers: agents outside dsh that call the same tools under a lasting name."""

from dsh_switchboard.services.peers.log import PeerEvent, event

__all__ = ["PeerEvent", "event"]
