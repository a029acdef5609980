"""A client's session, which starts a turn when mail comes, and reports as dsh's sessions do."""

import asyncio
import logging
import shlex
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from dsh_switchboard.core import clock
from dsh_switchboard.core.agents import TITLES, Client
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.text import shorten, well_formed
from dsh_switchboard.core.tools import Role
from dsh_switchboard.host.agents import View
from dsh_switchboard.host.holds import HoldsChanged, Stopped, TurnCapsChanged
from dsh_switchboard.host.logs import ConversationOpened, LinesAdded
from dsh_switchboard.host.mail import Fates, Letter, MailDropped, MailRead
from dsh_switchboard.host.sessions import (
    RunningChanged,
    SessionInfo,
    SessionLoaded,
    SessionUnloaded,
    TurnEnded,
)
from dsh_switchboard.services.agents.clients import (
    claude_code,
    codex,
    instructions,
    process,
    programs,
    records,
    sandbox,
)
from dsh_switchboard.services.agents.clients.gate import Gate
from dsh_switchboard.services.agents.clients.inbox import Inbox, Parcel
from dsh_switchboard.services.agents.clients.meter import MAIN, Meter
from dsh_switchboard.services.agents.clients.process import Exited
from dsh_switchboard.services.agents.clients.records import Record
from dsh_switchboard.services.agents.clients.turn import (
    HELD,
    Connect,
    Conversation,
    ConversationLost,
    Ending,
    Turn,
    line_of,
    unusable,
)
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.money import turn_caps

logger = logging.getLogger(__name__)

_CONNECT: dict[Client, Connect] = {"claude-code": claude_code.connect, "codex": codex.connect}
_RESUME: dict[Client, str] = {"claude-code": "claude --resume", "codex": "codex resume"}
_FIRST_PROMPT = MessageId("first-prompt")
_INTERRUPTED = Ending("aborted")
_START_SECONDS = 120
_WIND_DOWN_SECONDS = 0.5
_LAST_WORDS_CHARACTERS = 65_536
_CARRY_ON = (
    "A hold stopped your turn, with your commands and subagents, and has now ended. First check "
    "what your last tool calls did, and then carry on."
)
_LOST = "Your conversation so far is lost. See what is done already. This is what you were told:"


def info_of(record: Record, *, loaded: bool = False, running: bool = False) -> SessionInfo:
    return SessionInfo(
        id=record.agent.id,
        created_at=record.created_at,
        cwd=record.confinement.directory,
        directory=record.confinement.directory,
        title=record.agent.label,
        parent=record.parent,
        loaded=loaded,
        running=running,
    )


