"""Finds a client's program, and the environment that it runs with outside the sandbox."""

import os
import shutil
import sys
from pathlib import Path

from dsh_switchboard.core import agent_shell, leftovers, protections
from dsh_switchboard.core.agents import TITLES, Client
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.language import _
from dsh_switchboard.services.sessions import projects

COMMANDS: dict[Client, str] = {"claude-code": "claude", "codex": "codex"}
PACKAGES: dict[Client, str] = {"claude-code": "@anthropic-ai/claude-code", "codex": "@openai/codex"}


def unusable(message: str) -> Refusal:
    """Return the refusal for a client that no retry would make work. The message has the remedy."""
    return Refusal("client-unusable", message)


def _installed_by_npm(name: str, project: Path) -> str | None:
    """Find a program that `npm install --prefix` has put apart from any project."""
    path = os.environ.get("DSH_SESSIONS_PATH") or os.environ.get("PATH", "")
    for folder in map(Path, path.split(os.pathsep)):
        if not folder.is_absolute() or folder.parts[-2:] != ("node_modules", ".bin"):
            continue
        prefix = folder.parents[1].resolve()
        is_a_projects = prefix.is_relative_to(project) or (prefix / ".git").exists()
        if not is_a_projects and (program := shutil.which(name, path=folder)):
            return program
    return None


def find(client: Client, directory: Path) -> Path:
    """Return the person's client, and never a program that agents in `directory` could write."""
    title, name = TITLES[client], COMMANDS[client]
    if sys.platform == "win32":
        raise unusable(
            _("{title} cannot be confined on Windows. Install WSL, and work there.", title=title)
        )
    project = Path(projects.checkout_root(str(directory.resolve())))
    if program := protections.own_program(name) or _installed_by_npm(name, project):
        # A link may lie where the sandbox hides it. A version manager's has to keep its name.
        real = Path(program).resolve()
        return real if real.name.startswith(name) else Path(program)
    raise unusable(
        _(
            "{title} is not installed: there is no `{name}` on the PATH, outside your projects. "
            "Install it with `npm install -g {package}`, or choose another agent.",
            title=title,
            name=name,
            package=PACKAGES[client],
        )
    )


def installation_of(program: Path) -> Path:
    """Return what must be visible for a client's program to run inside the sandbox."""
    real = program.resolve()
    from_npm = [each for each in real.parents if each.name == "node_modules"]
    unpacked = [each for each in real.parents[:2] if (each / "codex-package.json").exists()]
    return [real, *unpacked, *from_npm][-1]


def write_script(path: Path, body: str) -> str:
    """Write a shell script that only the person can run, and return its path."""
    write_file(path, f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return str(path)


def write_shell(folder: Path, pattern: str) -> str:
    """Write a client's own shell, which runs only a script that matches, and return its path.

    A client starts login shells where its agent works, outside the sandbox. The person's profile
    may load a file from there, such as `.venv/bin/activate`, so this shell reads no profile.
    """
    run = f'case $script in {pattern}) exec /bin/sh -c "$script" ;; esac'
    # The loop leaves the last argument in `script`. Claude Code takes no other name than `bash`.
    return write_script(folder / "bash", f"for script; do :; done\n{run}")


def environment() -> dict[str, str]:
    """Return the person's variables, with which the client itself finds its login and provider."""
    inherited = agent_shell.without_variables(os.environ)
    inherited.pop(leftovers.MARK_VARIABLE, None)
    return {name: value for name, value in inherited.items() if not name.startswith("DSH_")} | {
        "PATH": protections.own_path_variable(),
        # Both clients run git by themselves, outside the sandbox, and a repository's settings can
        # name programs. With this, that git finds no repository.
        "GIT_DIR": os.devnull,
    }
