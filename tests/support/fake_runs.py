"""The `fake_run` fixture: a run in `world`, with real git, whose agents the test plays."""

from pathlib import Path

import pytest

from dsh_switchboard import app
from dsh_switchboard.admin.runs import (
    hosting,
    preview,
    progress,
    records,
    request,
    result,
    starting,
)
from dsh_switchboard.admin.teams import reading
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.runs import Limit
from dsh_switchboard.harness.driver import offline_patch
from dsh_switchboard.services import plans
from tests.support.runs import checklist


class FakeRun:
    def __init__(self, world, shop, model):
        self.world, self.shop = world, shop
        self.id = None
        self.patch = offline_patch(model, world.root / "offline.json")

    async def decide(self, *tasks, usd=10, fresh=False, parallel=False, **flags):
        """Do what the command does before it asks. With no tasks, the plan stays as it is."""
        if tasks:
            self.shop.write("PLAN.md", checklist(*tasks))
        plan = plans.read(self.shop.path / "PLAN.md", parallel=parallel)
        flags["patches"] = [self.patch]
        chosen = request.Flags(limit=Limit(unit="usd", amount=round(usd * 10**9)), **flags)
        order = request.order_to_run(self.world.hub.settings, self.shop.path, plan, chosen)
        return await starting.decide(self.world.hub, order, fresh=fresh)

    async def launch(self, *tasks, **options):
        """Run the command, in a new dsh if it has been run before. Return what it shows first."""
        if self.id:
            await self.world.node.restart()
        start = await self.decide(*tasks, **options)
        shown = preview.of_run(self.world.hub.settings, start)
        await self.world.store.write(records.prepare_launch, start.order)
        await hosting.start(self.world.hub, start.order)
        self.id = start.order.team
        return shown

    async def staff(self):
        return await self.world.store.read(lambda tx: members.of_team(tx, teams.get(tx, self.id)))

    async def agent(self, name, pattern=""):
        """Wait until an agent has mail, and have it read that.

        Its `read` is then what that request would have from Switchboard: instructions and mail.
        """

        async def with_mail():
            member = (await self.staff()).get(name)
            if not (member and member.session in self.world.dsh.stored):
                return None
            actor = self.world.actor(member.session)
            return any(letter.wakes for letter in actor.state.inbox) and actor

        actor = await self.world.eventually(with_mail)
        actor.read = "\n".join([actor.state.instructions, *await actor.step()])
        actor.copy = Path(actor.state.cwd)
        assert pattern in actor.read, actor.read
        return actor

    async def do(self, task_id, files=None, words="Done.", pattern="", role="developer"):
        actor = await self.agent(f"{task_id}-{role}", pattern)
        for name, text in (files or {}).items():
            (actor.copy / name).write_text(text, encoding="utf-8")
        await actor.end_turn(last_words=words)
        return actor

    async def judge(self, name, task_id, notes=None):
        """Have a reviewer approve or, with notes, reject."""
        actor = await self.agent(name, f"Review {task_id}")
        verdict = {"verdict": "reject", "notes": notes} if notes else {"verdict": "approve"}
        actor.receipt = await actor.call("team_review_task", taskId=task_id, **verdict)
        return actor

    async def details(self, task_id):
        return await self.world.store.read(reading.task_details, self.id, task_id)

    async def until(self, task_id, **wanted):
        async def matches():
            found = await self.details(task_id)
            return wanted.items() <= found.items() and found

        return await self.world.eventually(matches)

    async def progress(self):
        return await self.world.store.read(progress.read, self.id, 0)

    async def standstill(self):
        async def found():
            return (await self.progress()).standstill

        return await self.world.eventually(found)

    async def result(self):
        return await self.world.store.read(result.read, self.id)

    async def end_as_done(self):
        """Do what the command does once every task is done."""
        assert (await self.standstill()).state == "done"
        await self.world.store.write(lambda tx: records.end(tx, teams.get(tx, self.id)))

        async def has_no_copies():
            return (await self.result()).branch.closed_at

        await self.world.eventually(has_no_copies)

    def landed(self, branch="switchboard/shop"):
        return self.shop.subjects(branch)[::-1][1:]


@pytest.fixture
async def fake_run(world, shop, git_alone, spend, model, monkeypatch):
    dispatcher = app.dispatcher

    def with_run_tools(settings):
        return Dispatcher([*dispatcher(settings).tools.values(), *hosting.TOOLS])

    monkeypatch.setattr(app, "dispatcher", with_run_tools)
    await world.configure()
    return FakeRun(world, shop, model)
