"""Answers the shim's calls: the handshake, tool calls, slash commands and the board's requests."""

import logging
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio
from pydantic import ValidationError

from dsh_switchboard import app
from dsh_switchboard.admin.runs import folders
from dsh_switchboard.core import effects
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.language import speaking
from dsh_switchboard.core.logs import start_logging
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.entrypoints.commands import COMMANDS
from dsh_switchboard.entrypoints.sidecar.rpc import Frame, Link
from dsh_switchboard.features.domains import owned_files
from dsh_switchboard.features.lessons import hints
from dsh_switchboard.features.teams import feature as teams
from dsh_switchboard.features.teams.tools.access import ask_for_access
from dsh_switchboard.host.edits import ShellRun
from dsh_switchboard.host.hints import FailedCommand
from dsh_switchboard.host.proxy import host_over
from dsh_switchboard.host.sessions import Connected
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.agents.clients.hosting import Clients
from dsh_switchboard.services.holds import background_jobs
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.services.workspaces.shared_sandboxes import SharedSandboxes

logger = logging.getLogger(__name__)

# A call waits until earlier events have been handled. They may be stuck on a busy store, and a halt
# must not be, so the person's calls wait only this long.
_PERSON_WAITS_SECONDS = 1


async def run(link: Link) -> None:
    """Open the store, start the services, and answer the shim until dsh goes.

    If that cannot be done, the shim's first call is refused with the reason.
    """
    hello = await link.receive()  # The shim's first call describes its dsh.
    if hello is None:
        return
    host = hello["params"]
    try:
        settings = load_settings(Path(host["switchboardHome"]))
        start_logging(settings.home)
        process = processes.local(
            settings, host["processId"], host["pid"], host["home"], host["profile"]
        )
        assert process.home
        clients = Clients(link.call, Path(process.home))
        dsh = host_over(clients.call)
        async with (
            aclosing(SharedSandboxes(dsh)) as commands,
            app.open_hub(settings, replace(dsh, commands=commands), process) as hub,
            app.serving(hub),
        ):
            logger.info("serving host pid=%s home=%s", process.pid, process.home)
            hub.add(clients)
            await _serve(hub, link, hello)
        # dsh has gone, so any commands that a halt had suspended there are ended.
        await background_jobs.end_with_dsh(settings.home, process.id)
    except SwitchboardError as error:
        link.refuse(hello, error)


async def _serve(hub: Hub, link: Link, hello: Frame) -> None:
    """Answer the shim. A run's own dsh also carries out that run, and has only its tools."""
    async with AsyncExitStack() as stack:
        if runs_folder := folders.served_by(hub.settings, hub.process.home):
            from dsh_switchboard.admin.runs import hosting  # Most hosts serve no run.

            await stack.enter_async_context(hosting.serving(hub, runs_folder))
            for_dsh = for_clients = Dispatcher(hosting.TOOLS)
        else:
            for_dsh, for_clients = app.dispatcher(hub.settings), Dispatcher(teams.FEATURE.tools)
        await stack.enter_async_context(hub.get(Clients).serving(hub, for_clients))
        server = _Server(hub, for_dsh)
        hub.events.publish(Connected())
        await link.serve(server.answer, server.hear, hello)


class _Server:
    """The handlers of the shim's calls and events."""

    def __init__(self, hub: Hub, dispatcher: Dispatcher[Call]) -> None:
        self._hub = hub
        self._dispatcher = dispatcher
        self._commands = {command.name: command for command in COMMANDS}

    def _handshake_reply(self) -> dict[str, Any]:
        """Return the reply to the handshake: the tools and slash commands for dsh to register."""
        return {
            "tools": [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    "forSubagents": "subagent" in tool.roles,
                    "concurrent": tool.concurrent,
                    # These two tell the shim which calls count as work for the loop breaker.
                    "chatter": tool.chatter,
                    "workBehind": self._dispatcher.work_behind(tool.name),
                }
                for tool in self._dispatcher.offered_to("session")
            ],
            "commands": [
                {"name": command.name, "description": command.description, "hint": command.hint}
                for command in COMMANDS
            ],
        }

    def hear(self, name: str, fields: Frame) -> None:
        """Publish one of dsh's events to the services."""
        try:
            self._hub.events.publish(Event.by_name[name].model_validate(fields))
        except (KeyError, ValidationError):
            logger.error("event=%s not understood", name)

    async def answer(self, method: str, request: Frame) -> object:
        """Answer one of the shim's calls."""
        # `hint` asks for a lesson that fits a failed command, and `shell` reports a command that
        # may have changed another session's files. The command's result waits for these two, and
        # they need no earlier event, so they are answered at once.
        if method == "hint":
            return await hints.for_failure(self._hub, FailedCommand.model_validate(request))
        if method == "shell":
            await owned_files.after_shell(self._hub, ShellRun.model_validate(request))
            return None
        longest_wait = None if method in ("hello", "tool") else _PERSON_WAITS_SECONDS
        with anyio.move_on_after(longest_wait):
            await self._hub.events.caught_up()
        if method == "hello":
            return self._handshake_reply()
        if method == "tool":
            return await self._tool(request)
        if method == "access":  # A team's member wants more than its sandbox allows.
            call = Call(self._hub, request["sessionId"], "subagent", tool=request["tool"])
            return await ask_for_access(call, request["reason"], request.get("arguments") or {})
        # If the store fails after a part of the work, this reports the outcome as unknown.
        with effects.tracked():
            return await self._for_the_person(method, request)

    async def _for_the_person(self, method: str, request: Frame) -> object:
        """Run a slash command, or answer a request of the board."""
        if method == "command":
            command = self._commands[request["name"]]
            call = Call(self._hub, cwd=request["cwd"], tool=f"/{command.name}")
            with speaking(self._hub.settings.language):
                return await command.run(call, request["sessionId"], request["text"])
        # Imported on first use: most hosts never show the board, and Jinja is slow to load.
        from dsh_switchboard.entrypoints import board

        return await board.respond(self._hub, request)

    async def _tool(self, request: Frame) -> str:
        call = Call(
            self._hub,
            session_id=request["sessionId"],
            role="subagent" if request["subagent"] else "session",
            cwd=request["cwd"],
            tool=request["name"],
            call_id=request["callId"],
            work=request["work"],  # The loop breaker's count of the session's work so far.
            opened_in=request.get("workspace"),
        )
        return await self._dispatcher.dispatch(call.tool, call, call.role, request["arguments"])
