"""Taking the tasks and checks of a captain's new team from a plan file."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import fold, one_line, some_of
from dsh_switchboard.features.teams.forming.new_team import Description
from dsh_switchboard.features.teams.forming.planning import NewTask
from dsh_switchboard.features.teams.forming.recruiting import Recruit
from dsh_switchboard.features.teams.run_rules.new_tasks import fitted
from dsh_switchboard.features.teams.runs import REVIEWER
from dsh_switchboard.host.agents import View
from dsh_switchboard.services import plans
from dsh_switchboard.services.checks.limits import CHECKS_LIMIT
from dsh_switchboard.services.checks.new_checks import NewCheck
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.plans import Plan, PlanTask
from dsh_switchboard.services.workspaces.views import view_of


async def read(call: Call, name: str) -> Plan:
    """Read a plan, with only the files that the caller's own tools could read."""
    return await to_thread.run_sync(_read, Path(call.cwd or "", name), await view_of(call))


def _read(given: Path, view: View) -> Plan:
    if "\0" in str(given) or not given.is_absolute():
        raise Refusal("invalid-argument", "planFile must be the path of a file.")
    try:
        path = Path(os.path.realpath(plans.file_in(given)))
        is_special = path.exists() and not path.is_file()
    except OSError as error:
        raise Refusal("bad-plan", f"{given} cannot be read: {error.strerror}.") from error
    if view.hides(path):
        raise Refusal("restricted", f"Your sandbox does not let you read {given}.")
    if is_special:  # Reading a pipe would never end.
        raise Refusal("bad-plan", f"{given} is not a file.")
    plan = plans.read(path)
    return replace(plan, siblings=[each for each in plan.siblings if not view.hides(each)])


def fill_in(wanted: Description, plan: Plan) -> tuple[Description, list[PlanTask], str]:
    """Give a team a plan's open tasks and its checks.

    Also return those tasks in the team's order, and what the captain should know about them.
    """
    to_do = plans.to_do(plan)
    if not to_do:
        raise Refusal("bad-plan", f"Every task in {plan.path} is ticked, so there is none to do.")
    has_already = {each.target for each in wanted.checks if each.type == "command"}
    added = [each for each in dict.fromkeys(plan.checks) if each not in has_already]
    checks = [*wanted.checks, *_commands(added)]
    if len(checks) > CHECKS_LIMIT:
        message = f"With those in {plan.path}, the team has over {CHECKS_LIMIT} checks. Join some."
        raise Refusal("too-large", message)
    team_ids = {task.id: f"t{number}" for number, task in enumerate(to_do, 1)}
    casting = _Casting(wanted.members)
    tasks = []
    for task in map(fitted, to_do):
        assignee = casting.assignee_for(plan, task)
        new = NewTask(
            title=task.title or task.id,
            assignee=assignee,
            reviewer=casting.reviewer_for(assignee),
            dependencies=[team_ids[each] for each in task.dependencies],
            checks=_commands(task.checks),
        )
        # This passes over the limit on a call's texts. A member is told where to read the rest.
        tasks.append(new.model_copy(update={"description": task.description}))
    note = (
        f"{plan.rule} Tasks: {len(tasks)}, and {len(plan.tasks) - len(tasks)} ticked ones skipped."
    )
    if added:
        note += f" The plan adds {len(added)} to the team's checks."
    if any(each.reviewer for each in tasks):
        note += f" The role {REVIEWER} reviews the tasks."
    may_change = {place for place, task in enumerate(to_do) if task.tests_may_change}
    filled = replace(wanted, tasks=tasks, checks=checks, plan=plan, may_change_tests=may_change)
    return filled, to_do, note


def _commands(scripts: Sequence[str]) -> list[NewCheck]:
    return [NewCheck(type="command", target=each) for each in scripts]


class _Casting:
    """Chooses members by their roles. Several that have the same role take turns."""

    def __init__(self, recruits: Sequence[Recruit]) -> None:
        self._recruits = recruits
        self._tasks_given = Counter[str]()
        self._reviews_given = Counter[str]()

    def _with_role(self, role: str) -> list[str]:
        return [each.member_id for each in self._recruits if fold(each.role) == role]

    def assignee_for(self, plan: Plan, task: PlanTask) -> str | None:
        if task.role is None:
            return None
        names = self._with_role(task.role)
        names = names or [it.member_id for it in self._recruits if fold(it.member_id) == task.role]
        if not names:
            place = f"line {task.line}" if task.line else f"task {task.id}"
            roles = some_of(sorted({each.role for each in self._recruits})) or "none"
            raise Refusal(
                "unknown-member",
                f"{plan.path}, {place}: no member has the role {one_line(task.role, 80)!r}. No "
                f"team was created. Add such a member to the call. Its roles are: {roles}.",
            )
        return _least_used(names, self._tasks_given)

    def reviewer_for(self, assignee: str | None) -> str | None:
        reviewers = self._with_role(REVIEWER)
        if len(reviewers) == len(self._recruits):
            return None  # They must do the tasks themselves.
        others = [name for name in reviewers if name != assignee]
        return _least_used(others, self._reviews_given) if others else None


def _least_used(names: list[str], uses: Counter[str]) -> str:
    chosen = min(names, key=lambda name: uses[name])
    uses[chosen] += 1
    return chosen
