"""What the person has chosen for a branch's guard. It is frozen when the run or team starts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from dsh_switchboard.core import agents, places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import normalized
from dsh_switchboard.host.agents import View
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.domains import patterns
from dsh_switchboard.services.sessions import projects


class GuardRules(Data):
    protect: list[str] = []
    """Patterns, as in `.gitignore`, for the paths that no task may change."""
    own_files: list[str] = ["switchboard.toml"]
    """The settings and the plan, from the top of the repository. No pattern can exempt them."""
    holdout: str | None = None
    """The real path of the directory with the held-back tests."""
    allow_failing: bool = False
    """Whether the tests that fail on the branch may go on failing."""

    @property
    def all_protected(self) -> list[str]:
        """The protected files and patterns together, as people and agents are told of them."""
        return [*self.own_files, *self.protect]

    def for_checkout(self, top: Path, files: Sequence[Path]) -> Self:
        """Protect these files as well, and what they link to, as far as they are in a checkout.

        A pattern that is the whole path of something in that checkout is made to start at its top.
        """
        protect = [re.sub(f"^(!?){re.escape(top.as_posix())}/", r"\1/", it) for it in self.protect]
        paths = [path for each in files for path in (each, Path(os.path.realpath(each)))]
        inside = [path.relative_to(top).as_posix() for path in paths if path.is_relative_to(top)]
        own_files = sorted({*self.own_files, *inside})
        return self.model_copy(update={"protect": protect, "own_files": own_files})

    def with_client_settings(self) -> Self:
        """Protect the files that could give Claude Code or Codex a program to run unconfined."""
        others = [each for each in self.protect if each not in agents.SETTINGS]
        return self.model_copy(update={"protect": [*others, *agents.SETTINGS]})

    def protected_among(self, paths: Sequence[str]) -> list[str]:
        """Return the protected paths. Letter case is ignored, as some file systems ignore it."""
        own = {_comparable(each) for each in self.own_files}
        wanted = [_comparable(each) for each in self.protect]
        return [
            path
            for path in paths
            if _comparable(path) in own or patterns.matches(wanted, _comparable(path))
        ]


def _comparable(path: str) -> str:
    return normalized("NFC", path).lower()


def holdout_at(written: str | None, top: Path, settings: Settings) -> str | None:
    """Return the real path of a directory of held-back tests, or refuse if it cannot be one.

    `top` is the person's checkout. Checked code sees the held-back files, so a directory that had
    Switchboard's home in it would give that away.
    """
    if not written:
        return None
    view = View.without(settings.home, settings.dsh_home)
    git_dir = projects.shared_git_dir(top) or top / ".git"
    checkouts = [top, *projects.checkouts_of(git_dir), places.data_directory()]
    path = Path(os.path.realpath(top / os.path.expanduser(written)))  # noqa: PTH111
    hidden = [Path(each) for each, is_hidden in view.hidden.items() if is_hidden]
    if not os.path.isdir(path):  # noqa: PTH112
        problem = _("is not a directory")
    elif any(path.is_relative_to(each) for each in checkouts):
        problem = _("is inside the repository, where agents could read it. Move it outside")
    elif view.hides(path) or any(each.is_relative_to(path) for each in (*hidden, *checkouts)):
        problem = _("has more than tests in it. Give them a directory of their own")
    else:
        return str(path)
    raise Refusal(
        "invalid-argument", _("The holdout {path} {problem}.", path=path, problem=problem)
    )
