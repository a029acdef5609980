"""Runs a team's setup command, such as `npm ci`, in a copy, and decides when to run it again.

What the setup leaves in the copy is its installation. An installation is reused until the setup
changes, or one of the files that it depends on.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from anyio import to_thread

from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.workspaces import commands, file_rules, setup_inputs
from dsh_switchboard.services.workspaces.commands import Result
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.folders import is_reached_without_links
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.setup_inputs import Inputs

_TIMEOUT_SECONDS = 3600
# A new folder with more files than this is taken for installed packages, and is ignored whole.
_FEW_FILES = 50
# Test runners keep caches inside an installation, which do not change what is installed.
_CACHES = frozenset(("__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest"))


@dataclass
class _Record:
    """What is remembered about a copy's installation, in a file beside the copy."""

    inputs: Inputs
    """The files, folders and names that the setup was seen to depend on."""
    inputs_digest: str
    """The hash of those inputs when the setup ran. Once it differs, the setup must run again."""
    installed: list[str]
    """The files and folders that the setup left, and that git does not track."""
    installed_digest: str | None
    """A hash of the state of the installed files, if the setup ran with `as_new`."""
    unignored: dict[str, str | None]
    """The hash of each file that the setup made and that the project does not ignore.

    Switchboard has git ignore these, so that they stay out of commits.
    """
    script: str | None = None
    """The setup that ran. A record that an earlier release wrote does not name it."""

    def is_current(self, script: str, tracked: setup_inputs.Files) -> bool:
        return self.script == script and self.inputs_digest == self.inputs.digest_in(tracked)


async def ensure(copy: Copy, script: str | None, *, as_new: bool = False) -> Result | None:
    """Run the setup in a copy unless its installation is up to date.

    Returns the setup's result if it failed, and otherwise None.

    With `as_new`, the copy is left as a fresh clone would be after the setup: nothing that a check
    has built or installed since then is kept, because that could hide a fault.
    """
    cache = copy.cache
    async with cache.in_turn():
        if await cache.make_ready(copy.runner):
            copy.installation_record.unlink(missing_ok=True)
        return await _ensure(copy, script, as_new=as_new)


async def _ensure(copy: Copy, script: str | None, *, as_new: bool) -> Result | None:
    if as_new:  # A check may have changed the person's ignored files, such as `.env`.
        await to_thread.run_sync(copy.add_included_files)
    if script is None:
        if as_new:
            await copy.remove_ignored_files(kept=[])
        return None
    record = _read_record(copy)
    tracked = await setup_inputs.tracked_files(copy)
    if record and record.is_current(script, tracked):
        if not as_new:
            return None
        # The installation can be reused only if no check has changed the installed files.
        await copy.remove_ignored_files(kept=record.installed)
        if record.installed_digest == await to_thread.run_sync(
            _digest_of_installed, copy, record.installed
        ):
            return None
    return await _install(copy, script, tracked, as_new=as_new)


async def _install(
    copy: Copy, script: str, tracked: setup_inputs.Files, *, as_new: bool
) -> Result | None:
    copy.installation_record.unlink(missing_ok=True)
    # The old installation goes first, since an installer seldom removes a package that is no longer
    # asked for.
    await copy.remove_ignored_files(kept=[])
    repositories = copy.repositories
    for git in repositories.values():
        await file_rules.ignore_setup_files(git, paths=[])
    marks = await setup_inputs.begin_watch(copy, tracked)
    result = await commands.run(
        copy.runner,
        script,
        copy.directory,
        root=copy.root,
        surroundings=copy.surroundings_with_cache,
        seconds=_TIMEOUT_SECONDS,
    )
    if not result.passed:
        # What a failed setup left half made must not be committed as an agent's work.
        await copy.reset("HEAD")
        return result
    copy.cache.note_filled()
    inputs = await setup_inputs.end_watch(copy, tracked, marks, script)
    # Watching changed the files' times, so git must look at them again. This fails if the setup has
    # changed a tracked file.
    for git in repositories.values():
        if await git.succeeds("update-index", "--refresh"):
            continue
        if as_new:
            # The checks must see the setup's changes to tracked files. The next reset undoes those,
            # so this installation serves only once and is not recorded.
            return None
        await git("checkout", "--quiet", "--force", "HEAD", "--")
    unignored, installed = await _ignore_what_setup_made(repositories.pop(""))
    for prefix, git in repositories.items():
        installed += [prefix + name for name in (await _ignore_what_setup_made(git))[1]]
    state = await to_thread.run_sync(_digest_of_installed, copy, installed) if as_new else None
    hashes = {name: _hash_of(copy.path / name) for name in unignored}
    record = _Record(
        inputs=inputs,
        inputs_digest=inputs.digest_in(tracked),
        installed=installed,
        installed_digest=state,
        unignored=hashes,
        script=script,
    )
    write_file(copy.installation_record, json.dumps(asdict(record)))
    return None


async def is_outdated(copy: Copy, script: str) -> bool:
    """Return whether the setup, or a file that it depends on, has changed since it last ran."""
    record = _read_record(copy)
    tracked = await setup_inputs.tracked_files(copy)
    return record is None or not record.is_current(script, tracked)


def edited_files(copy: Copy) -> list[str]:
    """Return the files that the setup made and an agent has changed since, which count as work.

    The usual case is a lock file that the project does not have yet.
    """
    record = _read_record(copy)
    original_hashes = record.unignored if record else {}
    edited = []
    for name, original in original_hashes.items():
        present = _hash_of(copy.path / name)
        if present is not None and present != original:
            edited.append(name)
    return edited


def _hash_of(path: Path) -> str | None:
    """Return a plain file's hash, or None if it is missing, a folder, or reached by a link."""
    with suppress(OSError):
        if path.is_file() and is_reached_without_links(path) and not path.is_symlink():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _read_record(copy: Copy) -> _Record | None:
    try:
        values = json.loads(copy.installation_record.read_bytes())
        return _Record(**values | {"inputs": Inputs(**values["inputs"])})
    except (OSError, ValueError, TypeError, KeyError):
        return None


async def _ignore_what_setup_made(git: Git) -> tuple[list[str], list[str]]:
    """Have git ignore what the setup made. Return the newly ignored paths, and all ignored ones."""
    untracked = ("--others", "--exclude-standard")
    made = await git.paths("ls-files", *untracked, "--directory", "--no-empty-directory")
    # A small folder is ignored file by file, since an agent may yet put its own work there.
    unignored = [name for each in made for name in _files_if_few(git.cwd, each)]
    if unignored:
        await file_rules.ignore_setup_files(git, unignored)
    ignored = await git.paths("ls-files", *untracked, "--ignored", "--directory")
    # Git also lists a folder whose contents are all ignored, though the folder itself is not.
    parents = {f"{each}/" for name in ignored for each in PurePosixPath(name).parents}
    return unignored, [name for name in ignored if name not in parents]


def _files_if_few(tree: Path, name: str) -> list[str]:
    """Return the files in a folder if they are few, and otherwise the name itself."""
    inside = islice(_files_and_links(tree / name), _FEW_FILES + 1)
    found = [each.relative_to(tree).as_posix() for each in inside]
    return found if 0 < len(found) <= _FEW_FILES else [name]


def _files_and_links(folder: Path) -> Iterator[Path]:
    """Yield what git takes for files in a folder. That includes a link to another folder."""
    if folder.is_symlink():
        return
    for top, folders, files in os.walk(folder):
        yield from (Path(top, each) for each in files)
        yield from filter(Path.is_symlink, (Path(top, each) for each in folders))


def _digest_of_installed(copy: Copy, installed: list[str]) -> str:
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
