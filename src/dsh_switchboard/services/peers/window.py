"""One window of a client, as its hooks show it. To the rest it then looks like a dsh session."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.host.sessions import RunningChanged, TurnEnded
from dsh_switchboard.services.delivery import loops, queue
from dsh_switchboard.services.pauses import Holds, interruptions
from dsh_switchboard.services.peers import metering, transcripts
from dsh_switchboard.services.peers.peer import Peer, Unread, unread
from dsh_switchboard.services.peers.transcripts import Ending
from dsh_switchboard.services.presence import roster
from dsh_switchboard.services.usage import caps, prices
from dsh_switchboard.store import Transaction

_NOTICE = re.compile(r"Switchboard has \d+ unread messages?\. mailbox_check reads mail\.")
# The first request may be under way before the first hook has reached the server.
_HEAD_START_MS = 10_000
_NONE = Unread(0, 0)


def notice_of(count: int) -> str:
    """Never another agent's words, since a client takes a hook's text and a wake as the user's."""
    return f"Switchboard has {count} unread message{'s' * (count > 1)}. mailbox_check reads mail."


def is_notice(prompt: str) -> bool:
    return _NOTICE.search(prompt[:500]) is not None


@dataclass(frozen=True)
class Held:
    reason: str
    is_about_money: bool
    ends_by_itself: bool
    """False for a missing price, which only a new server reads."""


class Window:
    def __init__(self, peer: Peer) -> None:
        self.peer, self.hub, self.id = peer, peer.hub, peer.id
        self.client: str | None = None
        self.conversation: str | None = None
        self._transcripts: dict[Path, int] = {}
        self.began_at: int | None = None
        """Set during a turn."""
        self.deciding = anyio.Lock()
        """Held while choosing whether mail starts a turn, which only one party may act on."""
        self._work = clock.now_ms() % 2**30  # Unlike the last server's, which the store remembers.
        self._was_refused = False
        self._unpriced: str | None = None
        self._mentioned = self._announced = _NONE
        self._counting = anyio.Lock()

    @property
    def work(self) -> int | None:
        return self._work if self.client else None

    async def hear_from(self, client: str, transcript: str | None) -> None:
        if transcript:
            self._transcripts.setdefault(Path(transcript), clock.now_ms() - _HEAD_START_MS)
        if self.client is None:
            await self.hub.store.write(roster.set_client, self.id, client)
            self.client = client

    def note_work(self) -> None:
        self._work += 1

    def begin_turn(self, *, by_person: bool = False) -> None:
        if by_person:
            self.note_work()
            self.hub.events.queue(lambda: self.hub.store.write(loops.reset, self.id))
        if self.began_at is None:
            self.hub.events.publish(RunningChanged(session_id=self.id, running=True))
        self.began_at, self._was_refused = clock.now_ms(), False

    def end_turn(self, outcome: str, words: str | None = None, error: str | None = None) -> None:
        if self.began_at is None:
            return
        events, self.began_at = self.hub.events, None
        if outcome == "stopped":
            events.queue(lambda: self.hub.store.write(self._stay_stopped))
        outcome = "aborted" if self._was_refused and outcome == "completed" else outcome
        about = {"outcome": outcome, "last_words": words, "error": error, "work": self._work}
        events.publish(TurnEnded.model_validate({"session_id": self.id, **about}))
        events.publish(RunningChanged(session_id=self.id, running=False))

    def _stay_stopped(self, tx: Transaction) -> None:
        queue.hush(tx, self.id)
        interruptions.call_off(tx, self.id)

    def held(self, tx: Transaction) -> Held | None:
        session = roster.get(tx, self.id)
        if hold := Holds(tx).on(session):
            reason = f"Switchboard holds this session, because of {hold.cause}."
            return Held(reason, bool(hold.caps or hold.budget), True)
        in_dollars = (each for each in caps.reaches(tx) if each.cap.unit == "usd")
        if self._unpriced and any(each.covers([self.id], session) for each in in_dollars):
            reason = (
                f"Switchboard holds this session: {self._unpriced} has no price, and is under a "
                f"cap in dollars. Add {prices.how_to_give(self._unpriced)} to "
                f"{self.hub.settings.home / 'config.toml'}, and restart the client."
            )
            return Held(reason, True, False)
        return None

    def refuse(self, held: Held) -> None:
        """Note that a hold has cut this turn short, so that it is told when to carry on."""

        def owe(tx: Transaction) -> None:
            interruptions.record(tx, self.hub.process.id, [], [self.id])
            interruptions.release(tx)

        if held.ends_by_itself and not self._was_refused:
            self.hub.events.queue(lambda: self.hub.store.write(owe))
        self._was_refused = True

    async def mail_to_mention(self, *, again: bool) -> str | None:
        """For a model that is at work."""
        waiting = await self.hub.store.read(unread, self.id)
        is_new, self._mentioned = waiting.newest > self._mentioned.newest, waiting
        return notice_of(waiting.count) if waiting.count and (is_new or again) else None

    async def mail_to_wake_for(self) -> str | None:
        """Once for the same mail, so that a model which ignores it is not woken for ever."""

        def look(tx: Transaction) -> Unread:
            waiting = unread(tx, self.id, waking=True)
            return _NONE if waiting.count and self.held(tx) else waiting

        waiting = await self.hub.store.read(look)
        is_new, self._announced = waiting != self._announced, waiting
        return notice_of(waiting.count) if waiting.count and is_new else None

    def forget_wake(self) -> None:
        self._announced = _NONE

    async def read_transcripts(self) -> None:
        async with self._counting:
            for own, since in list(self._transcripts.items()):
                for path in transcripts.with_subagents(own):
                    for each in await metering.count(self.hub, self.id, path, since):
                        if not isinstance(each, Ending):
                            self._unpriced = each.charge.route if each.nanos is None else None
                        elif self._is_own(path) and each.at > (self.began_at or each.at):
                            self.end_turn(each.outcome, error=each.error)

    def _is_own(self, path: Path) -> bool:
        return self.conversation is not None and self.conversation in path.name

    async def close(self) -> None:
        self.end_turn("aborted")
        with suppress(SwitchboardError):
            await self.read_transcripts()
            await self.hub.events.caught_up()
        with suppress(SwitchboardError):
            await self.peer.lock.release()
