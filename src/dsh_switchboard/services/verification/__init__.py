"""Checks a claim about a commit, a file or a file's text against the workspace. Only reads."""

from dsh_switchboard.services.verification.checking import check
from dsh_switchboard.services.verification.claim import Claim, Verdict

__all__ = ["Claim", "Verdict", "check"]
