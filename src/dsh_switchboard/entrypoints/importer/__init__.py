"""Brings in the data of dsh-forge and dsh-domain-bridge. Their files are only read."""

from dsh_switchboard.entrypoints.importer.running import originals_in, release, run

__all__ = ["originals_in", "release", "run"]
