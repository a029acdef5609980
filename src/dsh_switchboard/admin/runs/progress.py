"""How a run stands now, and what has happened since the last look, for the terminal.

A look reads only the tasks that are under way or have changed, so it costs the same in any plan.
"""

from dataclasses import dataclass

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, without_escape_codes
from dsh_switchboard.features.teams import branches, runs, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON, THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis import (
    failures,
    guard_summary,
    task_causes,
    task_states,
    team_state,
)
from dsh_switchboard.features.teams.diagnosis.causes import Cause
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.run_rules.ending import Standstill
from dsh_switchboard.features.teams.tasks import Task, attempts, history
from dsh_switchboard.features.teams.tasks.attempts import Attempt
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.services.money.caps import Cap
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction

_NEXT_SHOWN = 12
_DETAIL_CHARACTERS = 300
_SETBACKS: tuple[history.Event, ...] = ("failed", *history.TURNED_DOWN)
_ENDINGS: tuple[history.Event, ...] = ("completed", "failed", "cancelled")


@dataclass(frozen=True)
class Row:
    """One task, as the terminal shows it."""

    number: int
    id: str
    title: str
    stage: task_states.Word
    attempts: int
    time_ms: int
    spent: Amount


@dataclass(frozen=True)
class Event:
    at: int
    row: Row
    text: str
    is_setback: bool
    ends_task: bool


@dataclass(frozen=True)
class Progress:
    is_started: bool
    """Whether the run's dsh has taken it up."""
    rows: list[Row]
    """The tasks that are under way, and then the next few."""
    events: list[Event]
    last_event: int
    notes: list[str]
    """What holds the run or a task up, each with what the person can do about it."""
    done: int
    total: int
    cap: Cap | None
    standstill: Standstill | None
    has_failing_job: bool


def _words_for() -> dict[history.Event, str]:
    """Return the words for each event that is shown. The others say nothing new."""
    return {
        "created": _("added by the review"),
        "claimed": _("started"),
        "submitted": _("handed in"),
        "checked": _("checked"),
        "changes-tests": _("needs a verdict on changed tests"),
        "approved": _("approved"),
        "accepted": _("accepted by you"),
        "answered": _("has your answer"),
        "moved": _("moved"),
        "completed": _("done"),
        "failed": _("failed"),
        "cancelled": _("cancelled"),
        "retried": _("is tried again"),
        **dict.fromkeys(("check-failed", "rejected", "merge-failed"), _("turned down")),
        "gave-up": _("given up"),
    }


def time_taken(run: runs.Run, tries: list[Attempt], now: int) -> int:
    return sum(run.time_between(each.began_at, each.ended_at or now) for each in tries)


def _row_of(snapshot: Snapshot, task: Task, stage: task_states.Word) -> Row:
    assert snapshot.run
    tx = snapshot.tx
    tries = attempts.of_task(tx, task)
    return Row(
        number=task.number,
        id=runs.task(tx, task.team, task.number).plan_id,
        title=task.title,
        stage=stage,
        attempts=len(tries),
        time_ms=time_taken(snapshot.run, tries, tx.now),
        spent=totals.total(tx, team=task.team, task=task.id) if tries else Amount(),
    )


def read(tx: Transaction, team_id: str, last_event: int) -> Progress | None:
    """Return how a run stands, with the events after `last_event`, or None if it is not formed."""
    if not teams.exists(tx, team_id):
        return None
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    team = snapshot.team
    is_started = snapshot.scheduling_process is not None
    under_way = [(task, task_causes.of(snapshot, task)) for task in ending.under_way(snapshot)]
    rows = [
        _row_of(snapshot, task, task_states.of_open(snapshot, task, cause))
        for task, cause in under_way
    ]
    shown = {row.number for row in rows}
    for task in tasks.in_status(tx, team, ["pending"], _NEXT_SHOWN):
        if task.number not in shown:
            plan_id = runs.task(tx, team_id, task.number).plan_id
            rows.append(Row(task.number, plan_id, task.title, "waiting", 0, 0, Amount()))
    entries, last_event = history.after(tx, team_id, last_event)
    done, total = runs.tally(tx, team)
    return Progress(
        is_started=is_started,
        rows=rows,
        events=_events(snapshot, entries),
        last_event=last_event,
        notes=_notes(snapshot, under_way) if is_started else [],
        done=done,
        total=total,
        cap=caps.find(tx, "team", team_id),
        standstill=ending.standstill(snapshot) if is_started else None,
        has_failing_job=bool(team.troubles),
    )


