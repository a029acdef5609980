"""Works out which paths no sandboxed session may read or write, and which PATH is safe to use.

The shim runs this module once as dsh starts, reads the answer as JSON, and applies it to every
session's sandbox. The module is a program of its own, with few imports, so that the protections
never depend on the sidecar, the store or a valid config.toml.
"""

import json
import os
import shlex
import shutil
import site
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from dsh_switchboard.core import credentials, leftovers, places
from dsh_switchboard.core.checkouts import checkout_of

# Sessions may read these folders of dsh's home, and of each profile in it.
_OFFERED_FOLDERS = ("skills", "attachments", "exports")
_OFFERED_IN_PROFILES = ("node_modules", "switchboard-plugins")  # Plugins can bring skills.


@dataclass(frozen=True)
class Protections:
    """The limits that hold for every sandboxed session, whatever its workspace is."""

    secret: list[Path]
    """The paths that no session may read or write, such as Switchboard's home."""
    offered: list[Path]
    """The parts of `secret` that sessions need and may read, such as skills."""
    sealed: list[Path]
    """The programs and settings that take effect outside the sandbox. No session may write them."""
    copies: list[Path]
    """The folders of teams' copies. A session may write only the part that a team has given it."""
    links: list[Path]
    """The symbolic links on the way to a protected path, which no session may replace."""
    person: Path
    """The person's home directory.

    Its dotfiles stay read-only even for a session whose workspace contains this directory.
    """
    path: list[Path]
    """The PATH of dsh and the sidecar, which run its programs outside the sandbox.

    These directories are read-only, except for a workspace that lies inside one of them.
    """


def own_program(name: str) -> str | None:
    """Find a program to run outside the sandbox, in a directory that no session can write."""
    return shutil.which(name, path=own_path_variable())


def own_path_variable() -> str:
    """Return the value of PATH for the programs that run outside the sandbox."""
    return os.pathsep.join(map(str, _own_path()))


def _own_path() -> list[Path]:
    """Return PATH without the directories that sessions must be able to write."""
    entries = [Path(each) for each in os.environ.get("PATH", os.defpath).split(os.pathsep)]
    # Unlike Path.is_dir, this does not raise at a directory that may not be entered.
    existing = filter(os.path.isdir, entries)
    return [each for each in existing if not _is_for_sessions(each)]


def _is_for_sessions(directory: Path) -> bool:
    """Return whether a directory on PATH looks like part of a project that sessions work on."""
    if not directory.is_absolute():
        return True
    real = directory.resolve()
    persons_home = Path.home().resolve()
    cwd = Path(os.path.realpath(os.environ.get(leftovers.DIRECTORY_VARIABLE) or "."))
    holds_our_python = real == Path(sys.executable).parent.resolve()
    if holds_our_python or str(directory) in ("/bin", "/usr/bin"):
        return False
    is_in_virtualenv = (directory.parent / "pyvenv.cfg").exists()
    is_npm_bin = directory.parts[-2:] == ("node_modules", ".bin")
    contains_persons_home = persons_home.is_relative_to(real)
    # Tools such as direnv put a project's own folders on the PATH of a terminal that is in it.
    is_in_current_project = any(
        real.is_relative_to(each) and not persons_home.is_relative_to(each)
        for each in (cwd, checkout_of(cwd) or cwd)
    )
    return (
        is_in_virtualenv
        or is_npm_bin
        or contains_persons_home
        or _is_in_own_repository(real, persons_home)
        or real == Path(tempfile.gettempdir()).resolve()
        or is_in_current_project
    )


def _is_in_own_repository(directory: Path, persons_home: Path) -> bool:
    """Return whether a directory is at, or just below, the top of a repository of the person's.

    `~/code/scripts` and `~/shop/bin` can be. A tool's own clone, such as Homebrew or pyenv, is not,
    since it lies outside the person's home directory or in a hidden folder.
    """
    for top in (directory, directory.parent):
        if persons_home in top.parents and (top / ".git").exists():
            is_hidden = top.relative_to(persons_home).parts[0].startswith(".")
            if not is_hidden:
                return True
    return False


