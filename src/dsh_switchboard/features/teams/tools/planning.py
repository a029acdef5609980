"""Creating tasks."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name, at_most
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import digest
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.jobs.checks import CHECKS_LIMIT, TaskCheck, Vouched, vouch
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import (
    NOBODY,
    Task,
    Texts,
    rules,
    transitions,
)
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

DEPENDENCY_LIMIT = 500


class NewTask(Arguments):
    title: Annotated[Name, at_most(160)]
    description: Body | None = None
    assignee: Name | None = Field(None, description="A memberId. Default: whoever is free.")
    dependencies: list[Name] = Field([], max_length=DEPENDENCY_LIMIT, description="Such as t1.")
    checks: list[TaskCheck] = Field(
        [], max_length=CHECKS_LIMIT, description="Must pass to complete it."
    )
    reviewer: Name | None = Field(None, description="A member or captain, who must approve it.")


class Added(Receipt):
    task_id: str
    team_name: str
    existed: bool | None = None


class Planned:
    """A new task, with its names looked up."""

    def __init__(
        self,
        tx: Transaction,
        team: Team,
        new: NewTask,
        key_of: Callable[[str], str],
        vouched: Vouched,
    ) -> None:
        self.title = new.title
        self.assignee = key_of(new.assignee) if new.assignee else NOBODY
        self.reviewer = key_of(new.reviewer) if new.reviewer else None
        rules.require_not_reviewer(self.reviewer, self.assignee)
        self.needed = tasks.get_all(tx, team, new.dependencies)
        self.texts = Texts(new.description or "", checks=vouched.stored(new.checks))
        content = new.model_dump(mode="json", include={"title", "description", "checks"})
        numbers = [task.number for task in self.needed]
        self.fingerprint = digest(content, self.assignee, numbers, *filter(None, [self.reviewer]))


def add(tx: Transaction, team: Team, actor: Actor, planned: Planned, number: int) -> Task:
    if team.task_count >= tasks.LIMIT:
        raise Refusal("too-many-tasks", f"The team has {tasks.LIMIT:,} tasks, the limit.")
    task = Task(
        team=team.id,
        number=number,
        position=team.task_count,
        title=planned.title,
        assignee=planned.assignee,
        reviewer=planned.reviewer,
        fingerprint=planned.fingerprint,
        created_at=tx.now,
        changed_at=tx.now,
    )
    transitions.create(tx, team, actor, task, planned.texts, planned.needed)
    return task


async def require_not_planning(call: Call) -> None:
    """For a call by which a captain sets its members to work."""

    def leads_writers(tx: Transaction) -> bool:
        team, caller = members.require(tx, call.session_id)
        workers = (each for each in members.of_team(tx, team).values() if each.kind != "captain")
        writers = (each for each in workers if (each.rights or {}).get("sandbox") != "read-only")
        return caller.kind == "captain" and any(writers)

    if call.role == "session" and await call.store.read(leads_writers):
        await delegation.require_not_planning(call)


@tool(TOP_LEVEL_AND_PEERS)
async def team_create_task(call: Call, args: NewTask) -> Added:
    """ "Give my team another task." """

    await call.store.read(members.led_by, call.session_id)
    await require_not_planning(call)
    vouched = await vouch(call, args.checks)

    def create(tx: Transaction) -> Added:
        team, captain = members.led_by(tx, call.session_id)
        present = members.of_team(tx, team)
        planned = Planned(tx, team, args, lambda name: members.named(present, name).key, vouched)
        if twin := tasks.open_twin(tx, team, planned.fingerprint):
            return Added(task_id=twin.id, team_name=team.name, existed=True)
        task = add(tx, team, captain.actor, planned, team.next_task)
        return Added(task_id=task.id, team_name=team.name)

    return await call.store.write(create)
