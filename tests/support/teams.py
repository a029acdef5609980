"""The `team` fixture: `await team("a b", tasks)` is a team in `world`, with idle members."""

import re

import pytest

from dsh_switchboard.features.teams.scheduler import rounds
from dsh_switchboard.harness.model import ToolCall


def task(assignee=None, *dependencies, **more):
    return {"title": "Work", "assignee": assignee, "dependencies": list(dependencies), **more}


def recruit(name, **more):
    return {"memberId": name, "role": f"role of {name}", "prompt": "Stand by", **more}


def diligent_member(request):
    """Script a member's model to complete each task that it is given or offered."""
    given = re.findall(
        r"^Task (t\d+) is (?:yours|on offer)", "\n".join(request.inputs), re.MULTILINE
    )
    if not given:
        return None
    output = f"Result of {given[-1]}."
    return ToolCall("team_update_task", taskId=given[-1], status="completed", output=output)


class Crew:
    def __init__(self, world, team_id, captain, members):
        self.id = team_id
        self.world, self.captain, self.members = world, captain, members

    def __getitem__(self, name):
        return self.members[name]

    async def schedule(self):
        """One round of the scheduler, which by itself runs a moment after each change."""
        await self.world.settle()
        await self.world.store.write(rounds.run, self.world.hub, self.id)
        await self.world.settle()

    async def tasks(self):
        return {task["id"]: task for task in (await self.captain.call("team_status"))["tasks"]}

    async def causes(self):
        return {id_: task.get("cause") for id_, task in (await self.tasks()).items()}

    async def take(self, name):
        """The member reads its mail. Returns the id of the task in it."""
        await self.schedule()
        return re.search(r"Task (t\d+) is", "\n".join(await self[name].step()))[1]

    async def finish(self, name, status="completed", output="Done"):
        task_id = await self.take(name)
        return await self[name].call(
            "team_update_task", taskId=task_id, status=status, output=output
        )


@pytest.fixture
def team(world):
    async def create(names, tasks=(), **more):
        captain = await world.session("Captain")
        members = [recruit(name) for name in names.split()]
        created = await captain.call(
            "team_create", name="T", members=members, tasks=list(tasks), **more
        )
        actors = {each["id"]: world.actor(each["sessionId"]) for each in created["team"]["members"]}
        crew = Crew(world, created["team"]["teamId"], captain, actors)
        for actor in actors.values():
            await actor.end_turn()
        await crew.schedule()
        return crew

    return create
