"""Brings in the data of dsh-forge and dsh-domain-bridge. Their files are only read."""

from dsh_switchboard.admin.importer.originals import originals_in
from dsh_switchboard.admin.importer.running import release, run

__all__ = ["originals_in", "release", "run"]
