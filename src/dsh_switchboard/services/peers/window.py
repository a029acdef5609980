"""Follows the turns of one window of Claude Code or Codex, from what its hooks report.

A `Window` publishes the events that dsh publishes for a session, such as `TurnEnded`. So teams,
questions and holds can treat a peer like any other session.
"""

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

_NO_MAIL = Unread(0, 0)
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
    """The state of one window: its turn, its transcripts, and the mail that it was told of."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.hub = peer.hub
        self.id = peer.id
        self.client: str | None = None
        """`claude-code` or `codex`, once one of its hooks has been heard."""
        self.conversation: str | None = None
        """The client's own id for the conversation that the window shows, once it is known."""
        self._transcripts: dict[Path, int] = {}
        """The path of each transcript, with the time from which its requests count."""
        self._from_hooks: defaultdict[Path, list[Entry]] = defaultdict(list)
        """The requests that hooks have reported, by transcript, until they are in the store."""
        self._is_author_unknown = False
        """True from a prompt's hook until the transcript says whether the person typed it."""
        self.began_at: int | None = None
        """When the present turn began, or None between turns."""
        self.deciding = anyio.Lock()
        """The lock for deciding whether mail starts a turn.

        The hook at a turn's end and the background task can both start one, and only one may.
        """
        # The loop breaker remembers the `work` that this peer's last MCP server reported. Starting
        # from the clock makes the new value differ, and the modulus keeps it a 32-bit integer.
        self._work = clock.now_ms() % 2**30
        self._was_refused = False
        """Whether a hold has refused something in this turn."""
        self._held_requests = 0
        """How many requests in a row Codex has asked to make while it was held."""
        self._unpriced: str | None = None
        """The model of a recent request, if that model has no price."""
        self._mentioned = _NO_MAIL
        """The unread mail as it was when a hook last looked during a turn."""
        self._woken_for = _NO_MAIL
        """The unread mail as it was when a wake was last considered."""
        self._failed_turns = 0
        """How many turns in a row the provider has failed."""
        self._wake_again_at: int | None = None
        """When to repeat a wake whose turn the provider failed."""
        self._reading_transcripts = anyio.Lock()
        self._saving_holds = anyio.Lock()

    @property
    def work(self) -> int | None:
        """A counter that rises whenever the peer does more than talk, or the person prompts it.

        The loop breaker compares it between messages. It is None for a client with no hooks, whose
        work cannot be seen.
        """
        return self._work if self.client else None

    @property
    def awaits_another_wake(self) -> bool:
        """Whether a wake is planned for later, because the provider failed the last turn."""
        return self._wake_again_at is not None and self._wake_again_at > clock.now_ms()

    async def hear_from(self, client: str, transcript: str | None) -> None:
        """Note that a hook has run, which shows the kind of client and where its transcript is."""
        if transcript:
            self._transcripts.setdefault(Path(transcript), clock.now_ms() - metering.HEAD_START_MS)
        if self.client is None:
            await self.hub.store.write(roster.set_client, self.id, client)
            self.client = client

    def note_work(self) -> None:
        self._work += 1

    def note_request(self, transcript: str | None, entries: list[Entry]) -> None:
        """Keep what a hook has said of a request, for the next count."""
        # Requests are counted by transcript, so a conversation that has none gets a made-up path.
        path = Path(transcript or self.hub.settings.home / "peers" / f"{self.id}.unrecorded")
        self._transcripts.setdefault(path, clock.now_ms() - metering.HEAD_START_MS)
        self._from_hooks[path] += entries

    def note_prompt(self) -> None:
        """Note a prompt that the person may have typed, which would reset the loop breaker.

        Claude Code's hook also gets other sessions' messages and its own timers' prompts, with
        nothing to mark them. So the decision waits for its transcript, which tells them apart.
        """
        if self.client == "claude-code" and self._transcripts:
            self._is_author_unknown = True
        else:
            self._reset_loop_breaker()

    async def settle_prompt(self) -> None:
        """Wait until the transcript says who wrote the last prompt, or assume the person did."""
        deadline = anyio.current_time() + _PROMPT_WAIT_SECONDS
        while self._is_author_unknown:
            await self.read_transcripts()
            if self._is_author_unknown and anyio.current_time() > deadline:
                self._is_author_unknown = False
                self._reset_loop_breaker()
            elif self._is_author_unknown:
                await anyio.sleep(_PROMPT_POLL_SECONDS)

    def _reset_loop_breaker(self) -> None:
        self.note_work()
        self.hub.events.queue(lambda: self.hub.store.write(loop_breaker.reset, self.id))

    def begin_turn(self) -> None:
        if self.began_at is None:
            self.hub.events.publish(RunningChanged(session_id=self.id, running=True))
        self.began_at = clock.now_ms()
        self._was_refused = False
        self._held_requests = 0

    def end_turn(
        self,
        outcome: str,
        words: str | None = None,
        error: str | None = None,
        error_code: str | None = None,
    ) -> None:
        """Publish the end of the open turn, if there is one. `words` is the model's last text."""
        if self.began_at is None:
            return
        self.began_at = None
        events = self.hub.events
        self._plan_another_wake(error_code)
        if outcome == "stopped":
            events.queue(lambda: self.hub.store.write(self._stay_stopped))
        if self._was_refused and outcome == "completed":
            # The model ended its turn only because a hold refused its tools, so it is not done.
            outcome = "aborted"
        about = {"outcome": outcome, "last_words": words, "work": self._work}
        failure = {"error": error, "error_code": error_code}
        events.publish(TurnEnded.model_validate({"session_id": self.id, **about, **failure}))
        events.publish(RunningChanged(session_id=self.id, running=False))

    def _plan_another_wake(self, error_code: str | None) -> None:
        """Plan to wake the peer again if the provider failed its turn, waiting longer each time.

        Such a turn may not have read the mail for which it was woken.
        """
        self._failed_turns = self._failed_turns + 1 if failures.may_be_temporary(error_code) else 0
        self._wake_again_at = None
        if 0 < self._failed_turns <= _REWAKES:
            wait = min(_FIRST_REWAKE_MS * 2 ** (self._failed_turns - 1), _LONGEST_REWAKE_MS)
            self._wake_again_at = clock.now_ms() + wait

    def _stay_stopped(self, tx: Transaction) -> None:
        """Keep the mail that is already waiting from waking a peer that the person interrupted."""
        queue.keep_from_starting_turn(tx, self.id)
        carry_on.call_off(tx, self.id)

    async def set_turn_caps(self, *, by_mail: bool) -> None:
        """Put the coming turn under the caps of the mail that starts it, or else under none."""
        store = self.hub.store
        if await store.read(lambda tx: bool(caps.everything(tx) or turn_caps.of(tx, self.id))):
            await self.read_transcripts()  # The last turn's requests count against its own caps.
            await store.write(lambda tx: capped_mail.begin_peer_turn(tx, self.id, by_mail=by_mail))

    def _standing(self, tx: Transaction, *, in_new_turn: bool = False) -> Standing:
        settings = self.hub.settings
        problem = self.hub.config.problem
        return holding.standing(
            tx, settings, self.id, self._unpriced, problem, in_new_turn=in_new_turn
        )

    async def held(self) -> Held | None:
        """Return what holds the peer now, and save that for a time when the store is down."""
        async with self._saving_holds:
            now = await self.hub.store.read(self._standing)
            if self.conversation:
                holding.remember(self.hub.settings.home, self.conversation, now)
        return now.held

    def refuse(self) -> None:
        """Record that a hold has refused something, so that the peer is told when to carry on."""

        def record_interruption(tx: Transaction) -> None:
            interruptions.record(tx, self.hub.process.id, stopped=[], cut_off=[self.id])
            carry_on.release(tx)  # The hold may have ended already.

        if not self._was_refused:
            self.hub.events.queue(lambda: self.hub.store.write(record_interruption))
        self._was_refused = True

    def may_request(self, held: Held | None) -> bool:
        """Return whether Codex may make its next request, or must wait for a hold to end.

        No hook can end Codex's turn, so a model that keeps trying its tools would spend for ever.
        """
        self._held_requests = self._held_requests + 1 if held else 0
        return self._held_requests <= _REQUESTS_UNDER_A_HOLD

    def cut_short(self) -> None:
        """Note that a hold has refused a tool, which in Claude Code also ends the turn."""
        self.refuse()
        if self.client == "claude-code":
            self.end_turn("aborted")

    async def mail_to_mention(self, *, again: bool) -> str | None:
        """Return a notice of unread mail for a model that is in a turn, or None.

        Mail that was already mentioned gives a notice only with `again`.
        """
        waiting = await self.hub.store.read(unread, self.id)
        is_new = waiting.newest > self._mentioned.newest
        self._mentioned = waiting
        return notice_of(waiting.count) if waiting.count and (is_new or again) else None

    async def mail_to_wake_for(self) -> str | None:
        """Return the notice with which to start a turn, or None if no mail calls for one.

        The same mail gives a notice only once, so that a model which ignores it is not woken for
        ever.
        """

        def look(tx: Transaction) -> Unread:
            waiting = unread(tx, self.id, waking=True)
            if waiting.count and self._standing(tx, in_new_turn=True).held:
                return _NO_MAIL
            return waiting

        store = self.hub.store
        waiting = await store.read(look)
        if waiting.count and any(cap.is_reached for cap in await store.read(caps.everything)):
            # Mail that carries a reached cap must wait, and is set aside first.
            await store.write(capped_mail.review_for_peer, self.id)
            waiting = await store.read(look)
        if self._wake_again_at and self._wake_again_at <= clock.now_ms():
            self._wake_again_at = None
            self.forget_wake()
        is_new = waiting != self._woken_for
        self._woken_for = waiting
        return notice_of(waiting.count) if waiting.count and is_new else None

    def forget_wake(self) -> None:
        """Let the same mail wake the peer again, since the last wake did not get through."""
        self._woken_for = _NO_MAIL

    async def read_transcripts(self) -> None:
        """Count the new requests of the window and its subagents, and act on what else is new."""
        settings = self.hub.settings
        store = self.hub.store
        async with self._reading_transcripts:
            for main_transcript, since in list(self._transcripts.items()):
                for path in transcripts.with_subagents(main_transcript):
                    heard = list(self._from_hooks[path])
                    found = await metering.count(settings, store, self.id, path, since, heard)
                    # Hooks may have added more during the count, and those are kept.
                    del self._from_hooks[path][: len(heard)]
                    for each in found:
                        self._note_entry(each, path, since)

    def _note_entry(self, entry: Priced | Ending | Prompt, path: Path, since: int) -> None:
        """Update the window's state for one thing that was found in a transcript."""
        if isinstance(entry, Priced):
            if entry.nanos is None:
                self._unpriced = entry.charge.route
            elif entry.charge.purpose == "step":
                self._unpriced = None
            return
        if not self._is_own(path) or entry.at < since:
            return
        if isinstance(entry, Prompt):
            self._is_author_unknown = False
            if entry.is_typed:
                self._reset_loop_breaker()
        elif self.began_at and entry.at > self.began_at:  # An older ending is an earlier turn's.
            self.end_turn(entry.outcome, error=entry.error, error_code=entry.error_code)

    def _is_own(self, path: Path) -> bool:
        """Return whether a transcript is the present conversation's, and not a subagent's."""
        return self.conversation is not None and self.conversation in path.name

    async def close(self) -> None:
        """End any open turn, count the last requests, and free the peer's name."""
        self.end_turn("aborted")
        with suppress(SwitchboardError):
            await self.read_transcripts()
            await self.hub.events.caught_up()
        with suppress(SwitchboardError):
            await self.peer.lock.release()