def _is_news(snapshot: Snapshot, number: int, entry: history.Entry) -> bool:
    if entry.event == "submitted":  # The work of a task that fails is handed in only to be kept.
        return runs.task(snapshot.tx, snapshot.team.id, number).report != "failed"
    if entry.event == "created":
        return entry.actor not in (THE_PERSON.name, THE_SCHEDULER.name)
    return entry.event in _words_for()


def _events(snapshot: Snapshot, entries: list[tuple[int, history.Entry]]) -> list[Event]:
    told = [(number, entry) for number, entry in entries if _is_news(snapshot, number, entry)]
    changed = tasks.numbered(snapshot.tx, snapshot.team, (number for number, _entry in told))
    states = task_states.of_each(snapshot, list(changed.values())) if changed else []
    rows = {each.task.number: _row_of(snapshot, each.task, each.word) for each in states}
    # The text of a landing is its commit, or else a sentence which says that there is none.
    landings = {number: entry.text or "" for number, entry in entries if entry.event == "landed"}
    events = []
    for number, entry in told:
        text, is_setback = _words_for()[entry.event], entry.event in _SETBACKS
        detail = failures.RULED_LINE.sub("", without_escape_codes(entry.text or ""))
        if (is_setback or entry.event in ("changes-tests", "moved")) and detail:
            text += f": {one_line(detail, _DETAIL_CHARACTERS)}"
        elif entry.event == "completed" and number in landings:
            commit = landings[number]
            text = (
                _("landed as {commit}", commit=commit[:7])
                if commit.isalnum()
                else _("needed no change")
            )
        events.append(Event(entry.at, rows[number], text, is_setback, entry.event in _ENDINGS))
    return events


def _notes(snapshot: Snapshot, under_way: list[tuple[Task, Cause]]) -> list[str]:
    team, notes = snapshot.team, []
    if snapshot.start.state == "due" and not team.counts.get("completed"):
        notes.append(_("The checks are running on the starting commit."))
    found, branch = snapshot.start.found, snapshot.branch
    if branch and snapshot.is_upstream_due:
        trouble = team.troubles.get(branches.UPSTREAM, _("a halt") if snapshot.halt_on() else "")
        if trouble:
            notes.append(
                _(
                    "The merge of {name} waits: {why}",
                    name=branch.upstream.name,
                    why=one_line(trouble, 600),
                )
            )
    is_first = not team.counts.get("completed") and team.open_count > 1
    if is_first and found and found.held_back_failing and branch and not branch.guard.allow_failing:
        notes.append(
            _(
                "No task can land until these held-back tests pass: {tests}. If they are for a "
                "later task, stop the run, and give --allow-failing.",
                tests=guard_summary.names(found.held_back_failing),
            )
        )
    for task, cause in under_way:
        name = runs.task(snapshot.tx, team.id, task.number).plan_id
        if question := snapshot.question_about(task):
            command = f"switchboard task answer {team.id} {task.id} TEXT"
            asks = _("Task {name} asks: {question}", name=name, question=one_line(question, 2000))
            notes.append(with_advice(asks, _("Answer with: {command}", command=command), "\n"))
        elif cause.code == "paused":
            waits = _("Task {name} waits: {why}", name=name, why=cause.text)
            notes.append(with_advice(f"{waits}.", _("`switchboard status` has the command.")))
        elif cause.stuck or cause.code in ("stopped", "unreachable"):
            notes.append(_("Task {name} waits: {why}", name=name, why=one_line(cause.text, 600)))
    notes += team_state.usage_limits(snapshot)
    if any(each.failures for each in snapshot.workers) and team_state.of(snapshot)[0] == "outage":
        error = next((each.error for each in snapshot.workers if each.failures and each.error), "")
        notes.append(
            _("The provider is failing, and is tried again: {error}", error=one_line(error, 200))
        )
    return notes
