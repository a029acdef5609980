"""Checks the workspace for a commit, a file or a text. Only reads."""

from dsh_switchboard.services.checks.verification.checking import run
from dsh_switchboard.services.checks.verification.checks import Check, Verdict, require_checkable

__all__ = ["Check", "Verdict", "require_checkable", "run"]
