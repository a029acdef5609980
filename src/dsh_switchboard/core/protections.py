"""What no sandboxed session may read or write, and where programs may be looked for.

The shim runs this module once as dsh starts, and reads the answer as JSON. It is a program of its
own, with few imports, so that the protections never depend on the sidecar, the store or a valid
config.toml.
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

from dsh_switchboard.core import places

_OFFERED_FOLDERS = ("skills", "attachments", "exports")
_OFFERED_IN_PROFILES = ("node_modules", "switchboard-plugins")  # Plugins can bring skills.


@dataclass(frozen=True)
class Protections:
    secret: list[Path]
    """Neither read nor written, whatever the workspace."""
    offered: list[Path]
    """The parts of `secret` that sessions need, and may read."""
    sealed: list[Path]
    """What runs, or is obeyed, outside the sandbox. It is never written, whatever the workspace."""
    copies: list[Path]
    """Written only where a team has given a session a directory in it."""
    links: list[Path]
    """The links on the way to any of these. Replacing one would replace what it leads to."""
    person: Path
    """The person's home directory. A workspace that holds it cannot change its dotfiles."""
    path: list[Path]
    """Where dsh and the sidecar look for programs. Only a workspace below one can be written."""


def own_program(name: str) -> str | None:
    """Find a program to run outside the sandbox, in a directory that no session can write."""
    return shutil.which(name, path=os.pathsep.join(map(str, _own_path())))


def _own_path() -> list[Path]:
    """Return PATH without the directories that sessions must be able to write."""
    entries = [Path(each) for each in os.environ.get("PATH", os.defpath).split(os.pathsep)]
    # Unlike Path.is_dir, this does not raise at a directory that may not be entered.
    present = filter(os.path.isdir, entries)
    return [each for each in present if not _is_for_sessions(each)]


def _is_for_sessions(directory: Path) -> bool:
    if not directory.is_absolute():
        return True
    real, person, here = directory.resolve(), Path.home().resolve(), Path(os.path.realpath("."))
    if real == Path(sys.executable).parent.resolve() or str(directory) in ("/bin", "/usr/bin"):
        return False
    return (
        (directory.parent / "pyvenv.cfg").exists()
        or directory.parts[-2:] == ("node_modules", ".bin")
        or person.is_relative_to(real)
        or _is_in_own_repository(real, person)
        or real == Path(tempfile.gettempdir()).resolve()
        # Tools such as direnv put a project's own folders on the PATH of a terminal that is in it.
        or (real.is_relative_to(here) and not person.is_relative_to(here))
    )


def _is_in_own_repository(directory: Path, person: Path) -> bool:
    """Tell `~/code/scripts` or `~/shop/bin` from a tool's own clone, such as Homebrew or pyenv."""
    tops = (each for each in (directory, directory.parent) if person in each.parents)
    return any(
        (top / ".git").exists() and not top.relative_to(person).parts[0].startswith(".")
        for top in tops
    )


def _python() -> list[Path]:
    """Return the interpreter that runs Switchboard, and the code that it loads."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages()]
    return [
        *map(Path, folders),
        Path(__file__).parents[2],
        Path(sys.executable).parent,
        Path(sys.executable).resolve().parent,
        Path(sys.prefix, "pyvenv.cfg"),
        Path(sys.base_prefix, "lib"),
    ]


def _dsh(executable: Path, arguments: Sequence[str]) -> Iterator[Path]:
    """Yield dsh's own program, and the patches on its command line, which can hold code."""
    yield from (executable, executable.with_name(f"{executable.name}-rg"))
    # A dsh from npm is a script, which Node is given first.
    script = Path(os.path.realpath(arguments[0])) if arguments else executable
    yield from [each for each in script.parents if each.name == "node_modules"][-1:]
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--patch=") else [word])
    ]
    yield from (Path(value).absolute() for flag, value in pairwise(words) if flag == "--patch")


def _setting(home: Path, section: str, name: str) -> Any:
    """Return one setting, or None. It is for the sidecar to report a config.toml that is broken."""
    if value := os.environ.get(f"DSH_SWITCHBOARD_{section}__{name}".upper()):
        return value
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))[section][name]
    return None


def _named_in_settings(home: Path) -> list[Path]:
    """Return the files of the notification command, and the file that reassigns domains unasked."""
    named = []
    with suppress(ValueError, TypeError, RuntimeError):
        command = _setting(home, "notify", "command") or []
        if isinstance(command, str):
            command = json.loads(command) if command.startswith('["') else shlex.split(command)
        words = (Path(os.path.expandvars(word)).expanduser() for word in command)
        named += list(filter(os.path.isfile, words))
    if isinstance(file := _setting(home, "domains", "domains_file"), str) and file.strip():
        with suppress(RuntimeError):
            named.append(Path(file.strip()).expanduser())
    return [path.absolute() for path in named]


def _launchers() -> list[Path]:
    """Return the sockets through which a Linux desktop starts any program for whoever asks."""
    if sys.platform != "linux":
        return []
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    return [runtime / "bus", runtime / "systemd"]


def _offered(dsh_home: Path) -> list[Path]:
    profiles = dsh_home.glob("profiles/*")
    plugins = (profile / name for profile in profiles for name in _OFFERED_IN_PROFILES)
    return [*(dsh_home / name for name in (*_OFFERED_FOLDERS, "AGENTS.md")), *plugins]


def _links_to(paths: Iterable[Path]) -> list[Path]:
    links: list[Path] = []
    pending = list(paths)
    while pending:
        path = pending.pop()
        for step in filter(os.path.islink, (path, *path.parents)):
            if (link := Path(os.path.realpath(step.parent), step.name)) not in links:
                links.append(link)
                pending.append(link.parent / link.readlink())
    return links


def gather(home: Path, dsh_home: Path, executable: Path, arguments: Sequence[str]) -> Protections:
    """Work out the protections for a dsh that was started as `executable` with `arguments`."""
    person, copies, path = Path.home(), places.data_directory(), _own_path()
    # A sandbox can protect or show only what exists when a command starts.
    for folder in (home, copies, *(dsh_home / name for name in _OFFERED_FOLDERS)):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The person may run Switchboard in another dsh too, whose cookie could give approvals.
    dsh_homes = [dsh_home, home / "dsh", person / ".dsh"]
    secret = [home, person / ".dsh-switchboard", *dsh_homes, *_launchers()]
    sealed = [*_python(), *_dsh(executable, arguments), *_named_in_settings(home)]
    return Protections(
        secret=secret,
        offered=_offered(dsh_home),
        sealed=sealed,
        copies=[copies],
        links=_links_to([*secret, *sealed, *path]),
        person=person,
        path=path,
    )


if __name__ == "__main__":
    home, dsh_home, executable = map(Path, sys.argv[1:4])
    json.dump(asdict(gather(home, dsh_home, executable, sys.argv[4:])), sys.stdout, default=str)
