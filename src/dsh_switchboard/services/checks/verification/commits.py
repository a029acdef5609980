"""Verifying claims about commits, with a git that only reads."""

import re
from pathlib import Path

from dsh_switchboard.core.clock import SECOND_MS, iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.checks.verification.claims import Verdict
from dsh_switchboard.services.workspaces.reading_git import read_only_git

_COMMIT_LIMIT_BYTES = 2**20
# A commit has a header such as "author Ada Lovelace <ada@example.org> 1700000000 +0100".
_AUTHOR = re.compile(r"^author (.*>) (\d{1,11}) ", re.MULTILINE)


def find(cwd: Path, sha: str) -> Verdict:
    """Return whether a commit with this sha, or this start of one, exists."""
    # Unlike cat-file, --disambiguate ignores a branch or a tag whose name looks like a sha.
    candidates = read_only_git(cwd, "rev-parse", f"--disambiguate={sha.lower()}").split()
    names = "".join(f"{name}\n" for name in candidates if name.startswith(sha.lower()))
    listing = read_only_git(cwd, "cat-file", "--batch-check", feed=names)
    # Each line has an object's sha, its type and its size.
    objects = [line.split() for line in listing.splitlines()]
    commits = [each for each in objects if each[1] == "commit"]
    if not objects:
        return Verdict(False, f"the repository has no object {sha}")
    if not commits:
        return Verdict(False, f"git object exists but is not a commit: {objects[0][1]}")
    if len(commits) > 1:
        raise Refusal("check-failed", f"Several commits start with {sha}. Give more digits.")
    name, _, size = commits[0]
    if int(size) > _COMMIT_LIMIT_BYTES:
        return Verdict(True, f"{name} (a commit of {size} bytes, too large to show)")
    headers, _, message = read_only_git(cwd, "cat-file", "commit", name).partition("\n\n")
    subject = one_line(message.partition("\n\n")[0], 200)
    author = _AUTHOR.search(headers)
    byline = f"\n{one_line(author[1], 200)} {iso(int(author[2]) * SECOND_MS)}" if author else ""
    return Verdict(True, f"{name} {subject}{byline}")


def head(cwd: Path) -> str:
    return read_only_git(cwd, "rev-parse", "--verify", "HEAD^{commit}").strip()


def find_new(cwd: Path, before: str | None, since: int) -> Verdict:
    """Return whether HEAD was committed after the time `since`.

    `before` is the commit that was HEAD at that time, and never counts as new. Its date alone could
    not rule it out, since git records only whole seconds.
    """
    seconds, sha = read_only_git(
        cwd, "rev-list", "--timestamp", "--max-count=1", "HEAD", "--"
    ).split()
    if sha == before or int(seconds) < since // SECOND_MS:
        return Verdict(False, f"HEAD is {sha}, which is older than the task")
    return find(cwd, sha)


def is_reachable(cwd: Path, sha: str) -> bool:
    """Return whether a branch, a tag or HEAD leads to a commit."""
    unreachable = read_only_git(cwd, "rev-list", "--max-count=1", sha, "--not", "--all", "--")
    return not unreachable.strip()
