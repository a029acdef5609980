"""Refuses the person's commands when an agent runs them in its shell.

Every command passes through this check, so a new one is closed to agents until `agent_commands`
lists it.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from dsh_switchboard.core import agent_shell
from dsh_switchboard.core.agent_shell import AgentShell
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import Language, speaking
from dsh_switchboard.entrypoints import agent_commands
from dsh_switchboard.entrypoints.agent_commands import Command

is_agents_command = ContextVar("is_agents_command", default=False)
"""Whether an agent runs the present command, which must then show less than the person sees."""


def _usual_homes(environment: Mapping[str, str]) -> Iterator[Path]:
    """Yield the places where the person's own Switchboard home could be.

    `environment` is the agent's own, and not that of this command, which may name another home.
    """
    if chosen := environment.get("DSH_SWITCHBOARD_HOME", "").strip():
        yield Path(chosen).expanduser()
    if user := environment.get("USERPROFILE" if sys.platform == "win32" else "HOME"):
        yield Path(user, ".dsh-switchboard")
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            yield Path(pwd.getpwuid(os.getuid()).pw_dir, ".dsh-switchboard")


def _agent_made_this_store(shell: AgentShell) -> bool:
    """Return whether the agent's present command made this store, as a test suite does.

    An agent may do anything to such a store. A store is the person's if it lies in one of the usual
    homes, or beside a file that is older than that command.
    The agent cannot change either fact by giving its command a variable or a flag.
    """
    from dsh_switchboard.core.settings import home_directory
    from dsh_switchboard.store.engine import FILE_NAME

    # The two folders differ if the store's file is a link to somewhere else.
    folders = {home_directory().resolve(), (home_directory() / FILE_NAME).resolve().parent}
    database = os.environ.get("DSH_SWITCHBOARD_DB")
    # A database that the agent itself was started with is the person's.
    if database and database == shell.environment.get("DSH_SWITCHBOARD_DB"):
        return False
    if any(each.resolve() in folders for each in _usual_homes(shell.environment)):
        return False
    # A sandbox shows a hidden home as an empty folder that cannot be written.
    if any(each.exists() and not os.access(each, os.W_OK) for each in folders):
        return False
    try:
        files = (each for folder in folders if folder.exists() for each in folder.iterdir())
        return not any(_is_older(each, shell.began) for each in files)
    except OSError:
        return False


def _is_older(file: Path, moment: float) -> bool:
    with suppress(FileNotFoundError):  # SQLite's own files come and go.
        return file.lstat().st_mtime < moment
    return False


def current_agent() -> AgentShell | None:
    """Return the agent that is running this command on the person's store, if one is."""
    shell = agent_shell.find()
    if shell is None:
        return None
    # A test suite that an agent runs removes the agent's variables, and makes a store of its own.
    if not shell.is_declared and _agent_made_this_store(shell):
        return None
    return shell


@contextmanager
def _permitted(command: Command, flags: set[str]) -> Iterator[None]:
    """Let the command run, unless an agent runs it and it is closed to agents."""
    shell = None if command in agent_commands.WITHOUT_AUTHORITY else current_agent()
    # The command cannot work this out for itself, since it may be given a copy of the home.
    is_agents_command.set(shell is not None)
    if shell is None:
        yield
    elif agent_commands.is_open_to_agents(command, flags):
        from dsh_switchboard.entrypoints.cli import sandboxed

        with sandboxed.reaching_the_store(shell.agent, command, flags):
            yield
    else:
        raise Refusal("agent-shell", agent_commands.refusal(shell.agent))


def _language_for(command: Command, flags: set[str]) -> Language:
    """Return the person's language, or English if an agent or a program reads the output."""
    is_for_program = "--as-json" in flags or command in agent_commands.WITHOUT_AUTHORITY
    if is_for_program or is_agents_command.get():
        return "en"
    if command == ("doctor",):  # Its findings are English, and quote refusals.
        return "en"
    if command == ("run",):
        return language_of_a_run()
    from dsh_switchboard.core.settings import persons_language

    return persons_language()


def language_of_a_run() -> Language:
    """Return the person's language, or English if a job's summary publishes what the run says."""
    from dsh_switchboard.core.settings import persons_language

    return "en" if os.environ.get("GITHUB_STEP_SUMMARY") else persons_language()


@contextmanager
def speaking_to_the_caller() -> Iterator[None]:
    """Choose the language for refusing an argument, which is read before its command runs."""
    from dsh_switchboard.core.settings import persons_language

    is_for_program = "--json" in sys.argv or current_agent() is not None
    with speaking("en" if is_for_program else persons_language()):
        yield


def _guarded(command: Command, run: Callable[..., object]) -> Callable[..., object]:
    """Wrap a command's function so that it runs only if `_permitted` lets it."""

    @wraps(run)
    def guarded(**arguments: object) -> object:
        # The argument `dry_run=True` comes from the flag `--dry-run`.
        switched_on = (name for name, value in arguments.items() if value is True)
        flags = {"--" + name.replace("_", "-") for name in switched_on}
        with _permitted(command, flags), speaking(_language_for(command, flags)):
            return run(**arguments)

    return guarded


def guard(group: Any, words: Command = ()) -> None:
    """Put the check ahead of every command in a Typer group, and in the groups inside it.

    `words` are those that lead to the group on the command line, such as `("cap",)`.
    """
    for name, command in group.commands.items():
        if command.callback:
            command.callback = _guarded((*words, name), command.callback)
        if hasattr(command, "commands"):
            guard(command, (*words, name))
