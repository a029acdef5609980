"""Finding out which of a tree's files decide what a team's setup installs.

A setup can be any command, so no list of names could say: `pip install .` depends on every source
file, and `pip install -e .` on few. So the file system is asked which files and folders the setup
read, by their times of access. Where it keeps no such times, every file decides.
"""

import os
import posixpath
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.text import digest, well_formed
from dsh_switchboard.services.workspaces.copies import Copy

_LONG_AGO_NS = 10**18
_LINK_MODE = "120000"
# Git opens this before it reads any object, and the setup may then have read any file through it.
_WAY_TO_THE_OBJECTS = ".git/objects/info/alternates"
_SCRIPTS_AT_MOST = 100
_SCRIPT_BYTES = 2**16
_MANIFEST = re.compile(
    r"(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|\.pnpmfile\..*|\.(npm|yarn|nvm)rc.*"
    r"|.*\.lockb?|(pyproject|uv|poetry|pdm|bunfig|Cargo|rust-toolchain)\.toml|setup\.(py|cfg)"
    r"|(requirements|constraints).*\.(txt|in)|Pipfile|\.python-version|\.tool-versions"
    r"|go\.(mod|sum|work)|pom\.xml|.*\.gradle(\.kts)?|Gemfile|composer\.json|(GNU)?[Mm]akefile)"
)

Files = dict[str, str]
"""The mode and the blob of each tracked file, by its path."""
Marks = dict[str, int | None]
"""The time of change that each watched path had before the setup, if it could be marked."""


@dataclass
class Inputs:
    files: list[str] | None = None
    """The files that the setup read. With None, every file decides."""
    folders: list[str] = field(default_factory=list)
    """The folders that it listed."""
    words: list[str] = field(default_factory=list)
    """The words of the command and of the scripts that it read, which can be names of files."""

    def digest_in(self, tracked: Files) -> str:
        """Return a hash of all in this tree that could decide the setup's result."""
        if self.files is None:
            return digest(tracked)
        files, listed, words = set(self.files), set(self.folders), set(self.words)
        contents = {
            name: about
            for name, about in tracked.items()
            if name in files
            or about.startswith(_LINK_MODE)
            or _MANIFEST.fullmatch(posixpath.basename(name))
        }
        folders, near = _folders_of(tracked), {"", *map(posixpath.dirname, files)}

        def may_be_looked_for(path: str) -> bool:
            # Testing whether a path exists leaves no trace, so this has to be judged by its name.
            parent, name = posixpath.split(path)
            is_optional_part = parent in near and (path in folders or name.startswith("."))
            return parent in listed or name in words or is_optional_part

        return digest(contents, sorted(filter(may_be_looked_for, {*tracked, *folders})))


async def tracked_files(copy: Copy) -> Files:
    entries = (each.partition("\t") for each in await copy.git.paths("ls-files", "--stage"))
    return {name: about for about, _, name in entries}


def _folders_of(tracked: Files) -> set[str]:
    """Return every folder that holds a tracked file. The top one has the empty name."""
    folders = {""}
    for name in tracked:
        while (name := posixpath.dirname(name)) not in folders:
            folders.add(name)
    return folders


async def begin_watch(copy: Copy, tracked: Files) -> Marks | None:
    """Mark the tree as unread. Returns None if this file system would not show a read."""
    if not await _records_access(copy):
        return None
    files = [name for name, about in tracked.items() if not about.startswith(_LINK_MODE)]
    watched = [*files, *_folders_of(tracked), _WAY_TO_THE_OBJECTS]
    return await to_thread.run_sync(_mark_unread, copy.path, watched)


async def end_watch(copy: Copy, tracked: Files, marks: Marks | None, script: str) -> Inputs:
    """Return what the setup has read since `begin_watch`."""
    if marks is None:
        return Inputs()
    folders = _folders_of(tracked)
    read = await to_thread.run_sync(_read_since, copy.path, marks, folders)
    files = sorted(read - folders)
    # A setup that reads so many files is a build, which nearly any change would decide.
    if _WAY_TO_THE_OBJECTS in read or len(files) > _SCRIPTS_AT_MOST:
        return Inputs()
    beginnings = f'for file; do head -c {_SCRIPT_BYTES} "./$file" || true; echo; done'
    scripts = await copy.git.shell(beginnings, *map(well_formed, files))
    words = set(re.findall(r"[\w.+@-]+", f"{script}\n{scripts.decode(errors='replace')}"))
    return Inputs(files, sorted(read & folders), sorted(words))


async def _records_access(copy: Copy) -> bool:
    """Whether copying a file shows in its time of access, on the file system of this copy."""
    with tempfile.TemporaryDirectory(dir=copy.root, ignore_cleanup_errors=True) as folder:
        Path(folder, "probe").write_text("probe", encoding="utf-8")
        _mark_unread(Path(folder), ["probe"])
        await copy.git.shell('cp "$1/probe" "$1/copied"', folder)
        return Path(folder, "probe").stat().st_atime_ns != _LONG_AGO_NS


def _mark_unread(top: Path, names: list[str]) -> Marks:
    """Set each path's time of access far back."""
    marks: Marks = dict.fromkeys(names)
    for name in names:
        with suppress(OSError):  # A path that cannot be marked counts as read.
            os.utime(top / name, ns=(_LONG_AGO_NS, (top / name).stat().st_mtime_ns))
            marks[name] = (top / name).stat().st_ctime_ns
    return marks


def _read_since(top: Path, marks: Marks, folders: set[str]) -> set[str]:
    read = set(marks)
    for name, changed_at in marks.items():
        with suppress(OSError):
            status = (top / name).stat()
            # A hard link to a file shows only in its time of change.
            is_linked = name not in folders and status.st_ctime_ns != changed_at
            if status.st_atime_ns == _LONG_AGO_NS and not is_linked:
                read.remove(name)
    return read
