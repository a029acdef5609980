"""What a run has come to, for the terminal and the board, and as `run --json` prints it."""

from dataclasses import dataclass
from typing import Any

from dsh_switchboard.admin.runs import progress
from dsh_switchboard.admin.runs.progress import Row
from dsh_switchboard.core import agents
from dsh_switchboard.core.money import usd
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, tasks
from dsh_switchboard.features.teams.diagnosis import (
    branch_summary,
    failures,
    guard_summary,
    task_states,
)
from dsh_switchboard.features.teams.diagnosis.failures import Failure
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.diagnosis.task_states import TaskState
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.tasks import Task, attempts, submissions
from dsh_switchboard.services.landing import contents
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.findings import Findings, Start
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction

_OUTPUT_CHARACTERS = 2000


@dataclass(frozen=True)
class TaskResult:
    planned: runs.RunTask
    state: TaskState
    row: Row
    output: str
    """The start of what it was handed in with, or else the whole reason for which it failed."""
    commit: str | None
    """The task's commit on the branch, as git has it now or last had it."""
    agent: agents.Agent
    """The program that last worked on the task or, if none has, that is to."""
    model: str | None
    tried_by: set[str]
    """Each model that has had an attempt at it."""
    findings: Findings | None
    """What the guard has found, if the task is completed and was checked."""
    failure: Failure | None

    @property
    def task(self) -> Task:
        return self.state.task

    @property
    def changed_tests(self) -> str | None:
        """The old tests that its commit on the branch changes, and who has allowed that."""
        return guard_summary.changed_tests(self.findings) if self.findings and self.commit else None


@dataclass(frozen=True)
class Result:
    team: Team
    state: ending.State
    why: str | None
    branch: Branch
    is_merged: bool
    """Whether the person's checkout has all that is, or was, on the branch."""
    is_deleted: bool
    """Whether the branch is gone, and nothing shows what has become of its commits."""
    losses: list[str]
    """Sentences about the tasks that have landed and are no longer on the branch."""
    about_upstream: str | None
    """A sentence which says that the branch lacks what its upstream has gained, if it does."""
    start: Start | None
    spent: Amount
    by_model: dict[str, Amount]
    """What each model has cost, the dearest first."""
    pull_request: str | None
    tasks: list[TaskResult]
    """The plan's tasks, those that have been added, and any final review that is open."""


def read(tx: Transaction, team_id: str, *, is_running: bool = False) -> Result:
    return of(Snapshot(tx, teams.get(tx, team_id)), is_running=is_running)


def of(snapshot: Snapshot, *, is_running: bool = False) -> Result:
    tx, team_id = snapshot.tx, snapshot.team.id
    run, branch, on_branch = snapshot.run, snapshot.branch, snapshot.contents
    assert run and branch
    state = "running" if is_running else ending.state_of(snapshot)
    is_outdated = run.ending == "capped" and state != "capped"
    by_route = totals.by(tx, ("route",), team=team_id)
    return Result(
        team=snapshot.team,
        state=state,
        why=None if is_outdated else runs.problem_in_words(tx, run),
        branch=branch,
        is_merged=contents.is_in_checkout(branch, on_branch),
        is_deleted=on_branch.is_deleted,
        losses=branch_summary.losses(branch, on_branch),
        about_upstream=branch_summary.about_upstream(tx, branch) if on_branch.present else None,
        start=snapshot.start.found,
        spent=totals.added(by_route.values()),
        by_model={
            route: amount for (route,), amount in sorted(by_route.items(), key=_dearest_first)
        },
        pull_request=run.pull_request,
        tasks=_task_results(snapshot, run),
    )


