"""Finds the projects in a repository, and writes their commands as its `switchboard.toml`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from pathspec import GitIgnoreSpec

from dsh_switchboard.admin.init import compiled, node, python
from dsh_switchboard.admin.init.proposal import Proposal, text_of
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.services import project_file
from dsh_switchboard.services.checks.limits import problem_with_commands
from dsh_switchboard.services.sessions import projects

_LANGUAGES = (python.propose, node.propose, compiled.propose_go, compiled.propose_rust)
# These folders often have a manifest, but are not projects of their own.
_NO_PROJECT = {"doc", "docs", "example", "examples", "node_modules", "test", "tests", "vendor"}

_TEMPLATE = """\
# How Switchboard's agents work on this repository. Flags of `switchboard run` win over this file.

# This installs what a fresh copy needs. It can write only that copy and a package cache.
{setup}

# A task lands only if each of these passes.
{checks}

# How many agents work at once.
# agents = 4

# This role does every task that names no other with a line `role: NAME`.
# [roles.developer]
# model = "deepseek/deepseek-flash"
# prompt = "Keep functions short."

# With this role, every task is reviewed.
# [roles.reviewer]
# prompt = "Look for missing tests."
"""


@dataclass(frozen=True)
class Written:
    path: Path
    text: str
    found: list[str]
    """The projects that the commands are for, such as "Node with npm in web/"."""
    left_out: list[str]
    """The projects whose commands would have passed the limits of a setup or of checks."""
    has_checks: bool


def write_project_file(directory: Path) -> Written:
    """Write the file at the top of the checkout around a directory, unless one is there."""
    top = Path(projects.checkout_root(str(directory)))
    if not os.path.lexists(top / ".git"):
        message = _(
            "{directory} is not in a git checkout. Go to your project, or run `git init`.",
            directory=directory,
        )
        raise Refusal("not-a-repository", message)
    setup: list[str] = []
    checks: list[str] = []
    found, left_out = [], []
    for each in _proposals(top):
        whole_setup = " && ".join([*setup, *each.setup])
        if problem_with_commands([whole_setup]) or problem_with_commands([*checks, *each.checks]):
            left_out.append(each.kind)
        else:
            setup += each.setup
            checks += each.checks
            found.append(each.kind)
    path, text = top / project_file.NAME, _text(setup, checks)
    _create(path, text)
    return Written(path, text, found, left_out, has_checks=bool(checks))


def _proposals(top: Path) -> Iterator[Proposal]:
    """Yield each language's project at the top or, if there is none, those in the folders below."""
    folders = _subfolders(top)
    for propose in _LANGUAGES:
        if at_the_top := propose(top):
            yield at_the_top
            # A top folder with nothing to check often holds only the tools for those below it.
            if at_the_top.checks:
                continue
        for folder in folders:
            with suppress(PermissionError):
                if (found := propose(folder)) and found.checks:
                    yield _moved_to(folder.name, found)


def _subfolders(top: Path) -> list[Path]:
    """Return the folders just below the top that a copy would have, and that may be projects."""
    try:
        ignored = GitIgnoreSpec.from_lines(text_of(top / ".gitignore").splitlines())
    except ValueError:
        ignored = GitIgnoreSpec([])
    return [
        each
        for each in sorted(top.iterdir())
        if each.is_dir() and not each.is_symlink() and not os.path.lexists(each / ".git")
        if each.name.isprintable() and not each.name.startswith((".", "-"))
        if each.name not in _NO_PROJECT and not ignored.match_file(f"{each.name}/")
    ]


def _moved_to(folder: str, proposal: Proposal) -> Proposal:
    enter = f"cd {shlex.quote(folder)}"
    return Proposal(
        _("{kind} in {folder}/", kind=proposal.kind, folder=folder),
        [f"({' && '.join([enter, *proposal.setup])})"],
        [f"{enter} && {each}" for each in proposal.checks],
    )


def _quoted(command: str) -> str:
    """Return a command as a TOML string, with no backslashes in it if that can be done."""
    return tomlkit.string(command, literal='"' in command and "'" not in command).as_string()


def _text(setup: list[str], checks: list[str]) -> str:
    listed = "".join(f"    {_quoted(each)},\n" for each in checks)
    return _TEMPLATE.format(
        setup=f"setup = {_quoted(' && '.join(setup))}" if setup else '# setup = "make install"',
        checks=f"checks = [\n{listed}]" if checks else '# checks = ["make test"]',
    )


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        message = _(
            "{path} is already there. Edit it, or move it away to get a new one.", path=path
        )
        raise Refusal("file-exists", message) from None
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=path, why=error.strerror)
        ) from error
