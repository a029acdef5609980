"""A client's session, which starts a turn when mail comes, and reports as dsh's sessions do."""

from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.text import shorten, well_formed
from dsh_switchboard.host.agents import View
from dsh_switchboard.host.holds import Stopped, TurnCapsChanged
from dsh_switchboard.host.logs import LinesAdded
from dsh_switchboard.host.mail import Fates, Letter, MailDropped, MailRead
from dsh_switchboard.host.sessions import (
    RunningChanged,
    SessionInfo,
    SessionLoaded,
    SessionUnloaded,
    TurnEnded,
)
from dsh_switchboard.services.agents.clients.gate import Gate
from dsh_switchboard.services.agents.clients.inbox import Inbox
from dsh_switchboard.services.agents.clients.meter import Meter
from dsh_switchboard.services.agents.clients.records import Record, RecordFile
from dsh_switchboard.services.agents.clients.runner import Runner
from dsh_switchboard.services.agents.clients.turn import HELD, Ending, line_of
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.money import turn_caps

_INTERRUPTED = Ending("aborted")
_LAST_WORDS_CHARACTERS = 65_536


class ClientSession:
    def __init__(
        self,
        hub: Hub,
        file: RecordFile,
        tools: Dispatcher[Call],
        tasks: TaskGroup,
        loaded: dict[str, "ClientSession"],
    ) -> None:
        """`loaded` has the sessions that are loaded, to which this one adds itself while it is."""
        self._hub = hub
        self.file = file
        self._tools = tools
        self._tasks = tasks
        self._loaded = loaded
        self.id = file.record.agent.id
        self._inbox = Inbox(file.folder / "mail.jsonl", self._note_read)
        self._meter = Meter(hub, file.record.lineage, file.record.length)
        self._gate = Gate(hub, self.id, self._meter)
        self._read_in_turn: list[str] = []
        self._runner: Runner | None = None
        """What runs the client in the open turn, or None between turns."""
        self._turn_is_over = anyio.Event()
        self._is_interrupted = False

    @property
    def record(self) -> Record:
        return self.file.record

    @property
    def is_loaded(self) -> bool:
        return self.id in self._loaded

    @property
    def info(self) -> SessionInfo:
        state = {"loaded": self.is_loaded, "running": self._runner is not None}
        return self.record.info.model_copy(update=state)

    @property
    def view(self) -> View:
        """What the agent may see, for a tool that it calls."""
        assert self._runner and self._runner.turn
        root = self.record.agent.confinement and self.record.agent.confinement.root
        return self._runner.turn.sandbox.view.model_copy(update={"root": root})

    @property
    def caps(self) -> list[str]:
        return self._meter.caps

    # Loading, and mail.

    def load(self) -> None:
        if self.is_loaded:
            return
        if not self.record.parent:
            self.file.update(loaded_in=self._hub.process.id)
        self._loaded[self.id] = self
        self._hub.events.publish(SessionLoaded(session=self.info))
        if prompt := self.record.agent.prompt:
            wakes = not self.record.agent.waits
            id_ = MessageId(f"prompt-of-{self.id}")  # It may have read an earlier session's.
            self._inbox.add([Letter(id=id_, text=prompt, mode="steer", wakes=wakes, resumes=True)])

    def unload(self) -> None:
        self.file.update(loaded_in=None)
        if self._loaded.pop(self.id, None):
            self._hub.events.publish(SessionUnloaded(session_id=self.id))

    def deliver(self, earlier: list[str], letters: list[Letter]) -> Fates:
        """Take letters as `host.mail.Mail.deliver` does."""
        ids = [each.id for each in letters]
        fates = self._inbox.fates(earlier)
        if lost := [handle for handle, fate in fates.items() if fate == "missing"]:
            fates |= {each: "stopped" for each in lost if each in self.record.stopped_mail}
            return fates | dict.fromkeys(ids, "missing")  # The lost mail must go first.
        if self.record.parent and any(each.wakes and each.resumes for each in letters):
            self.load()
        if not self.is_loaded or self._is_interrupted:
            return fates | dict.fromkeys(ids, "refused")
        self._inbox.add(letters)
        is_idle = self._runner is None
        if new_work := [each for each in letters if each.gives_work or (is_idle and each.wakes)]:
            self.put_under(turn_caps.union(*(each.caps for each in new_work)) or [])
        if self._runner:
            self._runner.offer_mail()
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
        if is_halted and self._runner:
            await self._runner.halt()

    @property
    def stopped(self) -> Stopped | None:
        """How a hold has stopped the open turn, if one has."""
        gate = self._gate
        if self._runner is None or not (gate.is_halted or gate.holds_any):
            return None
        finishing = "request" if self._meter.threads_in_flight else None
        return Stopped(
            session_id=self.id, finishing=finishing, unpriced=gate.unpriced, caps=self.caps
        )

    async def interrupt(self) -> None:
        """End the turn, with the client and all that it has started. Unread mail is sent again."""
        if self._runner:
            self._is_interrupted = True
            self._runner.end(_INTERRUPTED)
            await self._turn_is_over.wait()

    # Turns.

    def go_on(self) -> None:
        """Start a turn if mail calls for one. Otherwise a subagent is unloaded, as in dsh."""
        if self._runner:
            return
        if self.is_loaded and self._inbox.starts_turn:
            self._turn_is_over, self._read_in_turn = anyio.Event(), []
            self._hub.events.publish(RunningChanged(session_id=self.id, running=True))
            self._tasks.start_soon(self._take_turn, self._new_runner())
        elif self.record.parent:
            self.unload()

    def _new_runner(self) -> Runner:
        self._runner = Runner(
            self._hub, self.file, self._inbox, self._meter, self._gate, self._tools
        )
        return self._runner

    async def _take_turn(self, runner: Runner) -> None:
        try:
            ending = await runner.run(after_hold=False)
            while ending is HELD and not self._is_interrupted:
                runner = self._new_runner()
                ending = await runner.run(after_hold=True)
        finally:
            with anyio.CancelScope(shield=True), suppress(SwitchboardError):
                await self._meter.save()
        self._end_turn(
            _INTERRUPTED if self._is_interrupted else ending,
            runner.turn.last_words if runner.turn else None,
        )
        self.go_on()

    def _end_turn(self, ending: Ending, words: str | None) -> None:
        events = self._hub.events
        if ending.outcome == "error":
            # Mail that a failed turn has left unread must not start the same failure again.
            self.file.update(stopped_mail=self._inbox.drop_waiting())
        elif ending.outcome != "completed":
            self._inbox.drop_waiting()
        ended = TurnEnded(
            session_id=self.id,
            outcome=ending.outcome,
            error=ending.error and well_formed(ending.error),
            error_code=ending.error_code,
            resets_at=ending.resets_at,
            last_words=words and shorten(well_formed(words), _LAST_WORDS_CHARACTERS),
            read=self._read_in_turn,
            work=self.record.work,
        )
        events.publish(ended)
        events.publish(RunningChanged(session_id=self.id, running=False))
        events.publish(MailDropped(session_id=self.id))
        self._runner, self._is_interrupted = None, False
        self._turn_is_over.set()
