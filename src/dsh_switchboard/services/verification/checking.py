"""Keeps a check inside the workspace, and picks the check for the claim."""

import os
from dataclasses import replace
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.verification import commits, files
from dsh_switchboard.services.verification.claim import Claim, Verdict


async def check(workspace: str | None, claim: Claim) -> Verdict:
    """A false claim is a verdict. A check that could not be made is a `Refusal`.

    Its reason is `outside-workspace`, `too-large` or `check-failed`.
    """
    if not workspace:
        raise Refusal("check-failed", "The session has no working directory to check in.")
    try:
        return await to_thread.run_sync(_check, workspace, claim, abandon_on_cancel=True)
    except OSError as error:
        raise Refusal("check-failed", f"The check could not be made: {error}") from None


def _check(workspace: str, claim: Claim) -> Verdict:
    root = Path(os.path.realpath(workspace))
    cwd = _inside(root, root / (claim.cwd or ""))
    if not cwd.is_dir():
        raise Refusal("check-failed", f"{cwd} is not a directory on this machine.")
    if claim.type == "git-commit":
        verdict = commits.find(cwd, claim.wanted)
    elif claim.type == "file":
        verdict = files.find(_inside(root, cwd / claim.wanted))
    else:
        verdict = files.search(_inside(root, cwd / str(claim.path)), claim.wanted)
    return replace(verdict, cwd=str(cwd))


def _inside(root: Path, path: Path) -> Path:
    real = Path(os.path.realpath(path))
    # At a loop of links, realpath stops resolving, and a link after it would go unnoticed.
    if not real.is_relative_to(root) or real != Path(os.path.realpath(real)):
        raise Refusal(
            "outside-workspace", f"{path} leads out of the workspace. Name a path inside {root}."
        )
    return real
