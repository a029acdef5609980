"""Finding out whether this process was started by a coding agent, and not by the person.

The variables that an agent sets in its shell are one sign. A command can remove those, so the
processes above this one are looked at too.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil

VARIABLES = {
    "CLAUDE_CODE_CHILD_SESSION": "Claude Code",
    "CODEX_THREAD_ID": "Codex",
    "CODEX_SANDBOX": "Codex",
    "DSH_SESSION_ID": "dsh",
    "DSH_SHELL": "dsh",
}
# Claude Code's extensions also set this in an editor's terminals, where the person types.
_ALSO_IN_EDITORS = "CLAUDECODE"
_PROGRAMS = {
    "Claude Code": re.compile(r"(^|/)claude(\.exe)?$|/@anthropic-ai/claude-code/"),
    "Codex": re.compile(r"(^|/)codex(-linux-sandbox|-command-runner)?(\.exe)?$|/@openai/codex/"),
    "dsh": re.compile(r"(^|/)dsh(\.exe)?$|/deepseek-harness-sdk-runtime[^/]*$|/@deepseek-ai/dsh/"),
}
_RUNS_SCRIPTS = re.compile(r"(^|/)(node|bun)(\.exe)?$")
_OUR_SERVERS = re.compile(
    r"[^\0]*/[Pp]ython[\w.]*(\0(-I|-X|utf8))*\0"
    r"(-m\0dsh_switchboard(\.entrypoints\.sidecar|\0mcp)|[^\0]*/switchboard\0mcp)(\0|$)"
)


@dataclass(frozen=True)
class AgentShell:
    agent: str
    is_declared: bool
    """True if this process's own environment says so, and not only the processes above it."""
    began: float
    """When the agent's command began, in seconds since the epoch."""
    environment: Mapping[str, str]
    """What the agent, or failing that its command, was started with."""


def without_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for the commands that a demo or a test runs on its own store."""
    marks = {*VARIABLES, _ALSO_IN_EDITORS}
    return {name: value for name, value in environment.items() if name not in marks}


def _named_in(environment: Mapping[str, str]) -> str | None:
    return next((agent for name, agent in VARIABLES.items() if environment.get(name)), None)


def _environment_of(process: psutil.Process) -> Mapping[str, str]:
    with suppress(psutil.Error, OSError):
        return process.environ()
    return {}


def _command_of(process: psutil.Process) -> list[str]:
    with suppress(psutil.Error, OSError):
        return [word.replace("\\", "/") for word in process.cmdline() or [process.name()]]
    return []


def _agent_that_runs(command: list[str]) -> str | None:
    program = command[:2] if command and _RUNS_SCRIPTS.search(command[0]) else command[:1]
    return next(
        (it for it, pattern in _PROGRAMS.items() if any(map(pattern.search, program))), None
    )


def ancestors() -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process().parents()
    return []


def find() -> AgentShell | None:
    """Return the nearest agent's shell that this process runs in, if there is one."""
    declared, this = _named_in(os.environ), psutil.Process()
    has_terminal = any(map(os.isatty, range(3)))
    guessed = "Claude Code" if os.environ.get(_ALSO_IN_EDITORS) and not has_terminal else None
    is_declared = bool(declared or guessed)
    agent, began, environment = declared or guessed, this.create_time(), _environment_of(this)
    below, is_server_below, is_marked = began, False, declared is not None
    for process in ancestors():
        command, inherited = _command_of(process), _environment_of(process)
        if running := _agent_that_runs(command):
            # An agent's own Switchboard runs only what the person has set up, such as `[notify]`.
            if is_server_below and not is_marked:
                return None
            return AgentShell(running, is_declared, below, inherited)
        with suppress(psutil.Error):
            below = process.create_time()
        is_server_below = _OUR_SERVERS.match("\0".join(command)) is not None
        if named := _named_in(inherited):
            # A sandbox can hide the agent itself. Then its command is the last process marked.
            agent, began, environment, is_marked = named, below, inherited, True
    return AgentShell(agent, is_declared, began, environment) if agent else None
