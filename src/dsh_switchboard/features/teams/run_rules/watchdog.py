"""Stopping a run's agent that loops or gets nowhere, before it spends what the others need.

The host reports each of an agent's steps. The counts are kept in memory for one turn, so a turn
that a restart cuts off begins them again.
"""

from dataclasses import dataclass, field

from anyio.abc import TaskGroup

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import reports
from dsh_switchboard.features.teams.tasks import copies
from dsh_switchboard.host.sessions import StepEnded, TurnEnded
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing.branch_git import copy_of
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.services.workspaces import changes
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.store import Transaction

REPEATS = 8
"""The number of steps in a row that may each repeat an earlier call and get the same result."""
STEPS_WITHOUT_PROGRESS = 100
"""The number of steps for which an agent's files may stay in states that they have had before."""
READERS_STEPS = 300
"""The number of steps that a reviewer or a planner may take, since it changes no files."""
DEAR_STEPS_WITHOUT_PROGRESS = 10
"""The steps with no progress that may cost a third of the cap, while other tasks are open."""
STEPS_FOR_HALF_THE_CAP = 25
"""The number of steps from which an agent may not spend half the cap while other tasks could go on.

With fewer, it is the cap that is too small.
"""
_STEPS_BETWEEN_LOOKS = 5
_WAITING_SECONDS = 20


@dataclass
class _Turn:
    """What has been seen of one agent's turn."""

    steps: int = 0
    seen_steps: set[str] = field(default_factory=set)
    repeats: int = 0
    seen_files: set[str] = field(default_factory=set)
    """The fingerprint of each state in which the agent's files have been found."""
    steps_at_progress: int = 0
    spent_at_progress: int = 0
    is_being_looked_at: bool = False


@dataclass(frozen=True)
class _Standing:
    """An agent's copy and spending. The amounts are in the unit of the run's cap."""

    copy: Copy | None
    spent: int
    shared_limit: int | None
    """The run's cap, if other open tasks need it too."""
    has_rivals: bool
    """Whether any of those could go on if this agent's task failed."""


class Watchdog:
    def __init__(self, hub: Hub, looks: TaskGroup) -> None:
        """Begin to watch. A look at an agent's files takes a while, and so runs in `looks`."""
        self._hub = hub
        self._looks = looks
        self._turns: dict[SessionId, _Turn] = {}
        hub.events.on(StepEnded, self._on_step_ended)
        hub.events.on(TurnEnded, self._on_turn_ended)

    async def _on_turn_ended(self, event: TurnEnded) -> None:
        self._turns.pop(event.session_id, None)

    async def _on_step_ended(self, event: StepEnded) -> None:
        turn = self._turns.setdefault(event.session_id, _Turn())
        turn.steps += 1
        if event.digest not in turn.seen_steps:
            turn.repeats = 0
        elif not _is_waiting(event):
            turn.repeats += 1
        turn.seen_steps.add(event.digest)
        if turn.repeats >= REPEATS:
            why = f"It was in a loop: {REPEATS} steps in a row only repeated what it had done."
            await self._hub.store.write(_stop, event.session_id, why)
        elif turn.steps % _STEPS_BETWEEN_LOOKS == 0 and not turn.is_being_looked_at:
            turn.is_being_looked_at = True
            self._looks.start_soon(self._look, event.session_id, turn)

    async def _look(self, session_id: SessionId, turn: _Turn) -> None:
        store = self._hub.store
        try:
            standing = await store.read(self._standing_of, session_id)
            if standing is None:
                return
            files = await changes.fingerprint(standing.copy) if standing.copy else ""
            if files not in turn.seen_files:
                turn.seen_files.add(files)
                turn.steps_at_progress = turn.steps
                turn.spent_at_progress = standing.spent
            why = _why_to_stop(turn, standing)
            if why and self._turns.get(session_id) is turn:
                await store.write(_stop, session_id, why)
        except SwitchboardError:
            return  # The store is busy or the copy has gone. The next look is a few steps away.
        finally:
            turn.is_being_looked_at = False

    def _standing_of(self, tx: Transaction, session_id: SessionId) -> _Standing | None:
        member = members.of_session(tx, session_id)
        if member is None:
            return None
        snapshot = Snapshot(tx, teams.get(tx, member.team))
        copy = None
        if snapshot.branch and member.duty == "task":
            path = copies.path_of(snapshot.branch, member)
            copy = copy_of(snapshot.branch, self._hub.host.commands, path)
        cap = caps.find(tx, "team", member.team)
        amount = totals.total(tx, team=member.team, task=f"t{member.task}", session=session_id)
        spent = amount["nanos"] if cap and cap.unit == "usd" else amount.tokens
        return _Standing(
            copy,
            spent,
            shared_limit=cap.limit if cap and snapshot.team.open_count > 1 else None,
            has_rivals=len(snapshot.taken) > 1 or bool(tasks.ready(tx, snapshot.team, 1)),
        )


def _is_waiting(step: StepEnded) -> bool:
    """Return whether a step only waited, as for a quiet build. Repeating that is no loop."""
    return set(step.tools) == {"job_output"} or step.seconds >= _WAITING_SECONDS


def _why_to_stop(turn: _Turn, standing: _Standing) -> str | None:
    idle_steps = turn.steps - turn.steps_at_progress
    if idle_steps >= (STEPS_WITHOUT_PROGRESS if standing.copy else READERS_STEPS):
        return f"It made no progress in {idle_steps} steps."
    limit = standing.shared_limit
    if limit is None:
        return None
    advice = "Other tasks need the rest. Split this one, or raise the cap."
    idle_spending = standing.spent - turn.spent_at_progress
    if idle_steps >= DEAR_STEPS_WITHOUT_PROGRESS and idle_spending >= limit / 3:
        return f"It spent a third of the cap on {idle_steps} steps that changed no file. {advice}"
    has_spent_half = turn.steps >= STEPS_FOR_HALF_THE_CAP and standing.spent >= limit / 2
    if has_spent_half and standing.has_rivals:
        return f"It spent half of the cap, in {turn.steps} steps. {advice}"
    return None


def _stop(tx: Transaction, session_id: SessionId, why: str) -> None:
    member = members.of_session(tx, session_id)
    if member is None:
        return
    snapshot = Snapshot(tx, teams.get(tx, member.team))
    if snapshot.owes_work(member):
        reports.give_up(snapshot, member, f"Switchboard stopped its agent. {why}")
