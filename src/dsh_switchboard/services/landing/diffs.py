"""What the commits on a branch change, as git has them now, for the person to read.

This git runs outside the sandbox, so it may start no program that compares or converts files.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dsh_switchboard.core.language import _
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.workspaces.reading_git import read_only_git

_DIFF_TREE = (
    "-c",
    "core.quotePath=false",
    "diff-tree",
    "-r",
    "-M",
    "--no-ext-diff",
    "--no-textconv",
)
_COMMIT_START = re.compile(r"^([0-9a-f]{40,64})\n", re.MULTILINE)
_FILE_START = re.compile(r"^diff --(?:git|cc) ", re.MULTILINE)
_NEW_NAME = re.compile(r"^rename to (.*)", re.MULTILINE)


class Size(NamedTuple):
    files: int
    added: int
    removed: int

    @property
    def in_words(self) -> str:
        files = _("1 file") if self.files == 1 else _("{count} files", count=self.files)
        return f"{files}, +{self.added} −{self.removed}"


@dataclass(frozen=True)
class FileDiff:
    path: str
    is_new: bool
    is_binary: bool
    """Whether git shows none of its lines. One NUL byte does that to any source file."""
    added: int
    removed: int
    text: str
    """The hunks or, for a change that has none, git's description of it."""


def _git_dir(branch: Branch) -> Path:
    return Path(branch.repository.git_dir)


def of_commits(branch: Branch, commits: Collection[str]) -> dict[str, list[FileDiff]]:
    """Return each commit's change to each file. For a merge, that is how conflicts were resolved.

    A commit that has gone is left out.
    """
    shape = ("--stdin", "--always", "--cc", "--patch", "--src-prefix=a/", "--dst-prefix=b/")
    printed = read_only_git(_git_dir(branch), *_DIFF_TREE, *shape, feed=_lines(commits))
    _before, *parts = _COMMIT_START.split(printed)
    return {
        commit: [_file_diff(each) for each in _FILE_START.split(patch)[1:]]
        for commit, patch in zip(parts[::2], parts[1::2], strict=True)
    }


def _lines(commits: Collection[str]) -> str:
    return "".join(f"{each}\n" for each in commits)


def _file_diff(section: str) -> FileDiff:
    names, _newline, rest = section.partition("\n")
    about, has_hunks, hunks = rest.partition("\n@@")
    is_merge = hunks.startswith("@")
    if renamed := _NEW_NAME.search(about):
        path = renamed[1]
    elif is_merge:
        path = names
    else:  # The line names the file twice, as `a/PATH b/PATH`.
        path = names[len(names) // 2 + 1 :].replace("b/", "", 1)
    remarks = [
        line for line in about.split("\n") if not line.startswith(("index ", "--- ", "+++ "))
    ]
    lines = f"@@{hunks}".split("\n") if has_hunks else []
    signs = [line[:2] if is_merge else line[:1] for line in lines]
    return FileDiff(
        path=path,
        is_new=about.startswith("new file"),
        is_binary=any(line.startswith("Binary files ") for line in remarks),
        added=sum("+" in sign for sign in signs),
        removed=sum("-" in sign for sign in signs),
        text="\n".join([*remarks, *lines]).strip("\r\n"),
    )


def sizes(branch: Branch, commits: Collection[str]) -> dict[str, Size]:
    """Return how much each commit changes. A merge, and a commit that has gone, are left out."""
    return _sizes(_git_dir(branch), tuple(commits)) if commits else {}


@lru_cache(maxsize=16)
def _sizes(git_dir: Path, commits: tuple[str, ...]) -> dict[str, Size]:
    listed = read_only_git(git_dir, *_DIFF_TREE, "--stdin", "--shortstat", feed=_lines(commits))

    def count(word: str, line: str) -> int:
        found = re.search(rf"(\d+) {word}", line)
        return int(found[1]) if found else 0

    return {
        commit: Size(*(count(word, line) for word in ("file", "insertion", "deletion")))
        for commit, line in re.findall(r"^(\w+)\n( .*)", listed, re.MULTILINE)
    }


def subjects(branch: Branch) -> dict[str, str]:
    """Return the subject of each commit that the branch adds to the person's own, oldest first."""
    shape = ("--reverse", "--no-merges", "--encoding=UTF-8", "--format=%s")
    ends = (branch.ref, f"^{branch.persons_last}", "--")
    listed = read_only_git(_git_dir(branch), "rev-list", *shape, *ends)
    return dict(re.findall(r"^commit (\w+)\n(.*)", listed, re.MULTILINE))
