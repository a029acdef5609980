"""What a run has come to: as the object that `run --json` prints, and in words for the person."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.runs import progress
from dsh_switchboard.admin.runs.progress import Row
from dsh_switchboard.core import agents
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.money import usd
from dsh_switchboard.core.text import one_line, without_escape_codes
from dsh_switchboard.features.teams import branches, runs, start_checks, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import branch_summary, guard_summary
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.tasks import Task, attempts, submissions
from dsh_switchboard.services.landing import contents
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.findings import Findings, Start
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction

_WORDS_CHARACTERS = 600
_HEADLINES = {
    "done": "is done",
    "failed": "has failed",
    "capped": "has reached a cap",
    "stopped": "was stopped",
    "waiting": "waits for you",
    "running": "is running",
}
_WAYS_ON = {
    "failed": "The same command tries the failed tasks again.",
    "capped": "Nothing is lost. The same command goes on, once the cap is larger.",
    "stopped": "Nothing is lost. The same command goes on.",
    "waiting": "Nothing is lost. The same command goes on.",
}


@dataclass(frozen=True)
class TaskResult:
    task: Task
    kind: runs.Kind
    row: Row
    output: str
    commit: str | None
    """The task's commit on the branch, as git has it now."""
    needed_no_change: bool
    agent: agents.Agent
    """The program that last worked on the task or, if none has, that is to."""
    model: str | None
    tried_by: set[str]
    """Each model that has had an attempt at it."""
    findings: Findings | None
    """What the guard has found, if the task is completed and was checked."""
    unallowed_tests: str | None
    """The old tests that the last work on a failed task changes, if it failed for that."""


@dataclass(frozen=True)
class Result:
    team: Team
    state: str
    why: str | None
    branch: Branch
    is_merged: bool
    """Whether the branch is gone, and the person's checkout has all that had landed on it."""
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
    """The plan's tasks, those that a final review has added, and any such review that is open."""


def read(tx: Transaction, team_id: str, *, is_running: bool = False) -> Result:
    team, run, branch = teams.get(tx, team_id), runs.get(tx, team_id), branches.get(tx, team_id)
    landed = submissions.landed(tx, team_id)
    on_branch = branch_summary.contents_of(tx, branch)
    snapshot = Snapshot(tx, team)
    state = _ending_of(snapshot, run)
    is_merged = False
    if on_branch.taken_off:
        # The person may have merged the branch and deleted it, which loses nothing.
        commits = [landed[number] for number in on_branch.taken_off]
        with suppress(Refusal):  # Git may have cleared those commits away.
            is_merged = not (on_branch.present or contents.lacking_in_checkout(branch, commits))
        if is_merged:
            on_branch = contents.Contents(present=landed)
        elif state == "done" and contents.has_branch(branch):
            state = "failed"
    findings = submissions.findings_of_completed(tx, team_id)
    routes_of = defaultdict(list)
    spending = totals.by(tx, ("session", "route"), team=team_id)
    # A client also uses small models for chores, so a session's main model is put last.
    for session, route in sorted(spending, key=lambda key: spending[key].tokens):
        routes_of[session].append(route)
    by_route = totals.by(tx, ("route",), team=team_id)
    planned = runs.tasks(tx, team_id)
    by_number = tasks.numbered(tx, team, (each.number for each in planned))
    results = []
    for each in planned:
        task = by_number[each.number]
        is_completed = task.status == "completed"
        if each.kind == "final-review" and is_completed:
            continue
        commit = on_branch.commit_of(task.number)
        of_attempts = (routes_of[tried.session] for tried in attempts.of_task(tx, task))
        routes = [used[-1] for used in of_attempts if used]
        agent = run.rules.role(each.acting_role).step(each.step).route.agent
        if holder := snapshot.members.get(task.assignee):
            agent = holder.agent
        stage = "unfinished" if task.status in tasks.TAKEN else progress.stage_of_status(task)
        result = TaskResult(
            task=task,
            kind=each.kind,
            row=progress.row_of(tx, task, stage),
            output=tasks.texts(tx, task).output or "",
            commit=commit,
            needed_no_change=is_completed and task.number not in landed,
            agent=agents.of_route(routes[-1]) if routes else agent,
            model=routes[-1] if routes else None,
            tried_by=set(routes),
            findings=findings.get(task.number),
            unallowed_tests=_unallowed_tests(tx, task),
        )
        results.append(result)
    return Result(
        team=team,
        state="running" if is_running else state,
        why=run.problem,
        branch=branch,
        is_merged=is_merged,
        losses=branch_summary.losses(branch, on_branch),
        about_upstream=branch_summary.about_upstream(tx, branch) if on_branch.present else None,
        start=start_checks.of(tx, team_id).found,
        spent=totals.total(tx, team=team_id),
        by_model={
            route: amount for (route,), amount in sorted(by_route.items(), key=_dearest_first)
        },
        pull_request=run.pull_request,
        tasks=results,
    )


def _dearest_first(item: tuple[object, Amount]) -> tuple[int, int]:
    return -item[1]["nanos"], -item[1].tokens


