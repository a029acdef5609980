"""The board's views of one run: its page, and the review of its branch."""

from collections.abc import Sequence
from functools import partial

from dsh_switchboard.admin.runs import going_on, records, result, result_text, timeline
from dsh_switchboard.admin.runs import review as reviews
from dsh_switchboard.admin.runs.result import Result, TaskResult
from dsh_switchboard.admin.teams import reading
from dsh_switchboard.core.errors import Refusal, refusal_of
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import in_words
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.entrypoints.board.views import controls
from dsh_switchboard.entrypoints.board.views import teams as team_views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import branch_summary, team_state
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.store import Transaction

_TASKS_PER_PAGE = 100
_NEEDS_PER_PAGE = 10
_COMMITS_PER_PAGE = 30
# These limit the characters of one commit's diff, among others and on a page of its own.
_DIFF_AMONG_OTHERS = 40_000
_DIFF_ALONE = 2_000_000
_NEEDS_PERSON = ("asks you", "failed", "cancelled", "stalled", "error")


def _snapshot_of_run(tx: Transaction, name: str) -> Snapshot:
    snapshot = Snapshot(tx, teams.named(tx, name))
    if not (snapshot.run and snapshot.branch):
        raise Refusal("not-found", _("{name} is not the run of a plan.", name=snapshot.team.label))
    return snapshot


def _outline(snapshot: Snapshot, found: Result) -> Context:
    """Return what every page of a run shows: its state, what has landed, and its cost."""
    limit = records.limit_of(snapshot.tx, found.team.id)
    landed = [each for each in found.tasks if each.commit]
    return {
        "team": found.team,
        "run": found,
        "state": reading.state_to_show(snapshot),
        "landed": landed,
        "unchanged": [each for each in found.tasks if each.state.word == "no change"],
        "not_landed": [
            each for each in found.tasks if each.state.word not in ("done", "no change")
        ],
        "changing_tests": [each for each in landed if each.changed_tests],
        "uncounted": sum(not each.findings or each.findings.tests_after is None for each in landed),
        "limit": limit,
        "cap_size": in_words(limit.amount, limit.unit) if limit else None,
        "merge_command": branch_summary.merge_command(found.branch),
    }


def _course(snapshot: Snapshot, found: Result) -> Context:
    """Return what a run's own page adds to that: the time, the queue and the parts of the cost."""
    of_tasks = totals.added(each.row.spent for each in found.tasks)
    queued = (each for each in found.tasks if each.task.stage)
    return {
        "timeline": timeline.read(snapshot),
        "queue": sorted(
            queued, key=lambda each: (each.task.stage != "merging", each.task.changed_at)
        ),
        "cost_of_tasks": of_tasks,
        "other_cost": totals.left_of(found.spent, [of_tasks]),
        "models": [result_text.model_in_words(found, route) for route in found.by_model],
        "guards": result_text.guards(found),
    }


def _needing_person(found: Result) -> Sequence[TaskResult]:
    needing = (each for each in found.tasks if each.state.word in _NEEDS_PERSON)
    return sorted(needing, key=lambda each: _NEEDS_PERSON.index(each.state.word))


def run_or_team(tx: Transaction, query: Query, hub: Hub) -> Context:
    """Show a run's page or, for any other team, the team's."""
    snapshot = Snapshot(tx, teams.named(tx, query["team"]))
    if not (snapshot.run and snapshot.branch):
        return team_views.team(tx, query)
    team, found = snapshot.team, result.of(snapshot)
    needs = query.page_of(_needing_person(found), _NEEDS_PER_PAGE, "needs")
    to_act_on = [each.task for each in needs.items]
    is_live = team.ended_at is None
    can_stand_still = snapshot.is_stopped_run and is_live
    applicable = snapshot.holds.pauses.on_team(team.id, snapshot.project) if is_live else []
    of_team, notice = team_state.of(snapshot)
    return {
        "template": "run",
        **_outline(snapshot, found),
        **_course(snapshot, found),
        **controls.of(snapshot, to_act_on, "answer", "retry", "accept"),
        "page": query.page_of(found.tasks, _TASKS_PER_PAGE),
        "needs": needs,
        "questions": {task.number: snapshot.question_about(task) for task in to_act_on},
        "cap": caps.find(tx, "team", team.id),
        "other_caps": [
            cap
            for cap in caps.everything(tx)
            if is_live and cap.is_reached and cap.id in ("global:*", f"project:{team.project}")
        ],
        "pauses": [snapshot.holds.pauses.by_scope_and_key[it.scope, it.key] for it in applicable],
        "outage": notice if of_team in ("outage", "running") else None,
        "is_stopped": can_stand_still,
        "why_not_go_on": refusal_of(partial(going_on.order_to_go_on, snapshot, hub))
        if can_stand_still
        else None,
    }


def review(tx: Transaction, query: Query) -> Context:
    """Show the diff of each commit on a run's branch or, with `commit`, all of that one's."""
    snapshot = _snapshot_of_run(tx, query["team"])
    found = result.of(snapshot)
    everything = reviews.commits(found)
    alone = [each for each in everything if each.id == query["commit"]]
    page = query.page_of(alone or everything, _COMMITS_PER_PAGE)
    room = _DIFF_ALONE if alone else _DIFF_AMONG_OTHERS
    to_act_on = [each.result.task for each in page.items if each.result]
    return {
        **_outline(snapshot, found),
        **controls.of(snapshot, to_act_on, "reject"),
        "page": page,
        "changes": reviews.changes(tx, found, list(page.items), room),
    }


def whole(tx: Transaction, team_id: str) -> Context:
    """Return a run's page and its review, with every task on the one page."""
    snapshot = _snapshot_of_run(tx, team_id)
    found = result.of(snapshot)
    changes = reviews.changes(tx, found, reviews.commits(found), _DIFF_AMONG_OTHERS)
    return {
        **_outline(snapshot, found),
        **_course(snapshot, found),
        "changes": changes,
        "now": tx.now,
    }
