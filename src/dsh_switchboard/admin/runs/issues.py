"""Makes the plan for `--issue` and `--label`, from the tracker and from what earlier runs have had.

A run that is not done goes on, with each issue in the words that the person agreed to. A run that
is done takes no more issues: those get a new run, with a branch and a cap of its own.
"""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from sqlalchemy import select

from dsh_switchboard.admin.forges import clients, report_text
from dsh_switchboard.admin.forges.target import Project, Proposal
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.features.teams import branches, runs, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import ending, new_tasks
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.plans import TASK_LIMIT, Plan, PlanTask, issues
from dsh_switchboard.services.plans.issues import Issue
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables import teams as tables

_NUMBER = re.compile(r"#?\s*([0-9]{1,9})")
_IN_URL = re.compile(r"/(.+?)(?:/-)?/(?:issues|work_items)/([0-9]{1,9})/?")


@dataclass(frozen=True)
class Named:
    """An issue as the person has named it."""

    number: int
    place: str | None = None
    """The host and path of its repository, if it was named by its address."""


def named(written: str) -> Named:
    """Read `12`, `#12` or an issue's address."""
    text = fold(written)
    if (found := _NUMBER.fullmatch(text)) and int(found[1]):
        return Named(int(found[1]))
    if re.fullmatch(r"https?://[^\s\[\]]+", text):
        url = urlsplit(text)
        if found := _IN_URL.fullmatch(url.path):
            host = (url.hostname or "").removeprefix("www.")
            return Named(int(found[2]), f"{host}/{found[1]}")
    message = _(
        "{written} names no issue. Give its number or its address.",
        written=repr(one_line(written, 200)),
    )
    raise Refusal("invalid-argument", message)


@dataclass(frozen=True)
class Choice:
    """The issues that the command asks for."""

    named: list[Named]
    label: str | None

    @property
    def numbers(self) -> list[int]:
        return sorted({each.number for each in self.named})


@dataclass
class History:
    """What the runs of one choice of issues have had."""

    branch: Branch | None = None
    """The branch of the latest run."""
    is_done: bool = False
    frozen: dict[int, PlanTask] = field(default_factory=dict)
    """The latest run's issues, in the words that it has."""
    completed: dict[int, str] = field(default_factory=dict)
    """For each issue that any of the runs has completed, the name of that run's branch."""


def history(tx: Transaction, key: str) -> History:
    found = History()
    query = select(tables.runs.c.team).join_from(tables.runs, tables.teams)
    query = query.where(tables.runs.c.key == key).order_by(tables.teams.c.created_at)
    for team_id in tx.execute(query).scalars().all():
        team, branch = teams.get(tx, team_id), branches.get(tx, team_id)
        is_done = branch.closed_at is not None and ending.is_done(Snapshot(tx, team))
        found = History(branch, is_done, completed=found.completed)
        planned = [each for each in runs.tasks(tx, team_id) if each.kind == "task"]
        by_number = tasks.numbered(tx, team, (each.number for each in planned))
        for each in planned:
            task, number = by_number[each.number], int(each.plan_id)
            found.frozen[number] = issues.task(
                number, task.title, tasks.texts(tx, task).description
            )
            found.completed.pop(number, None)
            if task.status == "completed":
                found.completed[number] = branch.name
    return found


@dataclass(frozen=True)
class Reading:
    plan: Plan
    notes: list[str]
    """Sentences about the issues that were left out, or have been edited."""
    starts_anew: bool
    """Whether the plan is for a new run, although its choice of issues has had one."""


def read(choice: Choice, project: Project, proposal: Proposal | None, before: History) -> Reading:
    """Ask the tracker. With a `proposal`, an issue that has a pull request of ours is left out."""
    listed = _fetch(choice, project, before)
    unseen = [each for each in listed if each.number not in before.frozen]
    proposed = _in_pull_requests(proposal) if proposal and unseen else {}
    notes, new = [], []
    for issue in unseen:
        if issue.number in proposed:
            why = _("{url} is open for it. --fresh does it again", url=proposed[issue.number])
        elif issue.number in before.completed:
            why = _(
                "it is done, on {branch}. --fresh does it again",
                branch=before.completed[issue.number],
            )
        elif issue.is_confidential:
            why = _("it is confidential, and its words would reach commits and pull requests")
        else:
            new.append(issues.task_of(issue))
            continue
        notes.append(_("#{number} is left out: {why}.", number=issue.number, why=why))
    starts_anew = before.is_done and bool(new)
    still_wanted = {each.number for each in listed} | set(before.completed)
    kept = [task for number, task in before.frozen.items() if number in still_wanted]
    if starts_anew:
        kept = []
    for issue in listed:
        frozen = before.frozen.get(issue.number)
        if frozen in kept and frozen != new_tasks.fitted(issues.task_of(issue)):
            notes.append(
                _(
                    "#{number} has been edited. The run keeps the words that it started with, and "
                    "--fresh takes the new ones.",
                    number=issue.number,
                )
            )
    room = TASK_LIMIT - len(kept)
    if len(new) > room:
        notes.append(
            _(
                "A run has at most {limit} tasks, so the newer issues are left out.",
                limit=TASK_LIMIT,
            )
        )
    return Reading(issues.plan_of([*kept, *new[:room]]), notes, starts_anew)


def _fetch(choice: Choice, project: Project, before: History) -> list[Issue]:
    """Return the open issues that the choice names, oldest first."""
    for each in choice.named:
        if each.place not in (None, fold(str(project))):
            message = _(
                "That address is of {place}, and this repository is {project}.",
                place=each.place,
                project=project,
            )
            raise Refusal(
                "invalid-argument",
                _("{message} Run it in a checkout of that one.", message=message),
            )
    forge = clients.forge_of(project)
    found = {number: forge.issue(project, number) for number in choice.numbers}
    for number, issue in found.items():
        if not (issue.is_open or number in before.frozen):
            message = _("Issue {number} is closed. Reopen it, or leave it out.", number=number)
            raise Refusal("invalid-argument", message)
    if choice.label:
        found |= {each.number: each for each in forge.labelled(project, choice.label)}
    return [issue for _number, issue in sorted(found.items()) if issue.is_open]


def _in_pull_requests(proposal: Proposal) -> dict[int, str]:
    """Return the address of the open pull request of ours that closes each issue."""
    return {
        number: each.url
        for each in clients.forge_of(proposal.into).open_pull_requests(proposal)
        if (stamp := report_text.stamp_in(each.text))
        for number in stamp.issues
    }
