"""The changes to its live team that a captain asks the person for by repeating `team_create`.

Those are a higher budget, and other checks or another setup. All of a call's changes are put to the
person as one question, and are made together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _, in_english, speaking
from dsh_switchboard.core.money import in_words
from dsh_switchboard.core.text import fold, some_of
from dsh_switchboard.features.teams import corrections, members, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.dispatch import budget
from dsh_switchboard.features.teams.forming.captain import Captain
from dsh_switchboard.features.teams.forming.new_team import Description
from dsh_switchboard.features.teams.forming.planning import NewTask
from dsh_switchboard.features.teams.notices import phrases
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.checks.definitions import are_same
from dsh_switchboard.services.checks.new_checks import NewCheck, Origin
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.store import Transaction

_LONGEST_QUESTION = 8000
# This stamps checks that are only to be compared and shown, and never run.
_NO_ORIGIN = Origin(author=None, head=None)


@dataclass
class _Changes:
    """The parts of a call that differ from the team as it is."""

    team: Team
    needs: list[Need] = field(default_factory=list)
    budget: int | None = None
    setup: str | None = None
    checks: Sequence[NewCheck] = ()
    task_checks: dict[str, Sequence[NewCheck]] = field(default_factory=dict)
    """The new checks of single tasks, by the task's id."""

    def add_correction(self, what: Callable[[], str], before: str, after: str) -> None:
        def describe() -> str:
            about = {"what": what(), "team": self.team.label, "before": before, "after": after}
            return _("change {what} of team {team} to {after}, in place of {before}", **about)

        subject = [self.team.id, in_english(what), before, after]
        self.needs.append(Need("checks", subject, describe))


async def ask_and_apply(call: Call, wanted: Description) -> tuple[Team, str] | None:
    """Make the changes that a call asks for, and return the team with a note on them.

    Return None if the call is not a captain's, with its team's name and only such changes.
    """
    changes = await call.store.read(_changes_in, call, wanted)
    if changes is None or not changes.needs:
        return None
    if sum(len(need.summary) for need in changes.needs) > _LONGEST_QUESTION:
        message = "Nobody was asked: the commands are too long to show to the person. Change fewer."
        raise Refusal("too-large", message)
    captain = Captain(call)
    is_correction = any(need.action == "checks" for need in changes.needs)
    if is_correction:
        await captain.require_may_set_to_work()
    checks = [*changes.checks, *(each for own in changes.task_checks.values() for each in own)]
    origin = await Origin.of(
        checks, captain.directory, partial(commands.author_of, call, also=changes.needs)
    )
    if origin.author is None:  # Otherwise the person has just been asked.
        await authorize(call, *changes.needs)

    def apply(tx: Transaction) -> tuple[Team, str]:
        # The team may have ended or changed hands while the person was being asked.
        team, _captain = members.led_by(tx, call.session_id)
        if team.id != changes.team.id:
            raise Refusal("denied", "The team that this was asked for has ended.")
        notes = []
        if changes.budget:
            budget.raise_to(tx, team, changes.budget, wanted.budget_unit)
            with speaking("en"):
                notes.append(f"The budget is now {in_words(changes.budget, wanted.budget_unit)}.")
        if changes.setup:
            corrections.set_setup(tx, team, captain.actor, changes.setup)
        if changes.checks:
            corrections.set_checks(tx, team, captain.actor, origin.stamp(changes.checks))
        for task_id, own in changes.task_checks.items():
            task = tasks.get(tx, team, task_id)
            corrections.set_task_checks(tx, team, captain.actor, task, origin.stamp(own))
        if is_correction:
            notes.append("The correction holds for all unfinished work, and the members are told.")
            if failed := [each.id for each in tasks.in_status(tx, team, ["failed"], tasks.LIMIT)]:
                notes.append(f"Failed so far: {some_of(failed)}. Set each to pending to retry it.")
        return team, " ".join(notes)

    return await call.store.write(apply)


def _changes_in(tx: Transaction, call: Call, wanted: Description) -> _Changes | None:
    me = members.of_session(tx, call.session_id)
    if me is None or not me.is_captain or wanted.members:
        return None
    team = teams.get(tx, me.team)
    if fold(team.name) != fold(wanted.name):
        return None
    changes = _Changes(team)
    now = budgets.of(tx, team.id)
    if (
        wanted.budget
        and now.limit
        and (wanted.budget_unit != now.unit or wanted.budget > now.limit)
    ):
        changes.budget = wanted.budget
        changes.needs.append(budget.need(team, now, wanted.budget, wanted.budget_unit))
    # Models fill in empty values for what they do not mean to change, so those remove nothing.
    if wanted.setup and wanted.setup != (setup := corrections.require_branch(tx, team).setup):
        changes.setup = wanted.setup
        changes.add_correction(
            lambda: _("the setup"), phrases.setup(setup), phrases.setup(wanted.setup)
        )
    if wanted.checks and not are_same(team.checks, checks := _NO_ORIGIN.stamp(wanted.checks)):
        changes.checks = wanted.checks
        changes.add_correction(
            lambda: _("the checks"), phrases.checks(team.checks), phrases.checks(checks)
        )
    for new in wanted.tasks:
        task = _task_to_correct(tx, team, new)
        if task is None:
            return None
        before, after = tasks.texts(tx, task).checks, _NO_ORIGIN.stamp(new.checks)
        if not are_same(before, after):
            corrections.require_unfinished(task)
            changes.task_checks[task.id] = new.checks
            what = partial(_checks_for, task)
            changes.add_correction(what, phrases.checks(before), phrases.checks(after))
    return changes


def _checks_for(task: Task) -> str:
    return _("the checks for {task}", task=phrases.label(task))


def _task_to_correct(tx: Transaction, team: Team, new: NewTask) -> Task | None:
    """Return the task that an entry names by its id as the title, if it gives only new checks."""
    if not new.checks or new.description or new.assignee or new.dependencies or new.reviewer:
        return None
    number = tasks.number_in(new.title)
    return tasks.numbered(tx, team, [number]).get(number)
