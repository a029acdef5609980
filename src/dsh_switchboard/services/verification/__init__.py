"""Checks the workspace for a commit, a file or a text. Only reads."""

from dsh_switchboard.services.verification.checking import run
from dsh_switchboard.services.verification.checks import Check, Verdict

__all__ = ["Check", "Verdict", "run"]
