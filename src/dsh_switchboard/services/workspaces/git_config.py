"""Reads git's settings as they apply in the person's checkout, with where each is made.

The `Git` class overrides some settings, and its sandbox loses others. So they are read outside the
sandbox, which is safe since `git config` starts no program.
"""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dsh_switchboard.core import credentials
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program
from dsh_switchboard.services.workspaces.surroundings import GIT_REDIRECTS

_TIMEOUT_SECONDS = 15
# This finds a header, a token, a password or an address with a login, in a line "KEY=VALUE".
_HAS_LOGIN = re.compile(r"(?:extraheader|token|password)=|https?://[^/@\s]+@")
_IS_LOGIN_COMMAND = re.compile(r"credential\.(.*\.)?helper|core\.sshcommand")
# This finds the path in such a command, as in `store --file ~/.secrets/git` or `ssh -i ~/key`.
_NAMED_FILE = re.compile(r"""(?:--file|--socket| -i)[= ]('[^']+'|"[^"]+"|\S+)""")
_MARKS_PARTIAL = re.compile(r"extensions\.partialclone|remote\..*\.promisor")
_FALSE = ("", "false", "no", "off", "0")


@dataclass(frozen=True)
class Setting:
    key: str
    """Its section and its name are in lower case."""
    value: str
    file: Path | None
    """The file that has it, or None if it comes from the environment."""
    is_personal: bool
    """Whether it is the person's own. A session in the checkout can write any other."""


@dataclass(frozen=True)
class GitConfig:
    settings: list[Setting]
    """In the order in which git reads them, so that the last of a key counts."""

    @classmethod
    def read(cls, top: Path) -> Self:
        git = own_program("git")
        if git is None:
            raise Refusal("git-missing", _("git is not installed. Install it, and restart dsh."))
        env = {name: value for name, value in os.environ.items() if name not in GIT_REDIRECTS}
        listing = [git, "config", "--list", "--null", "--show-scope", "--show-origin"]
        try:
            done = subprocess.run(
                listing, cwd=top, env=env, capture_output=True, timeout=_TIMEOUT_SECONDS, check=True
            )
        except (OSError, subprocess.SubprocessError):
            message = _(
                "Git's settings cannot be read. `git config --list` in {top} may say why.", top=top
            )
            raise Refusal("git-failed", message) from None
        # A setting has three words: its scope, its origin, and its key with a line for its value.
        words = os.fsdecode(done.stdout).split("\0")[:-1]
        return cls([_setting(top, *words[at : at + 3]) for at in range(0, len(words), 3)])

    def last(self, *keys: str) -> Setting | None:
        """Return the setting that counts, of one key or of several that mean the same."""
        return next((each for each in reversed(self.settings) if each.key in keys), None)

    def get(self, key: str, default: str = "") -> str:
        setting = self.last(key)
        return setting.value if setting else default

    def is_on(self, key: str) -> bool:
        return self.get(key).lower() not in _FALSE

    @property
    def is_partial_clone(self) -> bool:
        return any(_MARKS_PARTIAL.fullmatch(each.key) for each in self.settings)

    def files_with_credentials(self) -> list[Path]:
        """Return the settings files that hold a password or a token, and the stores they name."""
        found = []
        for each in self.settings:
            if each.file and _HAS_LOGIN.search(f"{each.key}={each.value}"):
                found.append(each.file)
            if each.key == "http.cookiefile":
                found.append(credentials.path_from(each.value))
            elif _IS_LOGIN_COMMAND.fullmatch(each.key):
                found += map(credentials.path_from, _NAMED_FILE.findall(each.value))
        return [each for each in dict.fromkeys(found) if credentials.can_be_hidden(each)]

    @property
    def personal(self) -> "GitConfig":
        return GitConfig([each for each in self.settings if each.is_personal])


def _setting(top: Path, scope: str, origin: str, entry: str) -> Setting:
    key, has_value, value = entry.partition("\n")
    kind, _colon, name = origin.partition(":")
    file = Path(os.path.realpath(top / name)) if kind == "file" else None
    # The person's own file can include one of the repository's. A repository around their whole
    # home is another matter, since no session may write the dotfiles there.
    is_in_checkout = file is not None and file.is_relative_to(top)
    is_writable = is_in_checkout and not Path.home().resolve().is_relative_to(top)
    is_personal = scope in ("system", "global", "command") and not is_writable
    return Setting(key, value if has_value else "true", file, is_personal)
