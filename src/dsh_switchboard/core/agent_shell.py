"""Detects whether a coding agent started this process, rather than the person.

The command line uses this to refuse commands that only the person may give. Agents set known
variables in their shells, but a command can remove those, so the ancestors of this process are
inspected too.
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
"""The variables that agents set in their shells, each with the name of the agent that sets it."""
# Claude Code sets this in its shell. Its extensions also set it in an editor's terminals, where the
# person types, so it counts only when this process has no terminal.
_ALSO_IN_EDITORS = "CLAUDECODE"
_STANDARD_STREAMS = (0, 1, 2)
_PROGRAMS = {
    "Claude Code": re.compile(r"(^|/)claude(\.exe)?$|/@anthropic-ai/claude-code/"),
    "Codex": re.compile(r"(^|/)codex(-linux-sandbox|-command-runner)?(\.exe)?$|/@openai/codex/"),
    "dsh": re.compile(r"(^|/)dsh(\.exe)?$|/deepseek-harness-sdk-runtime[^/]*$|/@deepseek-ai/dsh/"),
}
_SCRIPT_RUNTIME = re.compile(r"(^|/)(node|bun)(\.exe)?$")
# This matches the command line of Switchboard's sidecar or MCP server, with NUL between the words.
# Examples are `/bin/python -I -m dsh_switchboard mcp` and `/bin/python /bin/switchboard mcp`.
_OUR_SERVERS = re.compile(
    r"[^\0]*/[Pp]ython[\w.]*(\0(-I|-X|utf8))*\0"
    r"(-m\0dsh_switchboard(\.entrypoints\.sidecar|\0mcp)|[^\0]*/switchboard\0mcp)(\0|$)"
)


@dataclass(frozen=True)
class AgentShell:
    """The agent's shell that this process was found to run in."""

    agent: str
    """The agent's name as it is shown, such as `Claude Code`."""
    is_declared: bool
    """True if this process's own environment names the agent, and False if only an ancestor did."""
    began: float
    """When the agent's command began, in seconds since the epoch."""
    environment: Mapping[str, str]
    """The agent's environment, or that of the agent's command if a sandbox hides the agent."""


def without_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment without the variables that mark an agent's shell.

    The demo and the tests use this for the commands that they run on a store of their own.
    """
    marks = {*VARIABLES, _ALSO_IN_EDITORS}
    return {name: value for name, value in environment.items() if name not in marks}


def _agent_named_in(environment: Mapping[str, str]) -> str | None:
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
    """Return the name of the agent that this command line starts, if it starts one."""
    # Under Node or Bun, the second word is the script that identifies the agent.
    is_script = bool(command and _SCRIPT_RUNTIME.search(command[0]))
    program = command[:2] if is_script else command[:1]
    for agent, pattern in _PROGRAMS.items():
        if any(pattern.search(word) for word in program):
            return agent
    return None


def _declared_agent() -> str | None:
    """Return the agent that this process's own environment names, if it names one."""
    if agent := _agent_named_in(os.environ):
        return agent
    has_terminal = any(os.isatty(descriptor) for descriptor in _STANDARD_STREAMS)
    if os.environ.get(_ALSO_IN_EDITORS) and not has_terminal:
        return "Claude Code"
    return None


def ancestors() -> list[psutil.Process]:
    """Return this process's parent, its parent's parent, and so on."""
    with suppress(psutil.Error):
        return psutil.Process().parents()
    return []


def find() -> AgentShell | None:
    """Return the nearest agent's shell that this process runs in, if there is one."""
    this = psutil.Process()
    agent = _declared_agent()
    is_declared = agent is not None
    began = this.create_time()
    environment = _environment_of(this)
    saw_agent_variables = _agent_named_in(os.environ) is not None
    # The walk goes upward, and "child" is the process just below the one being looked at.
    child_began = began
    child_is_our_server = False
    for process in ancestors():
        command = _command_of(process)
        inherited = _environment_of(process)
        if parent_agent := _agent_that_runs(command):
            # A sidecar or MCP server under an agent runs only what the person has set up, such as
            # the `[notify]` command. So what it starts counts as the person's.
            if child_is_our_server and not saw_agent_variables:
                return None
            return AgentShell(parent_agent, is_declared, began=child_began, environment=inherited)
        with suppress(psutil.Error):
            child_began = process.create_time()
        child_is_our_server = _OUR_SERVERS.match("\0".join(command)) is not None
        if named := _agent_named_in(inherited):
            # A sandbox can hide the agent's own process. The agent's command is then the highest
            # ancestor that has the agent's variables.
            agent = named
            began = child_began
            environment = inherited
            saw_agent_variables = True
    return AgentShell(agent, is_declared, began, environment) if agent else None