def _python_files() -> list[Path]:
    """Return the interpreter that runs Switchboard, and the code that it loads."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages()]
    return [
        *map(Path, folders),
        Path(__file__).parents[2],  # This is the folder that holds our package.
        Path(sys.executable).parent,
        Path(sys.executable).resolve().parent,
        Path(sys.prefix, "pyvenv.cfg"),
        Path(sys.base_prefix, "lib"),
    ]


def _dsh_files(executable: Path, arguments: Sequence[str]) -> Iterator[Path]:
    """Yield dsh's own program, and the patches on its command line, which can hold code."""
    yield executable
    yield executable.with_name(f"{executable.name}-rg")  # The ripgrep that comes with dsh.
    # A dsh from npm is a script, whose path is Node's first argument. Its code and all that it
    # imports lie in the outermost `node_modules` above that script.
    script = Path(os.path.realpath(arguments[0])) if arguments else executable
    package_folders = [each for each in script.parents if each.name == "node_modules"]
    if package_folders:
        yield package_folders[-1]
    words = []  # These are the arguments, with `--patch=FILE` split into two.
    for word in arguments:
        words += word.split("=", 1) if word.startswith("--patch=") else [word]
    yield from (Path(value).absolute() for flag, value in pairwise(words) if flag == "--patch")


def _setting(home: Path, section: str, name: str) -> Any:
    """Return one setting, or None if it is unset or unreadable.

    A broken config.toml is passed over here, since the sidecar reports it.
    """
    if value := os.environ.get(f"DSH_SWITCHBOARD_{section}__{name}".upper()):
        return value
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))[section][name]
    return None


def _named_in_settings(home: Path) -> list[Path]:
    """Return the files that the settings name and that Switchboard runs or obeys.

    These are the files in the `[notify]` command, and `domains_file`, an edit of which changes a
    domain's owner with no approval.
    """
    named = []
    with suppress(ValueError, TypeError, RuntimeError):
        command = _setting(home, "notify", "command") or []
        if isinstance(command, str):
            is_json_list = command.startswith('["')  # A variable gives a list in that form.
            command = json.loads(command) if is_json_list else shlex.split(command)
        words = (Path(os.path.expandvars(word)).expanduser() for word in command)
        named += list(filter(os.path.isfile, words))
    file = _setting(home, "domains", "domains_file")
    if isinstance(file, str) and file.strip():
        with suppress(RuntimeError):
            named.append(Path(file.strip()).expanduser())
    return [path.absolute() for path in named]


def _desktop_sockets() -> list[Path]:
    """Return the sockets through which a Linux desktop starts any program for whoever asks."""
    if sys.platform != "linux":
        return []
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    return [runtime / "bus", runtime / "systemd"]


def _offered(dsh_home: Path) -> list[Path]:
    """Return the parts of dsh's home that sessions may read."""
    profiles = dsh_home.glob("profiles/*")
    plugins = (profile / name for profile in profiles for name in _OFFERED_IN_PROFILES)
    return [*(dsh_home / name for name in (*_OFFERED_FOLDERS, "AGENTS.md")), *plugins]


def links_to(paths: Iterable[Path]) -> list[Path]:
    """Return every symbolic link that is followed on the way to these paths."""
    links: list[Path] = []
    pending = list(paths)
    while pending:
        path = pending.pop()
        for step in filter(os.path.islink, (path, *path.parents)):
            link = Path(os.path.realpath(step.parent), step.name)
            if link not in links:
                links.append(link)
                # The way to the link's target may pass further links.
                pending.append(link.parent / link.readlink())
    return links


def gather(home: Path, dsh_home: Path, executable: Path, arguments: Sequence[str]) -> Protections:
    """Work out the protections for a dsh that was started as `executable` with `arguments`."""
    person = Path.home()
    copies = places.data_directory()
    path = _own_path()
    # A sandbox can protect or show only what exists when a command starts, so these are made now.
    for folder in (home, copies, *(dsh_home / name for name in _OFFERED_FOLDERS)):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The person may also run Switchboard in another dsh. A session that could read the login cookie
    # in that dsh's home could give approvals as the person.
    dsh_homes = [dsh_home, home / "dsh", person / ".dsh"]
    secret = [home, person / ".dsh-switchboard", *dsh_homes, *_desktop_sockets()]
    if persons_dsh_home := os.environ.get(leftovers.PERSONS_HOME_VARIABLE):  # This dsh is a run's.
        secret += [Path(persons_dsh_home), *filter(os.path.exists, credentials.paths())]
    sealed = [*_python_files(), *_dsh_files(executable, arguments), *_named_in_settings(home)]
    return Protections(
        secret=secret,
        offered=_offered(dsh_home),
        sealed=sealed,
        copies=[copies],
        links=links_to([*secret, *sealed, *path]),
        person=person,
        path=path,
    )


if __name__ == "__main__":
    home, dsh_home, executable = map(Path, sys.argv[1:4])
    json.dump(asdict(gather(home, dsh_home, executable, sys.argv[4:])), sys.stdout, default=str)
