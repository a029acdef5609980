"""Reading commits in the person's repository, where no agent can have tampered with git."""

import io
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.workspaces.git import Git

_ABSENT = "000000"
_PLAIN_FILES = ("100644", "100755")

# A commit's id decides its tree, in any repository, so the answers serve the whole process.
_trees: dict[str, str] = {}
_TREES_KEPT = 1000


@dataclass(frozen=True)
class File:
    mode: str
    content: str | bytes
    """The id of its blob, or the content itself if no commit has it."""

    @property
    def is_plain(self) -> bool:
        """Whether it is neither a link nor a submodule."""
        return self.mode in _PLAIN_FILES


@dataclass(frozen=True)
class Difference:
    """One path as two commits have it. It is None in a commit that lacks it."""

    path: str
    old: File | None
    new: File | None


@dataclass(frozen=True)
class Version:
    """A tree to check: a commit, with some of its files replaced, or with None removed."""

    commit: str
    replaced: Mapping[str, File | None] = field(default_factory=dict)


class Commits:
    """An *object* here is a blob's id, or `COMMIT:PATH`."""

    def __init__(self, git: BranchGit) -> None:
        # Git writes only its answers. A folder that lasts lets its commands share one sandbox.
        answers = Path(git.branch.pool, ".answers")
        with suppress(OSError):
            answers.mkdir(exist_ok=True)
        self.git: Git = replace(git.refs.git, root=answers if answers.is_dir() else None)
        self.repository = git.branch.repository
        self._differences: dict[tuple[str, str], list[Difference]] = {}

    async def id_of(self, commit: str) -> str:
        """Return the id of a commit's tree. The commit must be given by its own full id."""
        if (tree := _trees.get(commit)) is None:
            tree = await self.git("rev-parse", f"{commit}^{{tree}}")
            self.note_tree(commit, tree)
        return tree

    def note_tree(self, commit: str, tree: str) -> None:
        if len(_trees) >= _TREES_KEPT:
            _trees.clear()
        _trees[commit] = tree

    async def paths(self, commit: str) -> list[str]:
        return await self.git.paths("ls-tree", "-r", "--name-only", commit)

    async def differences(self, old: str, new: str) -> list[Difference]:
        if (old, new) not in self._differences:
            self._differences[old, new] = [] if old == new else await self._compare(old, new)
        return self._differences[old, new]

    async def _compare(self, old: str, new: str) -> list[Difference]:
        # The words alternate: a line such as ":100644 100755 BLOB BLOB M", and then its path.
        words = await self.git.paths("diff-tree", "-r", "--no-renames", old, new)
        found = []
        for line, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _status = line.removeprefix(":").split()
            found.append(Difference(path, _file(old_mode, old_blob), _file(new_mode, new_blob)))
        return found

    async def sizes(self, objects: Collection[str]) -> dict[str, int]:
        """Return the size of each of these objects that exists. A folder has one too."""
        asked, answer = await self._ask("--batch-check=%(objectsize)", objects)
        lines = zip(asked, answer, strict=True)
        return {name: int(line) for name, line in lines if line.strip().isdigit()}

    async def read(self, objects: Collection[str]) -> dict[str, bytes]:
        """Return the content of each of these objects that exists and is a file."""
        asked, answer = await self._ask("--batch=%(objectsize) %(objecttype)", objects)
        found = {}
        for name in asked:
            size, _, kind = answer.readline().strip().partition(b" ")
            if size.isdigit() and kind in (b"blob", b"tree"):
                content = answer.read(int(size) + 1)[:-1]  # Git adds a line break.
                if kind == b"blob":
                    found[name] = content
        return found

    async def _ask(self, option: str, objects: Collection[str]) -> tuple[list[str], io.BytesIO]:
        asked = [name for name in objects if "\n" not in name]
        feed = b"".join(os.fsencode(name) + b"\n" for name in asked)
        answer = await self.git.shell('git cat-file "$1"', option, feed=feed) if asked else b""
        return asked, io.BytesIO(answer)


def _file(mode: str, blob: str) -> File | None:
    return None if mode == _ABSENT else File(mode, blob)
