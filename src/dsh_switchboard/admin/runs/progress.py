"""How a run stands now, and what has happened since the last look, for the terminal.

A look reads only the tasks that are under way or have changed, so it costs the same in any plan.
"""

import re
from dataclasses import dataclass

from dsh_switchboard.core.text import one_line, without_escape_codes
from dsh_switchboard.features.teams import branches, runs, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON, THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis import (
    guard_summary,
    member_causes,
    task_causes,
    team_state,
)
from dsh_switchboard.features.teams.diagnosis.causes import Cause
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.run_rules.ending import Standstill
from dsh_switchboard.features.teams.tasks import Task, attempts, history
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.services.money.caps import Cap
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction

SETTING_UP = "setting up"
_NEXT_SHOWN = 12
_DETAIL_CHARACTERS = 300
# Test runners draw these between their sections, and they would fill an event's one line.
_RULED_LINE = re.compile(r"([-=_])\1{7,}")

# The other events say nothing that the line before or after them does not.
_WORDS_FOR: dict[history.Event, str] = {
    "created": "added by the review",
    "claimed": "started",
    "submitted": "handed in",
    "checked": "checked",
    "changes-tests": "needs a verdict on changed tests",
    "approved": "approved",
    "accepted": "accepted by you",
    "answered": "has your answer",
    "moved": "moved",
    "completed": "done",
    "failed": "failed",
    "cancelled": "cancelled",
    "retried": "is tried again",
    "check-failed": "turned down",
    "rejected": "turned down",
    "merge-failed": "turned down",
    "gave-up": "given up",
}
_SETBACKS: tuple[history.Event, ...] = ("failed", *history.TURNED_DOWN)
_ENDINGS: tuple[history.Event, ...] = ("completed", "failed", "cancelled")
_STAGE_OF_CAUSE = {
    "in-review": "in review",
    "question": "asks you",
    "budget": "capped",
    "cut-off": "restarting",
    "turn-error": "error",
    "queued": "starting",
    "idle": "working",
}


@dataclass(frozen=True)
class Row:
    """One task, as the terminal shows it."""

    number: int
    id: str
    title: str
    stage: str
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


def row_of(tx: Transaction, task: Task, stage: str) -> Row:
    tries = attempts.of_task(tx, task)
    return Row(
        number=task.number,
        id=runs.task(tx, task.team, task.number).plan_id,
        title=task.title,
        stage=stage,
        attempts=len(tries),
        time_ms=sum((each.ended_at or tx.now) - each.began_at for each in tries),
        spent=totals.total(tx, team=task.team, task=task.id) if tries else Amount(),
    )


def stage_of_status(task: Task) -> str:
    """Return the word for a task's stage, as far as the task's own record tells."""
    words = {"completed": "done", "pending": "waiting", "claimed": "working"}
    return words.get(task.status, task.stage or task.status).replace("-", " ")


def _stage_of(snapshot: Snapshot, task: Task, cause: Cause) -> str:
    agent = snapshot.members.get(task.assignee)
    has_setup = snapshot.branch is not None and snapshot.branch.setup is not None
    if cause.code == "starting" and has_setup and agent and snapshot.copy_of(agent).is_wanted:
        return SETTING_UP
    at_work = snapshot.reviewer_of(task) if task.stage == "in-review" else agent
    if at_work and member_causes.waits_for_limit(snapshot, at_work):
        return "usage limit"
    if agent and snapshot.waits_for_room(agent) and cause.code == "queued":
        return "sent back"
    return _STAGE_OF_CAUSE.get(cause.code, cause.code)


def read(tx: Transaction, team_id: str, last_event: int) -> Progress | None:
    """Return how a run stands, with the events after `last_event`, or None if it is not formed."""
    if not teams.exists(tx, team_id):
        return None
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    team = snapshot.team
    is_started = snapshot.scheduling_process is not None
    under_way = [(task, task_causes.of(snapshot, task)) for task in ending.under_way(snapshot)]
    rows = [row_of(tx, task, _stage_of(snapshot, task, cause)) for task, cause in under_way]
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
    return entry.event in _WORDS_FOR


def _events(snapshot: Snapshot, entries: list[tuple[int, history.Entry]]) -> list[Event]:
    told = [(number, entry) for number, entry in entries if _is_news(snapshot, number, entry)]
    changed = tasks.numbered(snapshot.tx, snapshot.team, (number for number, _entry in told))
    rows = {n: row_of(snapshot.tx, task, stage_of_status(task)) for n, task in changed.items()}
    # The text of a landing is its commit, or else a sentence which says that there is none.
    landings = {number: entry.text or "" for number, entry in entries if entry.event == "landed"}
    events = []
    for number, entry in told:
        text, is_setback = _WORDS_FOR[entry.event], entry.event in _SETBACKS
        detail = _RULED_LINE.sub("", without_escape_codes(entry.text or ""))
        if (is_setback or entry.event in ("changes-tests", "moved")) and detail:
            text += f": {one_line(detail, _DETAIL_CHARACTERS)}"
        elif entry.event == "completed" and number in landings:
            commit = landings[number]
            text = f"landed as {commit[:7]}" if commit.isalnum() else "needed no change"
        events.append(Event(entry.at, rows[number], text, is_setback, entry.event in _ENDINGS))
    return events


def _notes(snapshot: Snapshot, under_way: list[tuple[Task, Cause]]) -> list[str]:
    team, notes = snapshot.team, []
    if snapshot.start.state == "due":
        notes.append("The checks are running on the starting commit.")
    found, branch = snapshot.start.found, snapshot.branch
    if branch and snapshot.is_upstream_due:
        trouble = team.troubles.get(branches.UPSTREAM, "a halt" if snapshot.halt_on() else "")
        if trouble:
            notes.append(f"The merge of {branch.upstream.name} waits: {one_line(trouble, 600)}")
    is_first = not team.counts.get("completed") and team.open_count > 1
    if is_first and found and found.held_back_failing and branch and not branch.guard.allow_failing:
        notes.append(
            "No task can land until these held-back tests pass: "
            f"{guard_summary.names(found.held_back_failing)}. If they are for a later task, stop "
            "the run, and give --allow-failing."
        )
    for task, cause in under_way:
        name = runs.task(snapshot.tx, team.id, task.number).plan_id
        asking = (each for each in snapshot.workers if each.task == task.number and each.question)
        if asker := next(asking, None):
            command = f"switchboard task answer {team.id} {task.id} TEXT"
            question = one_line(asker.question or "", 2000)
            notes.append(f"Task {name} asks: {question}\nAnswer with: {command}")
        elif cause.code == "paused":
            notes.append(f"Task {name} waits: {cause.text}. `switchboard status` has the command.")
        elif cause.stuck or cause.code in ("stopped", "unreachable"):
            notes.append(f"Task {name} waits: {one_line(cause.text, 600)}")
    notes += team_state.usage_limits(snapshot)
    if any(each.failures for each in snapshot.workers) and team_state.of(snapshot)[0] == "outage":
        error = next((each.error for each in snapshot.workers if each.failures and each.error), "")
        notes.append(f"The provider is failing, and is tried again: {one_line(error, 200)}")
    return notes
