"""One turn of a client: what its protocol is given, and all that it may ask of its session."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import anyio

from dsh_switchboard.core import clock
from dsh_switchboard.core.agents import TITLES, Client
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.text import compact_json, digest, well_formed
from dsh_switchboard.core.tools import Tool
from dsh_switchboard.host.agents import ENDS_TURN
from dsh_switchboard.host.logs import Line, LinesAdded
from dsh_switchboard.host.sessions import StepEnded
from dsh_switchboard.services.agents.clients.gate import Gate
from dsh_switchboard.services.agents.clients.inbox import Inbox, Parcel
from dsh_switchboard.services.agents.clients.meter import MAIN, Meter
from dsh_switchboard.services.agents.clients.records import Record
from dsh_switchboard.services.agents.clients.sandbox import Sandbox
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.peers.trespass import trespass

HOOK_SECONDS = 24 * 3600
"""How long a client is told to wait for a held request."""
WIND_DOWN_SECONDS = 0.5
"""How long a client has to confirm an interrupt, before it is ended all the same."""

_PARKED_SECONDS = 15 * 60
"""How long a client really waits. It is then ended, and resumed once the hold is over."""
_LINE_CHARACTERS = 4000


class ConversationLost(Exception):
    """The client cannot resume the conversation."""


@dataclass(frozen=True)
class Ending:
    """How a turn has ended, in the terms of `TurnEnded`."""

    outcome: str
    error: str | None = None
    error_code: str | None = None
    resets_at: int | None = None


COMPLETED = Ending("completed")
HELD = Ending("held")
"""A hold has ended the client, and the turn is to go on in a new process."""


def unusable(message: str) -> Ending:
    return Ending("error", message, "CLIENT_UNUSABLE")


def crashed(client: Client, why: str) -> Ending:
    text = f"{TITLES[client]} has exited in mid-turn. {why}"
    return Ending("error", text.strip(), "CLIENT_CRASHED")


def hook_refusal(why: str | None) -> dict[str, Any]:
    """Answer either client's `PreToolUse` hook, with a refusal if there is a reason."""
    denial = {"permissionDecision": "deny", "permissionDecisionReason": why}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}} if why else {}


def line_of(kind: Any, text: str, tool: str | None = None) -> Line:
    """Return a line for a transcript. A long one keeps its end, where output has its verdict."""
    if (excess := len(text) - _LINE_CHARACTERS) > 0:
        half = _LINE_CHARACTERS // 2
        text = f"{text[:half]}\n[{excess} characters are left out]\n{text[-half:]}"
    return Line(seq=0, type=kind, time=clock.now_ms(), text=well_formed(text), tool=tool)