def _unallowed_tests(tx: Transaction, task: Task) -> str | None:
    last = submissions.latest(tx, task) if task.status == "failed" else None
    if last and last.findings and last.findings.needs_verdict:
        return guard_summary.names(last.findings.changed_tests)
    return None


def _ending_of(snapshot: Snapshot, run: runs.Run) -> runs.Ending:
    """Return how a run has ended. One that was killed has recorded nothing, and may be done."""
    if snapshot.team.ended_at and ending.is_done(snapshot):
        return "done"
    return run.ending or "stopped"


def _dollars(spent: Amount) -> float | None:
    return None if spent.nanos is None else usd(spent.nanos)


def _tally_of(result: Result, route: str) -> dict[str, int]:
    """Count the tasks that a model has had an attempt at, and those that it has completed."""
    tried = [each for each in result.tasks if route in each.tried_by]
    landed = sum(each.model == route and each.task.status == "completed" for each in tried)
    return {"tried": len(tried), "landed": landed}


def _model_in_words(result: Result, route: str) -> str:
    spent, tally = result.by_model[route], _tally_of(result, route)
    work = "landed {landed} of the {tried} that it tried".format(**tally)
    amount = f"{cost.in_words(spent)} and {spent.tokens:,} tokens"
    return f"{route}: {work if tally['tried'] else 'reviews and other work'}, for {amount}."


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
                **_tally_of(result, route),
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
                "commit": each.commit,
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


def headline(result: Result) -> str:
    done = sum(each.task.status == "completed" for each in result.tasks)
    return (
        f"{result.team.name} {_HEADLINES[result.state]}: {done} of {len(result.tasks)} tasks, "
        f"for {cost.in_words(result.spent)} and {result.spent.tokens:,} tokens."
    )


def _words(text: str) -> str:
    return one_line(without_escape_codes(text), _WORDS_CHARACTERS)


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([f"{heading}:", *(f"  {line}" for line in lines)])


def changed_tests(result: Result) -> str | None:
    """Return what the report says first: which tasks have changed tests, and who allowed that."""
    lines = [
        f"{each.row.id} {each.task.title}: {changed}"
        for each in result.tasks
        if each.findings and (changed := guard_summary.changed_tests(each.findings))
    ]
    return _section("Changed tests that were there before", lines) if lines else None


def paragraphs(result: Result, *, was_fresh: bool = False) -> list[str]:
    """Return what the report says below its table of tasks. It ends with the way to merge."""
    team_id = result.team.id
    sections: dict[str, list[str]] = defaultdict(list)
    for each in result.tasks:
        name = f"{each.row.id} {each.task.title}"
        if each.needed_no_change:
            sections["Needed no change, so there is no commit"].append(
                f"{name}: {_words(each.output)}"
            )
        elif each.findings:
            sections["Evidence"].append(f"{name}: {guard_summary.evidence(each.findings)}")
        if each.task.status == "failed":
            show = f"switchboard task show {team_id} {each.task.id}"
            sections["Failed"] += [f"{name}: {_words(each.output)}", f"  {show}"]
        if each.unallowed_tests:
            accept = f"switchboard task accept {team_id} {each.task.id}"
            sections["Failed"] += [
                f"  It changes tests, which nobody has allowed: {each.unallowed_tests}",
                f"  To allow that, use `{accept}`, and then run the plan again.",
            ]
        if each.task.status == "cancelled" and not result.team.ended_at:
            retry = f"switchboard task retry {team_id} {each.task.id}"
            way_out = "take it out of the plan" if each.kind == "task" else "go on without it"
            sections[f"Cancelled. Retry it, or {way_out}"] += [name, f"  {retry}"]
    found = [each.findings for each in result.tasks if each.findings]
    if flaky := guard_summary.flaky_tests(result.start, found):
        sections["Flaky tests"].append(guard_summary.names(flaky, most=20))
    if any(each.task.status == "completed" for each in result.tasks):
        sections["Guards"] = guard_summary.guards(result.branch.guard, result.start, found)
    if result.by_model:
        sections["Models"] = [_model_in_words(result, route) for route in result.by_model]
    said = [_section(heading, lines) for heading, lines in sections.items()]
    if merged := result.branch.upstream.merged:
        said.append(
            f"{result.branch.upstream.name} had moved, and is merged in as of {merged[:10]}."
        )
    way_on = _WAYS_ON.get(result.state)
    if way_on and was_fresh:
        way_on = way_on.replace("The same command", "The same command, without --fresh,")
    if result.losses and result.team.ended_at:
        way_on = None
    said += filter(None, (result.about_upstream, result.why, way_on, *result.losses))
    if result.losses:
        said.append("If you have not kept that work in another way, --fresh does the plan anew.")
    if result.is_merged:
        said.append("The branch is merged.")
    elif any(each.commit for each in result.tasks):
        said.append(f"Merge the branch with:\n  {branch_summary.merge_command(result.branch)}")
    elif not result.losses:
        said.append(f"Nothing has landed on {result.branch.name}.")
    return said
