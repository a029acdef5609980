"""Verifying a claim that a commit, a file or a text is in a workspace. Nothing here writes."""

from dsh_switchboard.services.checks.verification.claims import Claim, Verdict, require_checkable
from dsh_switchboard.services.checks.verification.verifying import run

__all__ = ["Claim", "Verdict", "require_checkable", "run"]
