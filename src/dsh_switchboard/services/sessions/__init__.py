"""Keeps track of which sessions exist, which project each is in, and which process holds each.

A process holds a session when it has that session loaded. What the store says of this is only a
hint for routing, since dsh's own session lock decides. Start with `roster`, the list of sessions.
"""
