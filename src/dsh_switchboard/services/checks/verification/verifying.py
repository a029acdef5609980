"""Verifying a claim that a commit, a file or a text exists, without leaving the workspace.

Messages call such a claim a check, as tasks do.
"""

import os
from dataclasses import replace
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.agents import View
from dsh_switchboard.services.checks.verification import commits, files
from dsh_switchboard.services.checks.verification.claims import Claim, Verdict


async def run(
    directory: str | None, claim: Claim, workspace: str | None = None, view: View | None = None
) -> Verdict:
    """Return whether a claim is true. If that cannot be found out, refuse.

    Paths start from `directory`, and may lead anywhere in it or in `workspace` that `view` does
    not hide. A refusal's reason is `outside-workspace`, `too-large` or `check-failed`.
    """
    if not directory:
        raise Refusal("check-failed", "The session has no working directory to check in.")
    try:
        return await to_thread.run_sync(
            _run, directory, workspace, claim, view or View(), abandon_on_cancel=True
        )
    except OSError as error:
        raise Refusal("check-failed", f"The check could not be made: {error}") from None


def _run(directory: str, workspace: str | None, claim: Claim, view: View) -> Verdict:
    start = Path(os.path.realpath(directory))
    root = Path(os.path.realpath(workspace or directory))
    if not start.is_relative_to(root):  # The session has moved out of its workspace.
        root = start
    cwd = _inside(root, view, start / (claim.cwd or ""))
    if not cwd.is_dir():
        raise Refusal("check-failed", f"{cwd} is not a directory on this machine.")
    if claim.type == "git-commit":
        verdict = commits.find(cwd, claim.wanted)
    elif claim.type == "file":
        verdict = files.find(_inside(root, view, cwd / claim.wanted))
    else:
        verdict = files.search(_inside(root, view, cwd / str(claim.path)), claim.wanted)
    return replace(verdict, cwd=str(cwd))


def _inside(root: Path, view: View, path: Path) -> Path:
    """Return a path with its links resolved, or refuse if it is outside `root` or hidden."""
    real = Path(os.path.realpath(path))
    # realpath stops following links once it meets a loop. So it turns `loop/../link` into `link`,
    # which looks as if it were inside, wherever it leads. A second call does follow that link.
    is_fully_resolved = real == Path(os.path.realpath(real))
    if not (real.is_relative_to(root) and is_fully_resolved):
        raise Refusal(
            "outside-workspace", f"{path} leads out of the workspace. Name a path inside {root}."
        )
    if view.hides(real):
        raise Refusal("outside-workspace", f"{path} is hidden from this session's sandbox.")
    return real
