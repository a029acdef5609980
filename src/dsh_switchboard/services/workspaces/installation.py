"""Running a team's setup in a copy, and knowing when what it installed can be used again.

An installation is good for as long as the files that decide it are unchanged. A setup can be any
command, so no list of names could say which those are: `pip install .` depends on every source
file, and `pip install -e .` on few. So the file system is asked which files and folders the setup
read, by their times of access. Where it keeps no such times, every file decides.
"""

import json
import os
import posixpath
import re
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from anyio import to_thread

from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.workspaces import commands, file_rules
from dsh_switchboard.services.workspaces.commands import Result
from dsh_switchboard.services.workspaces.copies import Copy

_SECONDS = 3600
_FEW_FILES = 50
_LONG_AGO_NS = 10**18
_LINK_MODE = "120000"
# An installer looks for these by name, which leaves no trace while they are absent.
_MANIFEST = re.compile(
    r"(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|\.pnpmfile\..*|\.(npm|yarn|nvm)rc.*"
    r"|.*\.lockb?|(pyproject|uv|poetry|pdm|bunfig|Cargo|rust-toolchain)\.toml|setup\.(py|cfg)"
    r"|(requirements|constraints).*\.(txt|in)|Pipfile|\.python-version|\.tool-versions"
    r"|go\.(mod|sum|work)|pom\.xml|.*\.gradle(\.kts)?|Gemfile|composer\.json|(GNU)?[Mm]akefile)"
)
# Test runners keep caches inside an installation, which do not change what is installed.
_CACHES = frozenset(("__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest"))

Files = dict[str, str]
"""The mode and the blob of each tracked file, by its path."""


@dataclass
class _Inputs:
    """What a setup read. With `files` of None, that is unknown."""

    files: list[str] | None
    folders: list[str]

    def digest_in(self, tracked: Files) -> str:
        """Return a hash of all in this tree that would decide the setup's result."""
        if self.files is None:
            return digest(tracked)
        files, folders = set(self.files), set(self.folders)
        contents = {
            name: about
            for name, about in tracked.items()
            if name in files
            or about.startswith(_LINK_MODE)
            or _MANIFEST.fullmatch(posixpath.basename(name))
        }
        paths = {*tracked, *_folders_of(tracked)}
        listed = [each for each in paths if posixpath.dirname(each) in folders or each in files]
        return digest(contents, sorted(listed))


@dataclass
class _Record:
    inputs: _Inputs
    inputs_digest: str
    installed: list[str]
    installed_digest: str | None


async def ensure(
    hub: Hub, copy: Copy, script: str | None, *, as_new: bool = False
) -> Result | None:
    """Give the copy an installation that fits its tracked files. Returns the setup's failure.

    With `as_new`, the copy is left as a fresh clone would be after the setup: nothing that a check
    has built or installed since then is kept, because that could hide a fault.
    """
    if script is None:
        if as_new:
            await copy.remove_ignored_files([])
        return None
    record, tracked = _read_record(copy), await _tracked_files(copy)
    if record and record.inputs_digest == record.inputs.digest_in(tracked):
        if not as_new:
            return None
        await copy.remove_ignored_files(record.installed)
        if record.installed_digest == await to_thread.run_sync(_state_of, copy, record.installed):
            return None
    copy.installation_record.unlink(missing_ok=True)
    # An installer seldom removes a package that is no longer asked for.
    await copy.remove_ignored_files([])
    result, inputs = await _run_and_watch(hub, copy, script, tracked)
    if not result.passed:
        return result
    installed = await _set_apart_from_work(copy)
    state = await to_thread.run_sync(_state_of, copy, installed) if as_new else None
    record = _Record(inputs, inputs.digest_in(tracked), installed, state)
    write_file(copy.installation_record, json.dumps(asdict(record)))
    return None


def _read_record(copy: Copy) -> _Record | None:
    try:
        values = json.loads(copy.installation_record.read_bytes())
        return _Record(**values | {"inputs": _Inputs(**values["inputs"])})
    except (OSError, ValueError, TypeError, KeyError):
        return None


async def _tracked_files(copy: Copy) -> Files:
    entries = (each.partition("\t") for each in await copy.git.paths("ls-files", "--stage"))
    return {name: about for about, _, name in entries}


def _folders_of(tracked: Files) -> set[str]:
    """Return every folder that holds a tracked file. The top one has the empty name."""
    folders = {""}
    for name in tracked:
        while (name := posixpath.dirname(name)) not in folders:
            folders.add(name)
    return folders