@dataclass(kw_only=True)
class Turn:
    hub: Hub
    record: Record
    program: Path
    folder: Path
    """The session's own folder, which no sandbox can see."""
    mark: str
    sandbox: Sandbox
    instructions: str
    tools: list[Tool[Any, Any, Any]]
    """The tools of ours that the agent is offered."""
    inbox: Inbox
    meter: Meter
    gate: Gate
    ended: "asyncio.Future[Ending]"
    """Set by whatever ends the turn first. No request or tool is let through after that."""
    note_conversation: Callable[[str], None]
    last_words: str | None = None
    tools_running: int = 0
    """The number of calls of our own tools that are open. Such a call may fetch mail itself."""
    work: int
    """The count that `Record.work` keeps."""
    _has_reported: bool = False
    """Whether the agent's work is over, so that only mail is worth another request."""
    _ending_tool: str | None = None
    """The tool whose receipt has asked to end the turn, if that was the last call in this step."""
    _step_began: float = field(default_factory=time.monotonic)

    def end(self, ending: Ending) -> None:
        if not self.ended.done():
            self.ended.set_result(ending)

    async def before_request(self, thread: str, route: str) -> None:
        """Return when a thread may make its next request, which may be never."""
        if thread == MAIN and self._has_reported and not self.inbox.has_mail_for_turn:
            self.end(COMPLETED)
        with anyio.move_on_after(_PARKED_SECONDS) as parked:
            if not self.ended.done():
                await self.gate.wait(route)
        if parked.cancelled_caught:
            self.end(HELD)
        if self.ended.done():
            await anyio.sleep_forever()

    async def end_if_held(self, route: str) -> None:
        """End a client that is making a request without asking, if it would have been held."""
        with suppress(SwitchboardError):
            if await self.gate.hold_on(route) is None:
                return
        self.end(HELD)

    def take_mail(self) -> Parcel | None:
        """Return the mail that is to join the turn now."""
        parcel = self.inbox.take(in_mid_turn=True)
        if parcel:
            self._has_reported, self._ending_tool = False, None
            self.meter.note_growth(MAIN, parcel.text)
        return parcel

    def note_answer(self) -> None:
        """Note that the model has begun to answer the agent itself."""
        self.inbox.confirm(with_batches=True)
        self._step_began = time.monotonic()

    async def call_tool(self, name: str, arguments: object) -> str:
        """Run one of our tools, and return its receipt."""
        if self.ended.done():
            await anyio.sleep_forever()
        self.tools_running += 1
        try:
            await self.hub.events.caught_up()
            call = self._call(name)
            receipt = await Dispatcher(self.tools).dispatch(name, call, call.role, arguments)
        finally:
            self.tools_running -= 1
        self.inbox.note_tool_result(receipt)
        toolset, result = self.record.agent.tools, json.loads(receipt)
        if toolset and name in toolset.ending and result["ok"]:
            self._has_reported = True
        self._ending_tool = name if result.get(ENDS_TURN) else None
        return receipt

    def _call(self, tool: str) -> Call:
        record = self.record
        return Call(
            self.hub,
            session_id=record.agent.id,
            role=record.role,
            cwd=record.confinement.directory,
            tool=tool,
            work=self.work,
            opened_in=record.confinement.root,
            is_from_client=True,
        )

    async def why_owned(self, paths: list[str]) -> str | None:
        """Return the refusal for an edit, if another session's domain owns one of the files."""
        try:
            return await self.hub.store.read(
                trespass, self.hub.settings, self.record.lineage, paths
            )
        except SwitchboardError as error:
            return f"Not changed: {error.message}"

    def note_words(self, thread: str, text: str) -> None:
        if text.strip():
            self._show(line_of("assistant", text))
            if thread == MAIN:
                self.last_words = text

    def note_call(self, tool: str, arguments: object) -> None:
        if all(each.name != tool for each in self.tools):
            self.work += 1
        self._show(line_of("assistant", f"{tool} {compact_json(arguments)}", tool))

    def note_result(self, thread: str, text: str) -> None:
        self.meter.note_growth(thread, text)
        self._show(line_of("tool", text))

    def note_step(self, calls: list[tuple[str, object, str]]) -> None:
        """Report a step's calls, each with its arguments and result, to whoever looks for loops.

        This also settles whether a receipt ends the turn, which depends on the step's other calls.
        """
        tools = [name for name, _arguments, _result in calls]
        ending_tool, self._ending_tool = self._ending_tool, None
        has_subagents_at_work = any(each != MAIN for each in self.meter.threads_in_flight)
        # Claude Code puts the name of our server before that of the tool.
        if ending_tool and len(tools) == 1 and tools[0].endswith(ending_tool):
            self._has_reported = not has_subagents_at_work
        step = StepEnded(
            session_id=self.record.agent.id,
            digest=digest(calls),
            # A step with no call has only waited for a command, as dsh's `job_output` does.
            tools=tools or ["job_output"],
            seconds=time.monotonic() - self._step_began,
        )
        self.hub.events.publish(step)

    def _show(self, line: Line) -> None:
        self.hub.events.publish(LinesAdded(session_id=self.record.agent.id, lines=[line]))


class Conversation(Protocol):
    """A running client, as its protocol drives it through one turn."""

    async def begin(self, prompt: Parcel) -> None:
        """Start or resume the conversation, and give the client its prompt."""

    async def wait(self) -> None:
        """Return once `Turn.ended` is set, or raise `Exited`."""

    def offer_mail(self) -> None:
        """Note that mail has come, which the client is to read at its next step."""

    async def wind_down(self) -> None:
        """Interrupt whatever the client still does, and count its last requests.

        This returns even if the client never answers.
        """


Connect = Callable[[Turn], AbstractAsyncContextManager[Conversation]]
