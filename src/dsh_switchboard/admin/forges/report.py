"""Reads from the store what a pull request says of a run or a team. `report_text` words it."""

from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.admin import cost
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.features.teams import branches, runs, start_checks, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import branch_summary, guard_summary
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.tasks import Task, submissions
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.findings import Findings
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.plans import issues
from dsh_switchboard.services.workspaces.reading_git import read_only_git
from dsh_switchboard.store import Transaction

_TESTS_NAMED = 50
_STATES = {"completed": "done", "failed": "failed", "cancelled": "cancelled"}


@dataclass(frozen=True, kw_only=True)
class TaskReport:
    id: str
    issue: int | None
    """The number of the issue that the task was made of."""
    title: str
    state: str
    """One of our own words, such as "done"."""
    commit: str | None
    """Its commit, if that is on the branch now."""
    asked: str
    output: str
    changed_tests: str
    evidence: str


@dataclass(frozen=True, kw_only=True)
class Report:
    team: str
    name: str
    is_run: bool
    is_done: bool
    ending: runs.Ending | None
    problem: str
    asked: str
    branch: Branch
    tip: str | None
    """The branch's commit now, or None if the branch is gone."""
    commits: list[str]
    """The commit of each task that has landed, both as it landed and as it is after any rebase."""
    tasks: list[TaskReport]
    checks: list[str]
    guards: list[str]
    spent: str
    pull_request: str | None

    @property
    def has_work(self) -> bool:
        return any(task.commit for task in self.tasks)

    @property
    def closes(self) -> list[int]:
        return [task.issue for task in self.tasks if task.issue and task.commit]


def branch_of(tx: Transaction, team: Team) -> Branch:
    """Return a team's branch, or refuse if it has none that could be pushed from here."""
    branch = branches.of(tx, team.id)
    if branch is None:
        message = _(
            "The team {label} is not isolated, so it has no branch to push.", label=team.label
        )
        raise Refusal("invalid-argument", message)
    if branch.machine != tx.machine:
        message = _(
            "The branch of {label} is on {machine}. Give the command there.",
            label=team.label,
            machine=branch.machine,
        )
        raise Refusal("invalid-argument", message)
    return branch


def read(tx: Transaction, team_id: str) -> Report:
    team = teams.get(tx, team_id)
    branch = branch_of(tx, team)
    with speaking("en"):  # The report is published, whatever the person's language is.
        return _report(tx, team, branch)


def _report(tx: Transaction, team: Team, branch: Branch) -> Report:
    team_id = team.id
    run = runs.of(tx, team_id)
    landed = submissions.landed(tx, team_id)
    present = branch_summary.contents_of(tx, branch).present
    findings = submissions.findings_of_completed(tx, team_id)
    reports = []
    for task, id_, issue in _listed(tx, team, run):
        texts, found = tasks.texts(tx, task), findings.get(task.number)
        state = _STATES.get(task.status, "not done")
        if state == "done" and task.number not in present:
            state = "taken off the branch" if task.number in landed else "needed no change"
        is_on_branch = task.number in present
        report = TaskReport(
            id=id_,
            issue=issue,
            title=task.title,
            state=state,
            commit=present.get(task.number),
            asked="" if issue else texts.description,
            output=texts.output or "",
            changed_tests=_changed_tests(found) if found and is_on_branch else "",
            evidence=guard_summary.evidence(found) if found and is_on_branch else "",
        )
        reports.append(report)
    is_done = all(each.state in ("done", "needed no change") for each in reports)
    start, spent = start_checks.of(tx, team_id).found, totals.total(tx, team=team_id)
    return Report(
        team=team_id,
        name=team.name,
        is_run=run is not None,
        is_done=is_done and (run is None or ending.is_done(Snapshot(tx, team))),
        ending=run.ending if run else None,
        problem=(run and runs.problem_in_words(tx, run)) or "",
        asked=_prose(tx, run) if run else team.goal,
        branch=branch,
        tip=_tip(branch),
        commits=[*landed.values(), *present.values()],
        tasks=reports,
        checks=[each.target for each in team.checks],
        guards=guard_summary.guards(branch.guard, start, findings.values()) if present else [],
        spent=f"{cost.in_words(spent)} and {spent.tokens:,} tokens",
        pull_request=run.pull_request if run else None,
    )


def _listed(
    tx: Transaction, team: Team, run: runs.Run | None
) -> list[tuple[Task, str, int | None]]:
    """Return each task that counts, with the id that the person knows it by, and its issue."""
    if run is None:
        found = tasks.numbered(tx, team, range(1, team.next_task))
        return [(task, task.id, None) for task in found.values()]
    planned = runs.tasks(tx, team.id)
    found = tasks.numbered(tx, team, (each.number for each in planned))
    listed = []
    for each in planned:
        task = found[each.number]
        is_issue = issues.is_key(run.key) and each.kind == "task" and each.plan_id.isdecimal()
        if not (each.kind == "final-review" and task.status == "completed"):
            listed.append((task, each.plan_id, int(each.plan_id) if is_issue else None))
    return listed


def _prose(tx: Transaction, run: runs.Run) -> str:
    """Return a plan's prose. That is its briefing but for the last paragraph, which names files."""
    return "" if issues.is_key(run.key) else runs.briefing_of(tx, run.team).rpartition("\n\n")[0]


def _tip(branch: Branch) -> str | None:
    shape = "--format=%(refname) %(objectname)"
    listed = read_only_git(Path(branch.repository.git_dir), "for-each-ref", shape, branch.ref)
    return dict(line.split(" ") for line in listed.split("\n") if line).get(branch.ref)


def _changed_tests(findings: Findings) -> str:
    """Name the old tests that a task has changed, for a reader who did not start the work."""
    tests = guard_summary.names(guard_summary.tests_to_look_at(findings), _TESTS_NAMED)
    if not tests:
        return ""
    if not findings.changed_tests:
        return f"{tests}, whose tests were not counted."
    if findings.permission is None or findings.needs_verdict:
        return f"{tests}, which nobody has allowed."
    return f"{tests}, allowed by {findings.permission.by}."
