"""Carries mail from the store to the sessions that this process holds.

Mail for one session moves in rounds. A round reserves the next messages in the store, hands them to
dsh, and records what dsh says became of them and of earlier ones. A change to the session's mail
schedules a round, and a sweep every few seconds catches whatever was missed.

A message's fate is what dsh says became of it, such as "read" or "missing". Its handle is the id
under which dsh reports that. `host.mail` defines both.

A session can also fetch its mail in a tool's result, through `collect`. That is the only way for a
peer.
"""

import logging
import random
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

import anyio
from anyio.abc import TaskGroup

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import SWITCHBOARD, SessionId, new_id
from dsh_switchboard.host.mail import Fates, Letter, MailDropped, MailRead
from dsh_switchboard.host.sessions import (
    ArchiveChanged,
    HostStarted,
    PersonPrompted,
    RunningChanged,
    SessionLoaded,
    SessionUnloaded,
)
from dsh_switchboard.services.holds import applied
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.hub.supervision import persevere
from dsh_switchboard.services.mail import envelope, loop_breaker, posting, queue, reservations
from dsh_switchboard.services.mail.message import CARRY_ON_WITH_GOAL, Delay, Message
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

logger = logging.getLogger(__name__)

ATTEMPTS = 8
"""How many errors the host may give for a session, with no mail taken, before that mail fails."""
_SWEEP_SECONDS = 5
_SPOT_CHECKS = 10
"""How many sessions a periodic sweep asks about mail that is already in their inbox."""
_COLLECTED_AT_MOST = 250
# A loop or a cap only keeps mail from starting a turn, so a session that fetches its mail gets it.
_COLLECTABLE_DELAYS: tuple[Delay, ...] = ("none", "loop", "cap")
# No retry will mend these errors of the host. Each maps to the reason that the sender is given.
_PERMANENT_ERRORS = {
    "NOT_RESUMABLE": "not-resumable",
    "SESSION_QUERY_CORRUPT_SESSION": "session-corrupt",
    "SESSION_QUERY_SESSION_NOT_FOUND": "session-gone",
}


@dataclass(frozen=True)
class _HandOver:
    """The arguments of one call to the host's `deliver`."""

    parent: SessionId | None
    earlier: list[str]
    """The handles of the messages that the host was given before, and that are still unread."""
    letters: list[Letter]


def _asks_for_capped_work(message: Message) -> bool:
    """Say whether a message tells the recipient to go on with work that a cap has stopped."""
    return message.delay == "cap" and (message.gives_work or message.sender == SWITCHBOARD)


