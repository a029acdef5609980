"""Runs a git that only reads a repository's refs and objects.

This git runs outside any sandbox, since it also serves MCP clients, which have none. A repository's
config could make it start programs. So it only looks up and reads objects, which starts no pager,
filter, driver or signature check. It could still fetch a missing object in a partial clone, and the
environment below turns that off.
"""

import os
import subprocess
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program

_TIMEOUT_SECONDS = 15
_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
# An older git does not know GIT_NO_LAZY_FETCH, so every transport is forbidden as well.
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
# A config could otherwise have git append its trace to any file.
_NO_TRACES = dict.fromkeys(("GIT_TRACE2", "GIT_TRACE2_EVENT", "GIT_TRACE2_PERF"), "0")


def _complaint(stderr: bytes, cwd: Path, command: str) -> str:
    """Say in our own words why git failed, since git's message may quote a file with a secret."""
    if b"not a git repository" in stderr:
        return _("{cwd} is not a git repository.", cwd=cwd)
    if b"dubious ownership" in stderr:
        return _("{cwd} belongs to another user, and is not in git's safe.directory.", cwd=cwd)
    if b"cannot change to" in stderr:
        return _("{cwd} is not a directory.", cwd=cwd)
    return _(
        "git {command} failed in {cwd}. `git log -1` there may say why.", command=command, cwd=cwd
    )


def read_only_git(cwd: Path, *arguments: str, feed: str = "") -> str:
    """Return the output of a git command that only reads refs and objects, or refuse."""
    git = own_program("git")
    if git is None:
        raise Refusal("check-failed", _("git is not installed. Install it to check commits."))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            [git, *_OPTIONS, "--no-replace-objects", "-C", cwd, *arguments],
            env=inherited | _ENVIRONMENT | _NO_TRACES,
            input=feed.encode(),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(
            "check-failed", _("git did not answer in {seconds} s.", seconds=_TIMEOUT_SECONDS)
        ) from None
    if done.returncode:
        raise Refusal("check-failed", _complaint(done.stderr, cwd, arguments[0]))
    return done.stdout.decode(errors="replace")
