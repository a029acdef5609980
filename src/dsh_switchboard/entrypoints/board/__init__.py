"""The board: a live page inside dsh, served through dsh's own authenticated route."""

from dsh_switchboard.entrypoints.board.serving import respond

__all__ = ["respond"]