async def _run_and_watch(
    hub: Hub, copy: Copy, script: str, tracked: Files
) -> tuple[Result, _Inputs]:
    folders = _folders_of(tracked)
    files = [name for name, about in tracked.items() if not about.startswith(_LINK_MODE)]
    can_watch = await _records_access(copy)
    marks = await to_thread.run_sync(_mark_unread, copy.path, [*files, *folders])
    result = await commands.run(
        hub,
        script,
        copy.directory,
        root=copy.root,
        surroundings=copy.surroundings,
        seconds=_SECONDS,
    )
    if not can_watch:
        return result, _Inputs(None, [])
    read = await to_thread.run_sync(_read_since, copy.path, marks, folders)
    # A file that the command names may have been tested for, and never opened.
    words = re.split(r"""[\s;&|()<>'"=]+""", script)
    start = copy.directory.relative_to(copy.path).as_posix()
    named = {posixpath.normpath(posixpath.join(start, word)) for word in words}
    return result, _Inputs(sorted((read - folders) | named), sorted(read & folders))


async def _records_access(copy: Copy) -> bool:
    """Whether copying a file shows in its time of access, on the file system of this copy."""
    with tempfile.TemporaryDirectory(dir=copy.root, ignore_cleanup_errors=True) as folder:
        Path(folder, "probe").write_text("probe", encoding="utf-8")
        _mark_unread(Path(folder), ["probe"])
        await copy.git.shell('cp "$1/probe" "$1/copied"', folder)
        return Path(folder, "probe").stat().st_atime_ns != _LONG_AGO_NS


def _mark_unread(top: Path, names: list[str]) -> dict[str, int | None]:
    """Set each path's time of access far back, and return its time of change after that."""
    marks: dict[str, int | None] = dict.fromkeys(names)
    for name in names:
        with suppress(OSError):  # A path that cannot be marked counts as read.
            os.utime(top / name, ns=(_LONG_AGO_NS, (top / name).stat().st_mtime_ns))
            marks[name] = (top / name).stat().st_ctime_ns
    return marks


def _read_since(top: Path, marks: dict[str, int | None], folders: set[str]) -> set[str]:
    read = set(marks)
    for name, changed_at in marks.items():
        with suppress(OSError):
            status = (top / name).stat()
            # A hard link to a file shows only in its time of change.
            is_linked = name not in folders and status.st_ctime_ns != changed_at
            if status.st_atime_ns == _LONG_AGO_NS and not is_linked:
                read.remove(name)
    return read


async def _set_apart_from_work(copy: Copy) -> list[str]:
    """Keep what the setup made or changed out of all commits, and return the paths that it made."""
    git, untracked = copy.git, ("--others", "--exclude-standard")
    # Otherwise git would write every file again, for the times that were set on it.
    await git.attempt("update-index", "-q", "--refresh")
    await git("checkout", "--quiet", "--force", "HEAD", "--")
    made = await git.paths("ls-files", *untracked, "--directory", "--no-empty-directory")
    # Work may yet be put in a small folder. A large one holds what was installed.
    await file_rules.ignore(git, [name for each in made for name in _files_if_few(copy, each)])
    ignored = await git.paths("ls-files", *untracked, "--ignored", "--directory")
    # Git also lists a folder that merely holds nothing else.
    parents = {f"{each}/" for name in ignored for each in PurePosixPath(name).parents}
    return [name for name in ignored if name not in parents]


def _files_if_few(copy: Copy, name: str) -> list[str]:
    inside = (Path(top, each) for top, _, files in os.walk(copy.path / name) for each in files)
    found = [each.relative_to(copy.path).as_posix() for each in islice(inside, _FEW_FILES + 1)]
    return found if 0 < len(found) <= _FEW_FILES else [name]


def _state_of(copy: Copy, installed: list[str]) -> str:
    """Return a hash of the names, sizes and times of the installed files."""
    paths = []
    for name in installed:
        path = copy.path / name
        if path.name in _CACHES:
            continue
        if path.is_symlink() or not path.is_dir():
            paths.append(str(path))
            continue
        for top, folders, files in os.walk(path):
            folders[:] = [each for each in folders if each not in _CACHES]
            links = [each for each in folders if Path(top, each).is_symlink()]
            paths += [f"{top}/{each}" for each in (*files, *links)]
    states = {}
    for each in paths:
        with suppress(OSError):
            status = os.lstat(each)
            states[each] = (status.st_size, status.st_mtime_ns)
    return digest(states)