class ClientSession:
    def __init__(
        self, hub: Hub, record: Record, dispatcher: Dispatcher[Call], tasks: TaskGroup
    ) -> None:
        assert hub.process.home
        self._hub = hub
        self._dsh_home = Path(hub.process.home)
        self._dispatcher = dispatcher
        self._tasks = tasks
        self.record = record
        self.id = record.agent.id
        self.is_loaded = False
        self.folder = records.folder_of(self._dsh_home, self.id)
        self._inbox = Inbox(self.folder / "mail.jsonl", self._note_read)
        self._meter = Meter(hub, [self.id, *filter(None, [record.parent])], record.length)
        self._gate = Gate(hub, self.id, self._meter)
        self._work = clock.now_ms() % 2**30  # The loop breaker must see a change after a restart.
        self._read_in_turn: list[str] = []
        self._turn_is_over: anyio.Event | None = None
        """The event that the open turn sets as it ends, or None between turns."""
        self._is_interrupted = False
        self._ended: asyncio.Future[Ending] | None = None
        """What ends the present stretch of the turn, which is one process of the client's."""
        self._turn: Turn | None = None
        self._conversation: Conversation | None = None
        self._is_silent = anyio.Event()
        """Set while the client makes no request and can start none, as when it is not running."""
        self._is_silent.set()

    @property
    def info(self) -> SessionInfo:
        return info_of(self.record, loaded=self.is_loaded, running=self._turn_is_over is not None)

    @property
    def view(self) -> View:
        """What the agent may see, for a tool that it calls."""
        assert self._turn
        root = self.record.agent.confinement and self.record.agent.confinement.root
        return self._turn.sandbox.view.model_copy(update={"root": root})

    @property
    def caps(self) -> list[str]:
        return self._meter.caps

    def save(self, **changes: object) -> None:
        self.record = self.record.model_copy(update=changes)
        records.save(self._dsh_home, self.record)

    # Loading, and mail.

    def load(self) -> None:
        if self.is_loaded:
            return
        if not self.record.parent:
            self.save(loaded_in=self._hub.process.id)
        self.is_loaded = True
        self._meter.caps = []
        self._hub.events.publish(SessionLoaded(session=self.info))
        if prompt := self.record.agent.prompt:
            wakes = not self.record.agent.waits
            self._inbox.add(
                [Letter(id=_FIRST_PROMPT, text=prompt, mode="steer", wakes=wakes, resumes=True)]
            )

    def unload(self) -> None:
        if self.record.loaded_in:
            self.save(loaded_in=None)
        if self.is_loaded:
            self.is_loaded = False
            self._inbox.drop_waiting()
            self._hub.events.publish(SessionUnloaded(session_id=self.id))

    def deliver(self, earlier: list[str], letters: list[Letter]) -> Fates:
        """Take letters as `host.mail.Mail.deliver` does."""
        ids = [each.id for each in letters]
        fates = self._inbox.fates(earlier)
        if "missing" in fates.values():  # The lost mail must go first.
            return fates | dict.fromkeys(ids, "missing")
        if self.record.parent and any(each.wakes and each.resumes for each in letters):
            self.load()
        if not self.is_loaded or self._is_interrupted:
            return fates | dict.fromkeys(ids, "refused")
        self._inbox.add(letters)
        is_idle = self._turn_is_over is None
        if new_work := [each for each in letters if each.gives_work or (is_idle and each.wakes)]:
            self.put_under(turn_caps.union(*(each.caps for each in new_work)) or [])
        if self._conversation:
            self._conversation.offer_mail()
        self.go_on()
        return self._inbox.fates([*earlier, *ids])

    def recall(self, handles: list[str], batch: str) -> Fates:
        self._inbox.drop_waiting()
        self._inbox.expect_batch(batch)
        return self._inbox.fates(handles)

    def put_under(self, caps: list[str]) -> None:
        if caps != self._meter.caps:
            self._meter.caps = caps
            self._hub.events.publish(TurnCapsChanged(session_id=self.id, caps=caps))

    def _note_read(self, handles: list[str], texts: list[str]) -> None:
        self._read_in_turn += handles
        self._hub.events.publish(MailRead(session_id=self.id, handles=handles))
        if lines := [line_of("mail", each) for each in texts]:
            self._hub.events.publish(LinesAdded(session_id=self.id, lines=lines))

    # Holds and interruptions.

    async def set_halted(self, is_halted: bool) -> None:
        """Apply or lift a halt. When this returns, a halted client can make no more requests."""
        self._gate.is_halted = is_halted
        if is_halted and self._turn:
            self._turn.end(HELD)
            await self._is_silent.wait()

    @property
    def stopped(self) -> Stopped | None:
        """How a hold has stopped the open turn, if one has."""
        gate = self._gate
        if self._turn_is_over is None or not (gate.is_halted or gate.holds_any):
            return None
        finishing = "request" if self._meter.threads_in_flight else None
        return Stopped(
            session_id=self.id, finishing=finishing, unpriced=gate.unpriced, caps=self.caps
        )

    async def interrupt(self) -> None:
        """End the turn, with the client and all that it has started. Unread mail is sent again."""
        if is_over := self._turn_is_over:
            self._is_interrupted = True
            if self._ended and not self._ended.done():
                self._ended.set_result(_INTERRUPTED)
            await is_over.wait()

    # Turns.

    def go_on(self) -> None:
        """Start a turn if mail calls for one. Otherwise a subagent is unloaded, as in dsh."""
        if self._turn_is_over is not None:
            return
        if self.is_loaded and self._inbox.starts_turn:
            self._turn_is_over = anyio.Event()
            self._hub.events.publish(RunningChanged(session_id=self.id, running=True))
            self._tasks.start_soon(self._take_turn, self._turn_is_over)
        elif self.record.parent:
            self.unload()

    async def _take_turn(self, is_over: anyio.Event) -> None:
        events = self._hub.events
        self._read_in_turn, self._turn = [], None
        try:
            ending = await self._stretch(after_hold=False)
            while ending is HELD and not self._is_interrupted:
                ending = await self._stretch(after_hold=True)
        finally:
            with anyio.CancelScope(shield=True), suppress(SwitchboardError):
                await self._meter.save()
        if self._is_interrupted:
            ending = _INTERRUPTED
        if ending.outcome != "completed":
            self._inbox.drop_waiting()
        words = self._turn.last_words if self._turn else None
        events.publish(
            TurnEnded(
                session_id=self.id,
                **vars(replace(ending, error=ending.error and well_formed(ending.error))),
                last_words=words and shorten(well_formed(words), _LAST_WORDS_CHARACTERS),
                read=self._read_in_turn,
                work=self._work,
            )
        )
        events.publish(RunningChanged(session_id=self.id, running=False))
        events.publish(MailDropped(session_id=self.id))
        self._turn_is_over, self._is_interrupted = None, False
        is_over.set()
        self.go_on()

    async def _stretch(self, *, after_hold: bool) -> Ending:
        """Wait until nothing holds the session, and then run the client until it or a hold ends."""
        ended = self._ended = asyncio.Future[Ending]()
        title = TITLES[self.record.client]
        with anyio.CancelScope() as waiting:
            ended.add_done_callback(lambda _: waiting.cancel())
            if not self._is_interrupted:
                await self._gate.wait(str(self.record.agent.rights.route))
        if self._is_interrupted:
            return _INTERRUPTED
        try:
            try:
                return await self._run_client(ended, self.record, [_CARRY_ON] if after_hold else [])
            except ConversationLost:
                recap = self._inbox.recap()
                anew = self.record.model_copy(update={"conversation": None})
                return await self._run_client(ended, anew, [_LOST, recap] if recap else [])
        except SwitchboardError as error:
            is_lasting = error.reason in ("client-unusable", "sandbox-unavailable")
            return unusable(error.message) if is_lasting else _crash(title, error.message)
        except (Exited, OSError) as error:
            # A turn may have ended, or been halted, just before its client exited.
            return ended.result() if ended.done() else _crash(title, str(error))
        except Exception as error:
            logger.exception("session=%s client failed", self.id)
            return _crash(
                title, f"Switchboard failed with {type(error).__name__}. See switchboard.log."
            )

    async def _run_client(
        self, ended: "asyncio.Future[Ending]", record: Record, opening: list[str]
    ) -> Ending:
        mark = process.new_mark()
        program = programs.find(record.client, Path(record.confinement.directory))
        may_edit = record.agent.rights.sandbox != "read-only"
        async with sandbox.opened(
            self._hub.host, record.confinement, may_edit=may_edit, mark=mark
        ) as box:
            told = await to_thread.run_sync(instructions.for_agent, record.client, box)
            if ended.done() or self._gate.is_halted:
                return ended.result() if ended.done() else HELD
            self._turn = turn = Turn(
                record=record,
                program=program,
                folder=self.folder,
                mark=mark,
                sandbox=box,
                instructions=told,
                tools=[
                    each
                    for each in self._dispatcher.offered_to(self._role)
                    if self._may_call(each.name)
                ],
                inbox=self._inbox,
                meter=self._meter,
                gate=self._gate,
                ended=ended,
                publish=self._hub.events.publish,
                dispatch=self._dispatch,
                note_conversation=self._note_conversation,
            )
            self._is_silent = anyio.Event()
            try:
                async with _CONNECT[record.client](turn) as conversation:
                    await self._converse(conversation, turn, opening)
                self._inbox.confirm(with_batches=False)
            finally:
                self._conversation = None
                self._fall_silent()
                self._inbox.take_back()
                self._work += turn.work
                self.save(length=self._meter.length)
        return ended.result()

    async def _converse(self, conversation: Conversation, turn: Turn, opening: list[str]) -> None:
        prompt = self._inbox.take(in_mid_turn=False) or Parcel(str(uuid.uuid4()), "", [])
        prompt.text = "\n\n".join(filter(None, (*opening, prompt.text))) or _CARRY_ON
        self._meter.note_growth(MAIN, prompt.text)
        self._conversation = conversation
        with anyio.move_on_after(_START_SECONDS) as starting:
            turn.ended.add_done_callback(lambda _: starting.cancel())
            await conversation.begin(prompt)
        if starting.cancelled_caught and not turn.ended.done():
            raise Exited(f"It did not start within {_START_SECONDS} s.")
        await conversation.wait()
        with anyio.move_on_after(_WIND_DOWN_SECONDS), suppress(Exited, SwitchboardError):
            await conversation.wind_down()
            self._fall_silent()

    def _fall_silent(self) -> None:
        """Estimate the requests that are still open, now that the client has dropped them."""
        for thread in self._meter.threads_in_flight:
            self._meter.cut_off(thread)
        self._is_silent.set()
        if self.stopped:
            self._hub.events.publish(HoldsChanged())

    def _note_conversation(self, id_: str) -> None:
        if id_ != self.record.conversation:
            self.save(conversation=id_)
        command = f"{_RESUME[self.record.client]} {shlex.quote(id_)}"
        self._hub.events.publish(ConversationOpened(session_id=self.id, command=command))

    # Our tools.

    @property
    def _role(self) -> Role:
        return "subagent" if self.record.parent else "session"

    def _may_call(self, tool: str) -> bool:
        toolset = self.record.agent.tools
        return toolset is None or tool in toolset.allowed

    async def _dispatch(self, name: str, arguments: object) -> str:
        assert self._turn
        await self._hub.events.caught_up()
        call = Call(
            self._hub,
            session_id=self.id,
            role=self._role,
            cwd=self.record.confinement.directory,
            tool=name,
            work=self._work + self._turn.work,
            opened_in=self.record.confinement.root,
            is_from_client=True,
        )
        return await Dispatcher(self._turn.tools).dispatch(name, call, call.role, arguments)


def _crash(title: str, why: str) -> Ending:
    return Ending("error", f"{title} has exited in mid-turn. {why}".strip(), "CLIENT_CRASHED")
