"""A folder that a check can write, through which its runners hand over their results.

Its files are opened before the check starts and are never opened again, so it does no harm if the
check puts links in their place.
"""

import os
import stat
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import anyio

from dsh_switchboard.services.checks.results.naming import TooManyResults
from dsh_switchboard.services.workspaces.folders import remove_tree

MOST_RESULT_BYTES = 32 * 2**20
"""The most XML that is read from pytest, from Node, or from a project's own reports."""

_HELPERS = Path(__file__).parent / "node"


class Exchange:
    """The folder and its open files. `cleanup` closes and removes them."""

    def __init__(self, parent: Path | None, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self.folder = Path(tempfile.mkdtemp(prefix=".test-results-", dir=parent))
        cleanup.callback(self._remove)
        self._descriptor: int | None = None
        if sys.platform != "win32":
            self._descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            cleanup.callback(os.close, self._descriptor)
        for helper in _HELPERS.iterdir():
            with self._create(helper.name) as file:
                file.write(helper.read_bytes())
        self._from_node = self._create("node.xml")
        self._from_pipe = bytearray()
        if sys.platform == "win32":
            # Each run of pytest replaces this file, so only the last one is counted.
            self.pytest_path = self.folder / "pytest.xml"
            self._from_pytest = self._create(self.pytest_path.name)
        else:
            # A pipe keeps what several runs write. pytest expands a variable in the name only if
            # it is set, so a pytest that a test starts writes to some other file in the folder.
            self.pytest_path = self.folder / "pytest-$PYTEST_CURRENT_TEST"
            os.mkfifo(self.pytest_path.name, 0o600, dir_fd=self._descriptor)
            flags = os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW
            self._pipe = os.open(self.pytest_path.name, flags, dir_fd=self._descriptor)
            cleanup.callback(os.close, self._pipe)
            if not stat.S_ISFIFO(os.fstat(self._pipe).st_mode):
                raise OSError(f"{self.pytest_path} was replaced")

    def _create(self, name: str) -> BinaryIO:
        def opener(path: str, flags: int) -> int:
            return os.open(path, flags, 0o600, dir_fd=self._descriptor)

        path = self.folder / name if self._descriptor is None else name
        return self._cleanup.enter_context(open(path, "x+b", opener=opener))

    def _remove(self) -> None:
        with suppress(OSError):
            remove_tree(self.folder)

    async def keep_reading(self) -> None:
        """Empty the pipe until cancelled, so that pytest never waits to write."""
        while sys.platform != "win32":
            await anyio.wait_readable(self._pipe)
            self._read_pipe()

    def _read_pipe(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._pipe, 2**20)  # No pipe holds more than this.
            if len(self._from_pipe) <= MOST_RESULT_BYTES:
                self._from_pipe += chunk

    def from_pytest(self) -> bytes:
        if sys.platform == "win32":
            return _within_limit(self._from_pytest.read(MOST_RESULT_BYTES + 1))
        self._read_pipe()
        return _within_limit(bytes(self._from_pipe))

    def from_node(self) -> bytes:
        return _within_limit(self._from_node.read(MOST_RESULT_BYTES + 1))


def _within_limit(results: bytes) -> bytes:
    if len(results) > MOST_RESULT_BYTES:
        raise TooManyResults
    return results
