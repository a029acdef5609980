"""Imports the data of dsh-forge and dsh-domain-bridge, the two suites that Switchboard replaces.

Their files are only read. `forge` and `bridge` turn them into items, with the help of `reading`,
and `running` stores each item once.
"""

from dsh_switchboard.admin.importer.originals import originals_in
from dsh_switchboard.admin.importer.running import release, run

__all__ = ["originals_in", "release", "run"]