class Delivery:
    """The delivery engine of one process, found with `hub.get(Delivery)`."""

    def __init__(self, hub: Hub) -> None:
        self._events = hub.events
        self._store = hub.store
        self._host = hub.host
        self._process = hub.process
        self._tasks: TaskGroup | None = None
        self._loaded: set[SessionId] = set()
        self._parents: dict[SessionId, SessionId | None] = {}
        # A scheduled session is due another round. One task at a time runs a session's rounds.
        self._scheduled: set[SessionId] = set()
        self._with_task: set[SessionId] = set()
        # These sessions refused mail, and are left until the next sweep. Otherwise putting that
        # mail back in line would schedule another round at once, without end.
        self._refusing: set[SessionId] = set()
        self._host_error_counts: Counter[SessionId] = Counter()
        self._locks: WeakValueDictionary[SessionId, anyio.Lock] = WeakValueDictionary()

    def listen(self) -> None:
        """Register the event handlers. Call this after `host_sync`'s, which update the roster."""
        events = self._events
        events.on(HostStarted, self._on_started)
        events.on(SessionLoaded, self._on_loaded)
        events.on(SessionUnloaded, self._on_unloaded)
        events.on(RunningChanged, self._on_running)
        events.on(ArchiveChanged, lambda _: self.sweep())
        events.on(MailRead, self._on_read)
        events.on(MailDropped, self._on_dropped)
        events.on(
            PersonPrompted, lambda event: self._store.write(loop_breaker.reset, event.session_id)
        )

    async def _on_started(self, event: HostStarted) -> None:
        held = await self._store.read(roster.held_by, self._process.id)
        self._loaded = {session.id for session in held}
        await self.sweep()

    async def _on_loaded(self, event: SessionLoaded) -> None:
        self._loaded.add(event.session.id)
        await self.sweep(spot_checks=0, also=event.session.id)

    async def _on_unloaded(self, event: SessionUnloaded) -> None:
        self._loaded.discard(event.session_id)
        # The session may have dropped its unread mail. Also, dsh loads only so many subagents at
        # once, so one that was refused its mail may now have room.
        await self.sweep(spot_checks=0)

    async def _on_running(self, event: RunningChanged) -> None:
        """Schedule a round for a subagent that starts a turn.

        Mail that starts no turn is kept from an idle subagent, and can be handed over now.
        """
        if event.running and self._parents.get(event.session_id):
            self._schedule(event.session_id)

    async def _on_read(self, event: MailRead) -> None:
        fates: Fates = dict.fromkeys(event.handles, "read")
        await self._store.write(reservations.settle, self._process.id, event.session_id, fates)

    async def _on_dropped(self, event: MailDropped) -> None:
        self._schedule(event.session_id)

    async def run(self) -> None:
        """Deliver mail as it is posted, and sweep regularly, until cancelled."""
        with self._store.feed.subscribe("mail:") as mail:
            async with anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(persevere, self._keep_sweeping)
                try:
                    while True:
                        for topic in await mail.wait():
                            await self._on_mail_changed(SessionId(topic.removeprefix("mail:")))
                finally:
                    self._tasks = None

    async def _keep_sweeping(self) -> None:
        """Sweep every few seconds, and in full whenever a hold may have ended."""
        with self._store.feed.subscribe(applied.TOPIC) as holds_changed:
            await self.sweep(spot_checks=_SPOT_CHECKS)
            while True:
                changed = await holds_changed.wait(_SWEEP_SECONDS)
                await self.sweep(spot_checks=None if changed else _SPOT_CHECKS)

    async def _on_mail_changed(self, session_id: SessionId) -> None:
        """Schedule a round for the session if it, or its parent, is loaded here."""
        if session_id not in self._parents:
            session = await self._store.read(roster.find, session_id)
            if session:
                self._parents[session_id] = session.parent
        is_served_here = session_id in self._loaded or self._parents.get(session_id) in self._loaded
        if is_served_here and session_id not in self._refusing:
            self._schedule(session_id)

    async def sweep(self, spot_checks: int | None = None, also: SessionId | None = None) -> None:
        """Schedule a round for each session that may need one, even if it has refused mail.

        Some loaded sessions have all their unread mail in their inbox already. The host announces
        what becomes of that, so asking is only a safeguard, and `spot_checks` limits it to that
        many sessions, picked at random. The session `also` is exempt from this limit.
        """
        loaded = list(self._loaded)

        def due(tx: Transaction) -> list[Session]:
            recipients = queue.recipients_to_visit(tx, loaded)
            all_in_inbox = [
                id_
                for id_, has_undelivered in recipients.items()
                if not has_undelivered and id_ in self._loaded and id_ != also
            ]
            random.shuffle(all_in_inbox)
            skipped = set() if spot_checks is None else set(all_in_inbox[spot_checks:])
            waiting = roster.by_ids(tx, recipients.keys() - skipped).values()
            return [
                session
                for session in waiting
                if self._can_deliver_to(session)
                or (self._has_log_of(session) and queue.handed_over(tx, session.id))
            ]

        for session in await self._store.read(due):
            self._parents[session.id] = session.parent
            self._schedule(session.id)

    def _can_deliver_to(self, session: Session) -> bool:
        """Say whether the session is loaded here, or is an unloaded subagent of one that is."""
        return session.id in self._loaded or (not session.live and session.parent in self._loaded)

    def _has_log_of(self, session: Session) -> bool:
        """Say whether the session is offline and stored in this dsh's home.

        Its log then shows what became of the mail that it was given.
        """
        return not session.live and session.is_at_home_in(self._process)

    def _schedule(self, session_id: SessionId) -> None:
        """Ask for a round for the session, and start a task for it unless one is running."""
        self._scheduled.add(session_id)
        if self._tasks and session_id not in self._with_task:
            self._with_task.add(session_id)
            self._tasks.start_soon(self._deliver_while_scheduled, session_id)

    async def _deliver_while_scheduled(self, session_id: SessionId) -> None:
        try:
            while session_id in self._scheduled:
                self._scheduled.discard(session_id)
                await persevere(partial(self.deliver, session_id))
        finally:
            self._with_task.discard(session_id)

    def _lock(self, session_id: SessionId) -> anyio.Lock:
        """Return the lock that keeps a round and `collect` from moving a session's mail at once."""
        return self._locks.setdefault(session_id, anyio.Lock(fast_acquire=True))

    async def deliver(self, session_id: SessionId) -> None:
        """Run one round: learn what became of the session's mail, and hand over the next."""
        async with self._lock(session_id):
            hand_over = await self._store.write(self._reserve, session_id)
            fates = await self._hand_over(session_id, hand_over)
            if "refused" in fates.values():
                self._refusing.add(session_id)
                self._scheduled.discard(session_id)
            else:
                self._refusing.discard(session_id)
            if "read" in fates.values():
                # Whoever sees the mail read must also see that its reader is running.
                await self._events.caught_up()
            if fates:
                await self._store.write(reservations.settle, self._process.id, session_id, fates)

    async def _hand_over(self, session_id: SessionId, hand_over: _HandOver) -> Fates:
        """Call the host and return each message's fate. Raise an error that is worth a retry."""
        if not (hand_over.earlier or hand_over.letters):
            return {}
        try:
            fates = await self._host.mail.deliver(
                session_id, hand_over.parent, hand_over.earlier, hand_over.letters
            )
        except SwitchboardError as error:
            if error.reason in _PERMANENT_ERRORS:
                await self._store.write(
                    posting.fail_unread, session_id, _PERMANENT_ERRORS[error.reason]
                )
                return {}
            self._host_error_counts[session_id] += 1
            if self._host_error_counts[session_id] < ATTEMPTS:
                raise
            await self._give_up(session_id, hand_over, error)
            return {}
        # Only mail that is taken resets the count. Each failed hand-over is followed by a round
        # that just asks what became of the mail, and that round's success proves nothing.
        if any(fates.get(letter.id) in ("waiting", "read") for letter in hand_over.letters):
            del self._host_error_counts[session_id]
        return fates

    async def _give_up(
        self, session_id: SessionId, hand_over: _HandOver, error: SwitchboardError
    ) -> None:
        """Fail the mail that keeps causing host errors, except any that the host did take."""
        handles = [*hand_over.earlier, *(letter.id for letter in hand_over.letters)]
        fates: Fates = {}
        with suppress(SwitchboardError):
            # With no letters, the call only asks what became of the mail.
            fates = await self._host.mail.deliver(session_id, hand_over.parent, handles, [])
        taken: Fates = {key: fate for key, fate in fates.items() if fate in ("waiting", "read")}

        def fail(tx: Transaction) -> None:
            reservations.settle(tx, self._process.id, session_id, taken)
            with_host = queue.handed_over(tx, session_id)
            lost = [
                each
                for each in with_host
                if each.status == "delivering" and each.handle not in taken
            ]
            posting.fail(tx, lost, "host-error")

        logger.error("session=%s mail failed after %d host errors: %s", session_id, ATTEMPTS, error)
        await self._store.write(fail)
        del self._host_error_counts[session_id]

    def _reserve(self, tx: Transaction, session_id: SessionId) -> _HandOver:
        """Mark the session's next messages as `delivering`, and build the call to the host."""
        session = roster.find(tx, session_id)
        if session is None or not (self._can_deliver_to(session) or self._has_log_of(session)):
            return _HandOver(parent=None, earlier=[], letters=[])
        with_host = queue.handed_over(tx, session_id)
        taken = (
            reservations.reserve(tx, session, with_host) if self._can_deliver_to(session) else []
        )
        # Reserving has announced a change to this session's mail, which would schedule another
        # round for nothing. So that announcement is taken back.
        tx.topics.discard(f"mail:{session_id}")
        letters = [
            Letter(
                id=message.id,
                text=envelope.wrap(message, tx.now),
                mode=message.mode,
                wakes=message.wakes,
                resumes=message.resumes,
                resumes_goal=message.tag == CARRY_ON_WITH_GOAL,
                caps=turn_caps.new_to(tx, session_id, message.caps),
                gives_work=message.gives_work,
            )
            for message in taken
        ]
        earlier = list({message.handle for message in with_host})
        return _HandOver(parent=session.parent, earlier=earlier, letters=letters)

    async def collect(
        self,
        session_id: SessionId,
        choose: Callable[[list[Message], int], list[Message]],
        seconds: float,
    ) -> str:
        """Take a session's mail for a tool's result, waiting up to `seconds` for some to come.

        `choose(messages, now)` picks the messages that fit in the result. This returns a batch id,
        which the result must contain: the messages count as read once that id is in the session's
        log. A peer has no log that we can see, so its messages count as read at once.
        """
        batch = new_id("b")

        def take(tx: Transaction, fates: Fates) -> list[Message]:
            reservations.settle(tx, self._process.id, session_id, fates)
            session = roster.get(tx, session_id)
            ready = reservations.deliverable(tx, session, _COLLECTED_AT_MOST, _COLLECTABLE_DELAYS)
            # Other capped mail can be fetched, but not mail that asks for work which a cap stopped.
            taken = choose([each for each in ready if not _asks_for_capped_work(each)], tx.now)
            status = "read" if session.role == "peer" else "delivering"
            queue.change(tx, taken, status=status, batch=batch, delay="none")
            return taken

        deadline = anyio.current_time() + seconds
        with self._store.feed.subscribe(f"mail:{session_id}") as mail:
            while True:
                async with self._lock(session_id):
                    fates = await self._recall(session_id, batch)
                    if taken := await self._store.write(take, fates):
                        await self._apply_caps_of_work(session_id, taken)
                        return batch
                if not await mail.wait(deadline - anyio.current_time()):
                    return batch

    async def _apply_caps_of_work(self, session_id: SessionId, taken: list[Message]) -> None:
        """Put the current turn under the caps of any team's work that it has just collected."""
        work = [each.caps for each in taken if each.gives_work]
        if not work:
            return
        caps = await self._store.read(turn_caps.new_to, session_id, turn_caps.union(*work))
        if self._process.home is None:  # The session is a peer, so there is no dsh to tell.
            await self._store.write(turn_caps.put, session_id, caps)
        else:
            await self._host.holds.put_turn_under(session_id, caps)

    async def _recall(self, session_id: SessionId, batch: str) -> Fates:
        """Take the session's unread mail back from its inbox in dsh, and return each fate."""
        if self._process.home is None:  # The session is a peer, which has no inbox in dsh.
            return {}
        with_host = await self._store.read(queue.handed_over, session_id)
        return await self._host.mail.recall(
            session_id, list({each.handle for each in with_host}), batch
        )
