"""Runs a session's client, in its sandbox, until the turn ends or a hold ends the client."""

import asyncio
import logging
import shlex
import uuid
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread

from dsh_switchboard.core.agents import Client
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.host.holds import HoldsChanged
from dsh_switchboard.host.logs import ConversationOpened
from dsh_switchboard.services.agents.clients import (
    claude_code,
    codex,
    instructions,
    process,
    programs,
    sandbox,
)
from dsh_switchboard.services.agents.clients.gate import Gate
from dsh_switchboard.services.agents.clients.inbox import Inbox, Parcel
from dsh_switchboard.services.agents.clients.meter import MAIN, Meter
from dsh_switchboard.services.agents.clients.process import Exited
from dsh_switchboard.services.agents.clients.records import RecordFile
from dsh_switchboard.services.agents.clients.turn import (
    HELD,
    Connect,
    Conversation,
    ConversationLost,
    Ending,
    Turn,
    crashed,
    unusable,
)
from dsh_switchboard.services.hub import Call, Hub

logger = logging.getLogger(__name__)

_CONNECT: dict[Client, Connect] = {"claude-code": claude_code.connect, "codex": codex.connect}
# Codex would otherwise go back to the agent's copy, which is removed when its task ends.
_RESUME: dict[Client, str] = {"claude-code": "claude --resume", "codex": "codex -C . resume"}
_START_SECONDS = 120
_CARRY_ON = (
    "A hold stopped your turn, with your commands and subagents, and has now ended. First check "
    "what your last tool calls did, and then carry on."
)
_LOST = "Your conversation so far is lost. See what is done already. This is what you were told:"


class Runner:
    """One run of the client. A turn has another after each hold that has ended the client."""

    def __init__(
        self,
        hub: Hub,
        file: RecordFile,
        inbox: Inbox,
        meter: Meter,
        gate: Gate,
        tools: Dispatcher[Call],
    ) -> None:
        self._hub = hub
        self._file = file
        self._inbox = inbox
        self._meter = meter
        self._gate = gate
        self._tools = tools
        self._ended = asyncio.Future[Ending]()
        self.turn: Turn | None = None
        """The state of the turn, from when the client is started."""
        self._conversation: Conversation | None = None
        self._is_silent = anyio.Event()
        """Set once a client that was started has no request in flight, and can start none."""

    def end(self, ending: Ending) -> None:
        if not self._ended.done():
            self._ended.set_result(ending)

    async def halt(self) -> None:
        """End the client, if it has been started, and return once it has dropped its requests."""
        if self.turn:
            self.end(HELD)
            await self._is_silent.wait()

    def offer_mail(self) -> None:
        if self._conversation:
            self._conversation.offer_mail()

    async def run(self, *, after_hold: bool) -> Ending:
        """Wait until nothing holds the session, run the client, and return how that has ended."""
        record = self._file.record
        with anyio.CancelScope() as waiting:
            self._ended.add_done_callback(lambda _: waiting.cancel())
            await self._gate.wait(str(record.agent.rights.route))
        try:
            try:
                await self._run_client([_CARRY_ON] if after_hold else [], is_lost=False)
            except ConversationLost:
                recap = self._inbox.recap()
                await self._run_client([_LOST, recap] if recap else [], is_lost=True)
        except SwitchboardError as error:
            is_lasting = error.reason in ("client-unusable", "sandbox-unavailable")
            self.end(
                unusable(error.message) if is_lasting else crashed(record.client, error.message)
            )
        except (Exited, OSError) as error:
            self.end(crashed(record.client, str(error)))
        except Exception as error:
            logger.exception("session=%s client failed", record.agent.id)
            self.end(
                crashed(
                    record.client,
                    f"Switchboard failed with {type(error).__name__}. See switchboard.log.",
                )
            )
        return self._ended.result()

    async def _run_client(self, opening: list[str], *, is_lost: bool) -> None:
        if self._ended.done():
            return
        record, mark = self._file.record, process.new_mark()
        program = programs.find(record.client, Path(record.confinement.directory))
        opened = sandbox.opened(
            self._hub.host,
            record.confinement,
            programs.installation_of(program),
            may_edit=record.may_edit,
            mark=mark,
        )
        async with opened as box:
            told = await to_thread.run_sync(instructions.for_agent, record.client, box)
            if self._gate.is_halted:
                self.end(HELD)
            if self._ended.done():
                return
            self._is_silent = anyio.Event()
            self.turn = turn = Turn(
                hub=self._hub,
                record=record.model_copy(update={"conversation": None}) if is_lost else record,
                program=program,
                folder=self._file.folder,
                mark=mark,
                sandbox=box,
                instructions="\n\n".join(filter(None, [told, record.agent.instructions])),
                tools=[
                    each
                    for each in self._tools.offered_to(record.role)
                    if record.may_call(each.name)
                ],
                inbox=self._inbox,
                meter=self._meter,
                gate=self._gate,
                ended=self._ended,
                note_conversation=self._note_conversation,
                work=record.work,
            )
            try:
                async with _CONNECT[record.client](turn) as self._conversation:
                    await self._converse(self._conversation, turn, opening)
                self._inbox.confirm(with_batches=False)
            finally:
                self._conversation = None
                self._fall_silent()
                self._inbox.take_back()
                self._file.update(length=self._meter.length, work=turn.work)

    async def _converse(self, conversation: Conversation, turn: Turn, opening: list[str]) -> None:
        prompt = self._inbox.take(in_mid_turn=False) or Parcel(str(uuid.uuid4()), "", [])
        prompt.text = "\n\n".join(filter(None, (*opening, prompt.text))) or _CARRY_ON
        self._meter.note_growth(MAIN, prompt.text)
        with anyio.move_on_after(_START_SECONDS) as starting:
            turn.ended.add_done_callback(lambda _: starting.cancel())
            await conversation.begin(prompt)
        if starting.cancelled_caught and not turn.ended.done():
            raise Exited(f"It did not start within {_START_SECONDS} s.")
        await conversation.wait()
        with suppress(Exited, SwitchboardError):
            await conversation.wind_down()
        self._fall_silent()

    def _fall_silent(self) -> None:
        """Estimate the requests that are still open, which the client drops as it is ended."""
        cut_off = self._meter.threads_in_flight
        for thread in cut_off:
            self._meter.cut_off(thread)
        self._is_silent.set()
        if cut_off:
            self._hub.events.publish(HoldsChanged())

    def _note_conversation(self, id_: str) -> None:
        self._file.update(conversation=id_)
        record = self._file.record
        command = f"{_RESUME[record.client]} {shlex.quote(id_)}"
        self._hub.events.publish(ConversationOpened(session_id=record.agent.id, command=command))
