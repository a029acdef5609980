"""Lists and reads the files of a tree in which checked code has run.

This process is outside the sandbox, and that code can put a link anywhere in the tree at any
moment. So every folder is opened through the one above it, and no link is followed.
"""

import os
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

# These folders hold no tests of the project's own, and can be very large.
_NOT_SEARCHED = {
    ".cargo-home",
    ".git",
    ".gopath",
    ".venv",
    ".tox",
    "node_modules",
    "site-packages",
    "__pycache__",
}


class Tree:
    """The files that were in a tree when this was made, by their paths from its top."""

    def __init__(self, top: Path, cwd: Path) -> None:
        self.top = top
        self._tops = (top, top.resolve())
        inner = PurePosixPath(Path(os.path.relpath(cwd, top)).as_posix())
        self.starts = (inner, *inner.parents)
        """The folder in which the check runs, and those above it."""
        self.files: set[str] = set()
        self.xml_versions: dict[str, tuple[int, ...]] = {}
        """For each XML file, numbers that change when it is written."""
        with suppress(OSError, RecursionError):
            self._list()

    def _list(self) -> None:
        for parent, folders, names, descriptor in _walk(self.top):
            folders[:] = (each for each in folders if each not in _NOT_SEARCHED)
            folder = Path(parent).relative_to(self.top).as_posix()
            for name in names:
                path = name if folder == "." else f"{folder}/{name}"
                self.files.add(path)
                if name.endswith(".xml"):
                    with suppress(OSError):
                        where = Path(parent, name) if descriptor is None else name
                        found = os.lstat(where, dir_fd=descriptor)
                        self.xml_versions[path] = (found.st_mtime_ns, found.st_ctime_ns)

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.files:
            paths[path.rpartition("/")[2]].append(path)
        return paths

    def from_top(self, absolute: str) -> str:
        """Return an absolute path as a path from the top of the tree, if it is in the tree."""
        path = Path(absolute)
        top = next((each for each in self._tops if path.is_relative_to(each)), None)
        return path.relative_to(top).as_posix() if top else path.name

    def near(self, path: str) -> str | None:
        """Return the file that a path names from the check's folder, or from a folder above it."""
        candidates = (str(start / path) for start in self.starts)
        return next((each for each in candidates if each in self.files), None)

    def ending_in(self, path: str) -> list[str]:
        """Return the files that a path could name from any folder."""
        namesakes = self._by_last_name.get(path.rpartition("/")[2], ())
        return [each for each in namesakes if f"/{each}".endswith(f"/{path}")]

    def test_file(self, path: str) -> str | None:
        """Return the file that a runner means by a path, unless that is unclear."""
        found = self.near(path)
        if found is None and len(candidates := self.ending_in(path)) == 1:
            found = candidates[0]
        return found

    def read(self, path: str, most: int) -> bytes:
        """Return a regular file's content, or nothing if it is anything else or is too long."""
        with suppress(OSError), open(self.top / path, "rb", opener=self._open) as file:
            found = os.fstat(file.fileno())
            if stat.S_ISREG(found.st_mode) and found.st_size <= most:
                return file.read(found.st_size)
        return b""

    def _open(self, path: str, flags: int) -> int:
        if sys.platform == "win32":  # It has no sandbox, so a link gives a command no more rights.
            return os.open(path, flags)
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK
        with ExitStack() as folders:
            descriptor = os.open(self.top, flags)
            for part in Path(path).relative_to(self.top).parts:
                folders.callback(os.close, descriptor)
                descriptor = os.open(part, flags, dir_fd=descriptor)
            return descriptor


def _walk(top: Path) -> Iterator[tuple[str, list[str], list[str], int | None]]:
    if sys.platform == "win32":
        return ((*each, None) for each in os.walk(top))
    return os.fwalk(top)
