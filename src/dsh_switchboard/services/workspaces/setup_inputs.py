"""Finds out which files of a tree a team's setup command depends on.

A setup can be any command, so no fixed list of names would do: `pip install .` depends on every
source file, and `pip install -e .` on few. Instead, each file's access time is set far back before
the setup runs, and a file whose time has moved afterwards was read. On a file system that keeps no
access times, the setup is taken to depend on every file.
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
from dsh_switchboard.services.workspaces import submodules
from dsh_switchboard.services.workspaces.copies import Copy

_LONG_AGO_NS = 10**18  # This is a time in 2001.
_UNWATCHED_MODES = ("120000", submodules.MODE)  # Git gives the first to a symbolic link.
# Git opens this file before it reads any object. So if it was read, the setup has run git, and may
# have read any tracked file from git's objects without touching the file itself.
_ALTERNATES_FILE = ".git/objects/info/alternates"
_FILES_READ_AT_MOST = 100
_BYTES_SEARCHED_FOR_NAMES = 2**16
# A setup is always taken to depend on package managers' own files, whether or not it read them.
_MANIFEST = re.compile(
    r"(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|\.pnpmfile\..*|\.(npm|yarn|nvm)rc.*"
    r"|.*\.lockb?|(pyproject|uv|poetry|pdm|bunfig|Cargo|rust-toolchain)\.toml|setup\.(py|cfg)"
    r"|(requirements|constraints).*\.(txt|in)|Pipfile|\.python-version|\.tool-versions"
    r"|go\.(mod|sum|work)|pom\.xml|.*\.gradle(\.kts)?|Gemfile|composer\.json|(GNU)?[Mm]akefile)"
)

Files = dict[str, str]
"""Git's entry for each tracked file, by its path. An entry is "MODE BLOB STAGE"."""
Marks = dict[str, int | None]
"""The change time (ctime) of each watched path before the setup, or None if it was not marked."""


@dataclass
class Inputs:
    """What a setup was seen to depend on."""

    files: list[str] | None = None
    """The files that the setup read. None means that it depends on every file."""
    folders: list[str] = field(default_factory=list)
    """The folders whose contents the setup listed."""
    words: list[str] = field(default_factory=list)
    """The words in the command and in the files that it read. Any of them may name a file."""

    def digest_in(self, tracked: Files) -> str:
        """Return a hash of everything in this tree that could affect the setup's result."""
        if self.files is None:
            return digest(tracked)
        files = set(self.files)
        listed = set(self.folders)
        words = set(self.words)
        # Symbolic links and submodules are not watched, so each of them counts as read.
        contents = {
            name: entry
            for name, entry in tracked.items()
            if name in files
            or entry.startswith(_UNWATCHED_MODES)
            or _MANIFEST.fullmatch(posixpath.basename(name))
        }
        folders = _folders_of(tracked)
        near = {"", *map(posixpath.dirname, files)}  # The top, and the folders of the files read.

        def may_be_looked_for(path: str) -> bool:
            # Testing whether a path exists leaves no trace, so this has to be guessed. A setup may
            # look for a subfolder or a dotfile beside what it read, for anything in a folder that
            # it listed, and for any name that it mentions.
            parent, name = posixpath.split(path)
            is_optional_part = parent in near and (path in folders or name.startswith("."))
            return parent in listed or name in words or is_optional_part

        return digest(contents, sorted(filter(may_be_looked_for, {*tracked, *folders})))


async def tracked_files(copy: Copy) -> Files:
    entries = (each.partition("\t") for each in await copy.git.paths("ls-files", "--stage"))
    return {name: entry for entry, _, name in entries}


def _folders_of(tracked: Files) -> set[str]:
    """Return every folder that holds a tracked file. The top one has the empty name."""
    folders = {""}
    for name in tracked:
        folder = posixpath.dirname(name)
        while folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return folders


async def begin_watch(copy: Copy, tracked: Files) -> Marks | None:
    """Mark every tracked file as unread. Return None if this file system would not show a read."""
    if not await _records_access(copy):
        return None
    files = [name for name, entry in tracked.items() if not entry.startswith(_UNWATCHED_MODES)]
    watched = [*files, *_folders_of(tracked), _ALTERNATES_FILE]
    return await to_thread.run_sync(_mark_unread, copy.path, watched)


async def end_watch(copy: Copy, tracked: Files, marks: Marks | None, script: str) -> Inputs:
    """Return what the setup has read since `begin_watch`."""
    if marks is None:
        return Inputs()
    folders = _folders_of(tracked)
    read = await to_thread.run_sync(_read_since, copy.path, marks, folders)
    files = sorted(read - folders)
    # A setup that reads so many files is a build, so it is taken to depend on every file.
    if _ALTERNATES_FILE in read or len(files) > _FILES_READ_AT_MOST:
        return Inputs()
    print_starts = f'for file; do head -c {_BYTES_SEARCHED_FOR_NAMES} "./$file" || true; echo; done'
    starts = await copy.git.shell(print_starts, *map(well_formed, files))
    words = set(re.findall(r"[\w.+@-]+", f"{script}\n{starts.decode(errors='replace')}"))
    return Inputs(files=files, folders=sorted(read & folders), words=sorted(words))


async def _records_access(copy: Copy) -> bool:
    """Return whether copying a file updates its access time, on this copy's file system."""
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
    """Return the watched paths that were read, or hard-linked, after they were marked."""
    read = set(marks)
    for name, changed_at in marks.items():
        with suppress(OSError):
            status = (top / name).stat()
            # Making a hard link to a file shows only in its change time.
            is_linked = name not in folders and status.st_ctime_ns != changed_at
            if status.st_atime_ns == _LONG_AGO_NS and not is_linked:
                read.remove(name)
    return read
