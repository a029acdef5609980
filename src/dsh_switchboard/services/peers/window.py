"""One window of a client, as its hooks show it. To the rest it then looks like a dsh session."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import anyio

from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.host.sessions import RunningChanged, TurnEnded
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.mail import capped_mail, carry_on, loop_breaker, queue
from dsh_switchboard.services.money import caps, turn_caps
from dsh_switchboard.services.money.meter import Priced
from dsh_switchboard.services.peers import failures, holding, metering, transcripts
from dsh_switchboard.services.peers.entries import Ending, Entry, Prompt
from dsh_switchboard.services.peers.holding import Held, Standing
from dsh_switchboard.services.peers.peer import Peer, Unread, unread
from dsh_switchboard.services.peers.prompts import notice_of
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_NONE = Unread(0, 0)
# Claude Code writes a prompt to its transcript a moment after the prompt's hook has run.
_PROMPT_WAIT_SECONDS = 1
_PROMPT_POLL_SECONDS = 0.05
# With these waits, a wake that the provider keeps failing is repeated for about nine hours.
_FIRST_REWAKE_MS = 2 * clock.SECOND_MS
_LONGEST_REWAKE_MS = 10 * clock.MINUTE_MS
_REWAKES = 60
# A held model gets one request in which to try a tool, and one in which to end its turn.
_REQUESTS_UNDER_A_HOLD = 2


class Window:
    def __init__(self, peer: Peer) -> None:
        self.peer, self.hub, self.id = peer, peer.hub, peer.id
        self.client: str | None = None
        self.conversation: str | None = None
        self._transcripts: dict[Path, int] = {}
        self._from_hooks: defaultdict[Path, list[Entry]] = defaultdict(list)
        """What hooks have said of each transcript's requests, until the store has it."""
        self._is_author_unknown = False
        """Set from a prompt's hook until the transcript says whether the person typed it."""
        self.began_at: int | None = None
        """Set during a turn."""
        self.deciding = anyio.Lock()
        """Held while choosing whether mail starts a turn, which only one party may act on."""
        self._work = clock.now_ms() % 2**30  # Unlike the last server's, which the store remembers.
        self._was_refused = False
        self._held_requests = 0
        self._unpriced: str | None = None
        self._mentioned = self._announced = _NONE
        self._failed_turns = 0
        """How many turns in a row the provider has failed."""
        self._wake_again_at: int | None = None
        self._counting, self._remembering = anyio.Lock(), anyio.Lock()

    @property
    def work(self) -> int | None:
        return self._work if self.client else None

    @property
    def awaits_another_wake(self) -> bool:
        return self._wake_again_at is not None and self._wake_again_at > clock.now_ms()

    async def hear_from(self, client: str, transcript: str | None) -> None:
        if transcript:
            self._transcripts.setdefault(Path(transcript), clock.now_ms() - metering.HEAD_START_MS)
        if self.client is None:
            await self.hub.store.write(roster.set_client, self.id, client)
            self.client = client

    def note_work(self) -> None:
        self._work += 1

    def note_request(self, transcript: str | None, entries: list[Entry]) -> None:
        """Keep what a hook has said of a request, for the next count."""
        # A thread that Codex does not record still needs a name under which to be counted.
        path = Path(transcript or self.hub.settings.home / "peers" / f"{self.id}.unrecorded")
        self._transcripts.setdefault(path, clock.now_ms() - metering.HEAD_START_MS)
        self._from_hooks[path] += entries

    def note_prompt(self) -> None:
        """Note a prompt whose text could be the person's.

        Claude Code's hook also gets other sessions' messages and its own timers' prompts, with
        nothing to mark them. Its transcript tells them apart.
        """
        if self.client == "claude-code" and self._transcripts:
            self._is_author_unknown = True
        else:
            self._credit_the_person()

    async def settle_prompt(self) -> None:
        """Learn who wrote the last prompt. With no record of it, it is taken as the person's."""
        deadline = anyio.current_time() + _PROMPT_WAIT_SECONDS
        while self._is_author_unknown:
            await self.read_transcripts()
            if self._is_author_unknown and anyio.current_time() > deadline:
                self._is_author_unknown = False
                self._credit_the_person()
            elif self._is_author_unknown:
                await anyio.sleep(_PROMPT_POLL_SECONDS)

    def _credit_the_person(self) -> None:
        self.note_work()
        self.hub.events.queue(lambda: self.hub.store.write(loop_breaker.reset, self.id))

    def begin_turn(self) -> None:
        if self.began_at is None:
            self.hub.events.publish(RunningChanged(session_id=self.id, running=True))
        self.began_at, self._was_refused = clock.now_ms(), False
        self._held_requests = 0

    def end_turn(
        self,
        outcome: str,
        words: str | None = None,
        error: str | None = None,
        error_code: str | None = None,
    ) -> None:
        if self.began_at is None:
            return
        events, self.began_at = self.hub.events, None
        self._plan_another_wake(error_code)
        if outcome == "stopped":
            events.queue(lambda: self.hub.store.write(self._stay_stopped))
        outcome = "aborted" if self._was_refused and outcome == "completed" else outcome
        about = {"outcome": outcome, "last_words": words, "work": self._work}
        failure = {"error": error, "error_code": error_code}
        events.publish(TurnEnded.model_validate({"session_id": self.id, **about, **failure}))
        events.publish(RunningChanged(session_id=self.id, running=False))

    def _plan_another_wake(self, error_code: str | None) -> None:
        """A turn that the provider failed may not have read the mail for which it was woken."""
        self._failed_turns = self._failed_turns + 1 if failures.may_pass(error_code) else 0
        self._wake_again_at = None
        if 0 < self._failed_turns <= _REWAKES:
            wait = min(_FIRST_REWAKE_MS * 2 ** (self._failed_turns - 1), _LONGEST_REWAKE_MS)
            self._wake_again_at = clock.now_ms() + wait

    def _stay_stopped(self, tx: Transaction) -> None:
        queue.hush(tx, self.id)
        carry_on.call_off(tx, self.id)

    async def set_turn_caps(self, *, by_mail: bool) -> None:
        """Put the coming turn under the caps of the mail that starts it, or else under none."""
        store = self.hub.store
        if await store.read(lambda tx: bool(caps.everything(tx) or turn_caps.of(tx, self.id))):
            await self.read_transcripts()  # The last turn's requests count against its own caps.
            await store.write(lambda tx: capped_mail.begin_peer_turn(tx, self.id, by_mail=by_mail))

    def _standing(self, tx: Transaction, *, in_new_turn: bool = False) -> Standing:
        settings, problem = self.hub.settings, self.hub.config.problem
        return holding.standing(
            tx, settings, self.id, self._unpriced, problem, in_new_turn=in_new_turn
        )

    async def held(self) -> Held | None:
        """Ask the store, and keep its answer for a time when it cannot be reached."""
        async with self._remembering:
            now = await self.hub.store.read(self._standing)
            if self.conversation:
                holding.remember(self.hub.settings.home, self.conversation, now)
        return now.held

    def refuse(self) -> None:
        """Note that a hold has cut this turn short, so that it is told when to carry on."""

        def owe(tx: Transaction) -> None:
            interruptions.record(tx, self.hub.process.id, [], [self.id])
            carry_on.release(tx)

        if not self._was_refused:
            self.hub.events.queue(lambda: self.hub.store.write(owe))
        self._was_refused = True

    def may_request(self, held: Held | None) -> bool:
        """Return whether Codex may make its next request, or must wait for a hold to end.

        No hook can end its turn, so a model that keeps trying its tools would spend for ever.
        """
        self._held_requests = self._held_requests + 1 if held else 0
        return self._held_requests <= _REQUESTS_UNDER_A_HOLD

    def cut_short(self) -> None:
        """Note that a hold has refused a tool, which in Claude Code also ends the turn."""
        self.refuse()
        if self.client == "claude-code":
            self.end_turn("aborted")

    async def mail_to_mention(self, *, again: bool) -> str | None:
        """For a model that is at work."""
        waiting = await self.hub.store.read(unread, self.id)
        is_new, self._mentioned = waiting.newest > self._mentioned.newest, waiting
        return notice_of(waiting.count) if waiting.count and (is_new or again) else None

    async def mail_to_wake_for(self) -> str | None:
        """Once for the same mail, so that a model which ignores it is not woken for ever."""

        def look(tx: Transaction) -> Unread:
            waiting = unread(tx, self.id, waking=True)
            is_held = waiting.count and self._standing(tx, in_new_turn=True).held
            return _NONE if is_held else waiting

        store = self.hub.store
        waiting = await store.read(look)
        if waiting.count and any(cap.is_reached for cap in await store.read(caps.everything)):
            await store.write(capped_mail.review_for_peer, self.id)
            waiting = await store.read(look)
        if self._wake_again_at and self._wake_again_at <= clock.now_ms():
            self._wake_again_at, self._announced = None, _NONE
        is_new, self._announced = waiting != self._announced, waiting
        return notice_of(waiting.count) if waiting.count and is_new else None

    def forget_wake(self) -> None:
        self._announced = _NONE

    async def read_transcripts(self) -> None:
        settings, store = self.hub.settings, self.hub.store
        async with self._counting:
            for own, since in list(self._transcripts.items()):
                for path in transcripts.with_subagents(own):
                    heard = list(self._from_hooks[path])
                    found = await metering.count(settings, store, self.id, path, since, heard)
                    del self._from_hooks[path][: len(heard)]
                    for each in found:
                        self._take_in(each, path, since)

    def _take_in(self, entry: Priced | Ending | Prompt, path: Path, since: int) -> None:
        if isinstance(entry, Priced):
            if entry.nanos is None or entry.charge.purpose == "step":
                self._unpriced = entry.charge.route if entry.nanos is None else None
        elif not self._is_own(path) or entry.at < since:
            return
        elif isinstance(entry, Prompt):
            self._is_author_unknown = False
            if entry.is_typed:
                self._credit_the_person()
        elif entry.at > (self.began_at or entry.at):
            self.end_turn(entry.outcome, error=entry.error, error_code=entry.error_code)

    def _is_own(self, path: Path) -> bool:
        return self.conversation is not None and self.conversation in path.name

    async def close(self) -> None:
        self.end_turn("aborted")
        with suppress(SwitchboardError):
            await self.read_transcripts()
            await self.hub.events.caught_up()
        with suppress(SwitchboardError):
            await self.peer.lock.release()
