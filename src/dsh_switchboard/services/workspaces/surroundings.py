"""Decides which folders a program that works on one tree can see, and its environment.

A test that reaches the person's checkout, through their virtual environment or a link, would pass
on their files instead of those that it is meant to judge. So the sandbox hides the other trees, and
the environment loses whatever points into them.
"""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

from dsh_switchboard.core.errors import Refusal

Variables = dict[str, str | None]
"""Changes to the environment. None removes a variable."""

SECRET_NAME = re.compile(r"KEY|PASSWORD|SECRET|TOKEN|^DSH_", re.IGNORECASE)
"""The pattern of the variables' names that dsh keeps from a session's shell."""

CAN_GRANT_SEVERAL = sys.platform != "win32"
"""Whether the sandbox can let a program write more than one folder."""

_TOOL_FOLDERS = (".venv/Scripts" if sys.platform == "win32" else ".venv/bin", "node_modules/.bin")
# Each of these would point git at another repository, or change what a path means to it.
GIT_REDIRECTS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)
_NUMBERED_GIT_SETTING = re.compile(r"GIT_CONFIG_(KEY|VALUE)_\d+")
_GIT_SECTIONS_WITHOUT_SECRETS = ("core.", "commit.", "filter.", "safe.", "user.")


@dataclass(frozen=True)
class Surroundings:
    """The folders that are hidden from a program, and those that it needs to see."""

    tree: Path | None = None
    """The tree that is worked on. If this is set, the tree's own tools replace the person's."""
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """Paths that stay visible, even inside a hidden folder or the temp directory."""
    writable: tuple[Path, ...] = ()
    """Folders that may be written besides the program's own, such as a package cache."""
    own_variables: Variables = field(default_factory=dict)

    def variables(self) -> Variables:
        """Return the changes that keep the environment from leading out of the tree."""
        changes = _git_variables()
        if self.tree is None:
            return changes
        for name, value in os.environ.items():
            # Git's variables are settled, HOME must stay, and dsh removes the secrets by itself.
            if name in changes or name == "HOME" or SECRET_NAME.search(name):
                continue
            kept = self.without_other_trees(value)
            if kept != value:
                changes[name] = kept or None
        # This process has a shorter PATH than dsh gives to its sessions, so theirs is used.
        path = os.environ.get("DSH_SESSIONS_PATH") or os.environ.get("PATH", os.defpath)
        return changes | self.own_variables | {"PATH": self.without_other_trees(path)}

    def without_other_trees(self, paths: str) -> str:
        """Take the hidden folders and the person's virtual environment out of a PATH-like value."""
        if self.tree is None or os.sep not in paths:
            return paths
        entries = paths.split(os.pathsep)
        return os.pathsep.join(entry for entry in entries if not self._is_to_be_avoided(entry))

    @cached_property
    def _is_to_be_avoided(self) -> Callable[[str], bool]:
        """The test of one entry. It remembers, since each command asks about PATH four times."""
        return cache(partial(_lies_in, folders=self._folders_to_avoid))

    @cached_property
    def _folders_to_avoid(self) -> tuple[str, ...]:
        folders = filter(None, (*self.hidden, os.environ.get("VIRTUAL_ENV")))
        return tuple(_comparable(folder) for folder in folders)

    def members_path(self, directory: Path) -> str:
        """Return the PATH for the shell of a member that starts in this directory.

        Relative folders come first, so that the tools follow the shell's current directory. A
        reviewer moves to a second copy, where the tools of its own copy would test the wrong tree.
        """
        nearby = [Path(up, folder) for up in (".", "..", "../..") for folder in _TOOL_FOLDERS]
        folders = [*nearby, *self.tool_folders(directory), self.variables()["PATH"]]
        return os.pathsep.join(map(str, filter(None, folders)))

    def tool_folders(self, cwd: Path) -> list[Path]:
        """Return the tree's own folders of programs, the nearest to `cwd` first.

        Agents write these folders. So they go on PATH only inside the sandbox, and never on the
        PATH by which the sandbox's own program is found.
        """
        if self.tree is None:
            return []
        levels = [each for each in (cwd, *cwd.parents) if each.is_relative_to(self.tree)]
        return [level / folder for level in levels for folder in _TOOL_FOLDERS]


def _comparable(path: str | Path) -> str:
    """Return a path's real location, as text that starts with that of each folder above it.

    The whole environment is searched for every git command, and comparing `Path` objects took
    longer than git did.
    """
    return os.path.normcase(os.path.realpath(path)).rstrip(os.sep) + os.sep


def _lies_in(entry: str, folders: tuple[str, ...]) -> bool:
    path = Path(entry)
    if not path.is_absolute():
        return False
    # The entry's folder is tested too, since a virtual environment's `python` is a link that leads
    # out of it.
    return any(_comparable(each).startswith(folders) for each in (entry, path.parent))


def _git_variables() -> Variables:
    """Return the changes to the environment that let git work in dsh's sandbox.

    dsh removes `GIT_CONFIG_KEY_0` because its name contains "KEY", and git then refuses to start.
    So the settings that are given in this way are passed on again, except any that can hold a
    password.
    """
    changes: Variables = dict.fromkeys(GIT_REDIRECTS)
    count = os.environ.get("GIT_CONFIG_COUNT", "").strip()
    if not count.isdecimal():
        return changes
    numbered = [name for name in os.environ if _NUMBERED_GIT_SETTING.fullmatch(name)]
    changes |= dict.fromkeys(numbered)
    kept = 0
    for number in range(min(int(count), len(numbered))):
        key = os.environ.get(f"GIT_CONFIG_KEY_{number}", "")
        if key.lower().startswith(_GIT_SECTIONS_WITHOUT_SECRETS):
            changes[f"GIT_CONFIG_KEY_{kept}"] = key
            changes[f"GIT_CONFIG_VALUE_{kept}"] = os.environ.get(f"GIT_CONFIG_VALUE_{number}", "")
            kept += 1
    return changes | {"GIT_CONFIG_COUNT": str(kept)}


def environment_with(changes: Variables, inherited: Mapping[str, str]) -> dict[str, str]:
    """Return all the variables of a program, which inherits none that holds a secret."""
    kept = {name: value for name, value in inherited.items() if not SECRET_NAME.search(name)}
    return {name: value for name, value in (kept | changes).items() if value is not None}


def bash() -> str:
    """Return the shell that commands run in."""
    if sys.platform != "win32":
        return "bash"
    # The bash on a Windows PATH is the launcher of WSL, which is another machine.
    git = shutil.which("git")
    # The two folders above git's own are where Git for Windows may be installed.
    installations = Path(git).parents[1:3] if git else ()
    for folder in installations:
        program = folder / "bin" / "bash.exe"
        if program.is_file():
            return str(program)
    raise Refusal("git-missing", "Commands run in Git Bash. Install Git, and restart dsh.")
