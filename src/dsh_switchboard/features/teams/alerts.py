"""The notifications that the person gets about teams: that one has finished, or needs them."""

from collections.abc import Iterator

from sqlalchemy import func, select

from dsh_switchboard.core.clock import HOUR_MS, MINUTE_MS
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import digest, one_line
from dsh_switchboard.features.teams import branches, runs, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import (
    member_causes,
    task_causes,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import (
    Task,
    history,
)
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.notifications.alerts import Alert
from dsh_switchboard.services.notifications.sending import Event
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_history

_GRACE_MS = 5 * MINUTE_MS
"""How long the person is not told of a problem, since it may pass or the captain may solve it."""
_FAILED_TASKS_AT_MOST = 20
_ENDINGS: tuple[history.Event, ...] = ("completed", "failed", "cancelled", "landed")
# The person has caused these stalls, or hears of them by another alert.
_KNOWN_TO_PERSON = ("paused", "approval", "question", "budget", "outage", "no-captain")


def of_teams(tx: Transaction) -> Iterator[Alert]:
    """Yield every alert that is true of a team now."""
    # A captain may delete a finished team at once, so one that has just ended counts too.
    for team in teams.recent(tx, tx.now - HOUR_MS):
        run = None if team.captain else runs.of(tx, team.id)
        if run:
            yield from _of_run(Snapshot(tx, team), run)
        elif team.is_finished:
            yield from _finished(tx, team)
        elif not (team.ended_at or team.imported):
            yield from _needs_person(Snapshot(tx, team))


def _of_run(snapshot: Snapshot, run: runs.Run) -> Iterator[Alert]:
    """Yield the alerts of a run: that an agent has a question, and how the run has ended."""
    tx, team = snapshot.tx, snapshot.team
    about = {"team": one_line(team.label, 90), "id": team.id}
    for member in snapshot.workers:
        if member.question is not None and member.serving:
            # As with an approval, the agent's own words are not sent to another service.
            task_id = f"t{member.task}"
            text = _(
                "{task} of {team} has a question: switchboard task show {id} {task}",
                task=task_id,
                **about,
            )
            yield Alert(Event("question", f"{team.id}/{task_id}", text), digest(member.question))
    if run.ending is None and snapshot.scheduling_process:
        yield from _needs_person(snapshot)
    # The person has stopped the run themselves, or hears of its cap by another alert.
    elif run.ending not in (None, "stopped", "capped") and snapshot.branch:
        done, total = runs.tally(tx, team)
        text = _(
            "The run {team} has ended ({state}), with {done} of {all} tasks completed on {branch}.",
            state=_(run.ending),
            done=done,
            all=total,
            branch=snapshot.branch.name,
            **about,
        )
        yield Alert(Event("team-finished", team.id, text), run.launched_at)


def _finished(tx: Transaction, team: Team) -> Iterator[Alert]:
    finished_at = history.last_change(tx, team.id)
    was_cut_short = finished_at == team.ended_at  # Its open tasks were cancelled as it ended.
    if was_cut_short or finished_at < tx.now - HOUR_MS:
        return
    done = team.counts.get("completed", 0)
    about = {"team": one_line(team.label, 90), "done": done, "all": team.task_count}
    text = _("Team {team} has finished: {done} of {all} tasks completed.", **about)
    if branch := branches.of(tx, team.id):
        text += " " + _("Its branch is {branch}.", branch=branch.name)
    # The person is alerted once for each occasion. A team that finishes again after a retry may
    # have the same counts, so the occasion includes the last history entry that ended a task.
    last_ending = select(func.max(task_history.c.id)).where(
        task_history.c.team == team.id, task_history.c.event.in_(_ENDINGS)
    )
    occasion = (done, team.task_count, tx.execute(last_ending).scalar())
    yield Alert(Event("team-finished", team.id, text), occasion)


def _needs_person(snapshot: Snapshot) -> Iterator[Alert]:
    """Yield an alert for each problem of a live team that the person may have to solve."""
    tx, team = snapshot.tx, snapshot.team
    about = {"team": one_line(team.label, 90), "id": team.id}
    budget = budgets.of(tx, team.id)
    if budget.is_used_up:
        text = _(
            "Team {team} has used up its budget: {command}",
            team=about["team"],
            command=budget.command_to_raise,
        )
        yield Alert(Event("budget", team.id, text), occasion=budget.limit)
    if snapshot.has_lost_captain:
        text = _("Team {team} has no captain: switchboard team show {id}", **about)
        yield Alert(Event("stall", team.id, text), team.captain, _GRACE_MS)
    if team.outage_since:
        text = _("The provider has been failing team {team} for five minutes.", **about)
        yield Alert(Event("outage", team.id, text), team.outage_since, _GRACE_MS)
    # A limit that has just ended counts too, since it would be news again if it went on.
    for agent, limit in team.usage_limits.items():
        if limit.is_recent(tx.now):
            said = member_causes.limit_in_words(agent, limit, tx.now)
            text = _("Team {team}: {text}.", team=about["team"], text=said)
            yield Alert(Event("outage", team.id, text), f"{agent}:{limit.since}")
    stuck: list[tuple[Task, str]] = []
    for task in task_causes.at_the_front(snapshot):
        cause = task_causes.of(snapshot, task)
        if not cause.is_moving and cause.code not in _KNOWN_TO_PERSON:
            stuck.append((task, cause.code))
    failed_tasks = tasks.in_status(tx, team, ["failed"], _FAILED_TASKS_AT_MOST)
    failed = [(task, "failed") for task in failed_tasks]
    for task, code in (*stuck, *failed):
        text = _(
            "{task} of team {team} is stuck ({cause}): switchboard task show {id} {task}",
            task=task.id,
            cause=_(code),
            **about,
        )
        yield Alert(Event("stall", f"{team.id}/{task.id}", text), task.changed_at, _GRACE_MS)
