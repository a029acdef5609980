"""Adding tasks to a team, and checking a new team's whole plan before anything is started."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name, at_most
from dsh_switchboard.core.dispatcher import failure
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import digest, fold, one_line, shorten
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.forming.recruiting import Recruit
from dsh_switchboard.features.teams.members import CAPTAIN
from dsh_switchboard.features.teams.members.records import Named
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import NOBODY, Task, Texts, rules, transitions
from dsh_switchboard.services.checks.limits import CHECKS_LIMIT
from dsh_switchboard.services.checks.new_checks import NewCheck, Origin
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.store import Transaction

DEPENDENCY_LIMIT = 500
_MISTAKES_NAMED = 10


class NewTask(Arguments):
    title: Annotated[Name, at_most(tasks.TITLE_LIMIT)]
    description: Body | None = None
    assignee: Name | None = Field(None, description="A memberId. Default: anyone.")
    dependencies: list[Name] = Field([], max_length=DEPENDENCY_LIMIT, description="Such as t1.")
    checks: list[NewCheck] = Field([], max_length=CHECKS_LIMIT, description="It must pass these.")
    reviewer: Name | None = Field(None, description="A memberId or captain.")


@dataclass(frozen=True)
class Intended:
    """A member that a new team is to have. It serves only to look the member's name up."""

    name: str
    role: str
    session: SessionId | None


def key_of(among: Mapping[str, Named], name: str) -> str:
    return fold(members.named(among, name).name)


def _assignee_and_reviewer(among: Mapping[str, Named], new: NewTask) -> tuple[str, str | None]:
    assignee = key_of(among, new.assignee) if new.assignee else NOBODY
    reviewer = key_of(among, new.reviewer) if new.reviewer else None
    rules.require_not_reviewer(reviewer, assignee)
    return assignee, reviewer


@dataclass(frozen=True)
class Draft:
    """A task that has yet to be stored, with the names in it looked up."""

    task: Task
    texts: Texts
    needed: list[Task]
    """The tasks that it depends on."""


def draft(
    tx: Transaction, team: Team, new: NewTask, among: Mapping[str, Named], origin: Origin
) -> Draft:
    """Work out a team's next task. `among` are the members that it may name."""
    assignee, reviewer = _assignee_and_reviewer(among, new)
    needed = tasks.get_all(tx, team, new.dependencies)
    content = new.model_dump(mode="json", include={"title", "description", "checks"})
    # Two calls that agree in all of this ask for the same task. See `Task.fingerprint`.
    identity = [content, assignee, [each.number for each in needed]]
    if reviewer:
        identity.append(reviewer)
    task = Task(
        team=team.id,
        number=team.next_task,
        position=team.task_count,
        title=new.title,
        assignee=assignee,
        reviewer=reviewer,
        fingerprint=digest(*identity),
        created_at=tx.now,
        changed_at=tx.now,
    )
    return Draft(task, Texts(new.description or "", checks=origin.stamp(new.checks)), needed)


def add(tx: Transaction, team: Team, actor: Actor, new: Draft) -> Task:
    if team.task_count >= tasks.LIMIT:
        raise Refusal("too-many-tasks", f"The team has {tasks.LIMIT:,} tasks, the limit.")
    transitions.create(tx, team, actor, new.task, new.texts, new.needed)
    return new.task


def intended_members(
    tx: Transaction, captain: SessionId, recruits: Sequence[Recruit]
) -> dict[str, Intended]:
    """Return the members that a new team is to have, by key.

    A recruit that fails to start can be added again later, so the plan's tasks may name any of
    these, whatever becomes of it.
    """
    found = {CAPTAIN: Intended(CAPTAIN, CAPTAIN, captain)}
    for recruit in recruits:
        session = None
        if recruit.session_id:
            with suppress(Refusal):  # A wrong address is reported later, when it is enlisted.
                session = addresses.resolve(tx, recruit.session_id).session.id
        found.setdefault(
            fold(recruit.member_id), Intended(recruit.member_id, recruit.role, session)
        )
    return found


def require_sound(intended: Mapping[str, Intended], plan: Sequence[NewTask]) -> None:
    """Refuse a new team if any of its tasks is wrong, and name each one that is.

    A team that started without that task would later report that all its work is done.
    """
    mistakes: list[dict[str, Any]] = []
    for number, new in enumerate(plan, 1):
        try:
            _assignee_and_reviewer(intended, new)
            _require_earlier(new.dependencies, number)
        except Refusal as refusal:
            mistakes.append(failure(refusal) | {"taskId": f"t{number}", "title": new.title})
    if not mistakes:
        return
    lines = [
        f"{each['taskId']} ({one_line(each['title'], 60)}): {each['error']}"
        for each in mistakes[:_MISTAKES_NAMED]
    ]
    if more := len(mistakes) - len(lines):
        lines.append(f"taskResults has {more} more.")
    message = f"No team was created. Correct this, and repeat the whole call. {' '.join(lines)}"
    raise Refusal(mistakes[0]["reason"], message, task_results=mistakes)


def _require_earlier(dependencies: Sequence[str], number: int) -> None:
    """Refuse unless the task with this number depends only on tasks that come before it."""
    for needed in dependencies:
        if not 0 < tasks.number_in(needed) < number:
            raise Refusal(
                "unknown-task",
                f"It depends on {shorten(needed, 80)!r}, which is not a task before it in the "
                "list. Tasks are named t1, t2 and so on, by their place.",
            )