def _task_results(snapshot: Snapshot, run: runs.Run) -> list[TaskResult]:
    tx, team = snapshot.tx, snapshot.team
    plan = {each.number: each for each in runs.tasks(tx, team.id)}
    listed = [
        task
        for task in tasks.numbered(tx, team, plan).values()
        if not (plan[task.number].kind == "final-review" and task.status == "completed")
    ]
    findings = submissions.findings_of_completed(tx, team.id)
    texts = tasks.previews(tx, team, list(plan), _OUTPUT_CHARACTERS)
    tries, spent = attempts.of_team(tx, team.id), totals.by(tx, ("task",), team=team.id)
    main_routes, now = _main_routes(tx, team.id), ending.last_sign_of_life(snapshot)

    def result_of(state: TaskState) -> TaskResult:
        task = state.task
        planned, own = plan[task.number], tries[task.number]
        routes = [main_routes[each.session] for each in own if each.session in main_routes]
        agent = run.rules.role(planned.acting_role).step(planned.step).route.agent
        if holder := snapshot.members.get(task.assignee):
            agent = holder.agent
        output = (tasks.texts(tx, task) if task.status == "failed" else texts[task.number]).output
        row = Row(
            number=task.number,
            id=planned.plan_id,
            title=task.title,
            stage=state.word,
            attempts=len(own),
            time_ms=progress.time_taken(run, own, now),
            spent=spent.get((task.id,), Amount()),
        )
        return TaskResult(
            planned=planned,
            state=state,
            row=row,
            output=output or "",
            commit=snapshot.contents.commit_of(task.number),
            agent=agents.of_route(routes[-1]) if routes else agent,
            model=routes[-1] if routes else None,
            tried_by=set(routes),
            findings=findings.get(task.number),
            failure=failures.of(snapshot, task),
        )

    return [result_of(state) for state in task_states.of_each(snapshot, listed)]


def _main_routes(tx: Transaction, team_id: str) -> dict[str | None, str]:
    """Return the model that each session has used most. A client uses others for small chores."""
    spending = totals.by(tx, ("session", "route"), team=team_id)
    return dict(sorted(spending, key=lambda key: spending[key].tokens))


def _dearest_first(item: tuple[object, Amount]) -> tuple[int, int]:
    return -item[1]["nanos"], -item[1].tokens


def _dollars(spent: Amount) -> float | None:
    return None if spent.nanos is None else usd(spent.nanos)


def tally_of(result: Result, route: str) -> dict[str, int]:
    """Count the tasks that a model has had an attempt at, and those that it has completed."""
    tried = [each for each in result.tasks if route in each.tried_by]
    landed = sum(each.model == route and each.task.status == "completed" for each in tried)
    return {"tried": len(tried), "landed": landed}


def as_object(result: Result) -> dict[str, Any]:
    return {
        "id": result.team.id,
        "name": result.team.name,
        "state": result.state,
        "branch": result.branch.name,
        "usd": _dollars(result.spent),
        "tokens": result.spent.tokens,
        "pullRequest": result.pull_request,
        "models": [
            {
                "id": route,
                **tally_of(result, route),
                "usd": _dollars(spent),
                "tokens": spent.tokens,
            }
            for route, spent in result.by_model.items()
        ],
        "tasks": [
            {
                "id": each.row.id,
                "title": each.task.title,
                "status": each.task.status,
                "commit": None if result.is_deleted else each.commit,
                "attempts": each.row.attempts,
                "agent": each.agent,
                "model": each.model,
                "usd": _dollars(each.row.spent),
                "changedTests": guard_summary.tests_to_look_at(each.findings),
                "tests": guard_summary.as_object(each.findings),
                "failure": each.output if each.task.status == "failed" else None,
            }
            for each in result.tasks
        ],
    }


def object_of_nothing(name: str, state: str) -> dict[str, Any]:
    """Return the object for a plan that has no run, as when all its tasks are ticked."""
    nothing: dict[str, Any] = {
        "branch": None,
        "usd": 0.0,
        "tokens": 0,
        "pullRequest": None,
        "models": [],
        "tasks": [],
    }
    return {"id": None, "name": name, "state": state, **nothing}
