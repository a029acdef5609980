"""Reads, hashes and copies the files of a plugin's package.

The person approves the hash, and dsh runs a copy, so that a later edit cannot run unapproved.
"""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import digest
from dsh_switchboard.features.plugins import manifest
from dsh_switchboard.features.plugins.manifest import Manifest
from dsh_switchboard.host.agents import View

FILE_LIMIT = 10_000
SIZE_LIMIT_BYTES = 100 * 2**20
# These folders are neither hashed nor copied. The copy lies in dsh's own folders, where dsh
# supplies the `@deepseek-ai` packages itself.
_LEFT_OUT = (".git", "@deepseek-ai")


@dataclass(frozen=True)
class Package:
    root: Path
    manifest: Manifest
    files: list[str]
    content: str
    """A hash of every file's name and bytes."""

    @property
    def name(self) -> str:
        return self.manifest.name


def read(root: Path, view: View | None = None) -> Package:
    """Read a package.

    With a `view`, refuse one that holds or links to a file that the view hides.
    """
    try:
        if not (root / "package.json").is_file():
            raise ValueError("it has no package.json")
        files = _files(root, view or View())
        declared = manifest.read(root, frozenset(files))
        content = digest([(file, _hash(root / file)) for file in files])
    except (OSError, ValueError, RecursionError) as error:
        raise Refusal("bad-plugin", f"{root} cannot be read as a plugin: {error}") from None
    return Package(root, declared, files, content)


def _files(root: Path, view: View) -> list[str]:
    """List a package's files, following links so as to cover all the code that would run."""
    files = []
    size = 0
    visited = 0
    for directory, children, names in os.walk(root, followlinks=True):
        children[:] = [child for child in children if child not in _LEFT_OUT]
        paths = [Path(directory, name) for name in names if Path(directory, name).is_file()]
        if any(view.hides(each.resolve()) for each in (Path(directory), *paths)):
            raise ValueError("it leads to files that are hidden from this session's sandbox")
        files += [path.relative_to(root).as_posix() for path in paths]
        size += sum(path.stat().st_size for path in paths)
        visited += 1 + len(names)
        if visited > FILE_LIMIT or size > SIZE_LIMIT_BYTES:
            raise Refusal("too-large", f"{root} is over the limit of 10,000 files or 100 MiB.")
    return sorted(files)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy(package: Package, target: Path) -> None:
    """Copy a package to a new directory. Node caches modules by path, so edits need a new one."""
    try:
        for file in package.files:
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(package.root / file, target / file)
    except OSError as error:
        raise Refusal("write-failed", f"The plugin cannot be copied: {error}") from None
