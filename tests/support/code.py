"""The `coders` fixture: an isolated team in `world`, on a real repository with real git."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from dsh_switchboard.admin.teams import reading
from dsh_switchboard.harness.model import ToolCall
from dsh_switchboard.services.landing import queue
from tests.support.repositories import Checkout, Repository
from tests.support.teams import Crew, recruit

# Links are followed, since a virtual environment may be in a place that the sandbox hides.
PYTHON = os.path.realpath(sys.executable)


def write_files(files):
    """The tool call with which a scripted member writes these files."""
    lines = (f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())
    return ToolCall("bash", command=" && ".join(lines), description="Write the change")


def command(script, **more):
    return {"type": "command", "target": script, **more}


class Coders(Crew):
    def copy(self, name):
        return Path(self[name].state.directory)

    def git(self, name):
        return Checkout(self.copy(name))

    async def mail(self, name, pattern):
        """Wait until the member has mail that matches, and have it read that."""
        member = self.captain if name == "captain" else self[name]
        await self.world.eventually(lambda: re.search(pattern, "\n".join(member.inbox)))
        return "\n".join(await member.step())

    async def hand_in(self, name, task_id, files=None):
        for file, text in (files or {}).items():
            (self.copy(name) / file).write_text(text, encoding="utf-8")
        receipt = await self[name].call("team_update_task", taskId=task_id, status="completed")
        await self[name].end_turn()
        return receipt

    async def do(self, name, task_id, files=None):
        await self.mail(name, f"Task {task_id} is")
        return await self.hand_in(name, task_id, files)

    async def details(self, task_id):
        return await self.world.store.read(reading.task_details, self.id, task_id)

    async def until(self, task_id, **wanted):
        async def matches():
            found = await self.details(task_id)
            return wanted.items() <= found.items() and found

        return await self.world.eventually(matches)


@pytest.fixture
def git_alone(monkeypatch):
    """Keep the developer's own git settings out, and have the queue look at the branch often."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setattr(queue, "CHECKOUT_POLL_SECONDS", 0.05)


@pytest.fixture
def shop(world):
    repository = Repository(world.root / "shop")
    repository.commit("Start", {"price": "1\n", ".gitignore": ".env\n"})
    return repository


@pytest.fixture
def coders(world, shop):
    async def create(names, tasks=(), *, project="shop", name="T", isolate=True, **more):
        captain = await world.session("Captain", project=project)
        members = [recruit(each) for each in names.split()]
        created = await captain.call(
            "team_create", name=name, members=members, tasks=list(tasks), isolate=isolate, **more
        )
        assert created["ok"] and all(each["ok"] for each in created.get("memberResults", [])), (
            created
        )
        sessions = {each["id"]: each["sessionId"] for each in created["team"]["members"]}
        if "no member has started" in created["note"]:  # The captain accepts a red start.
            await captain.end_turn()
            await world.eventually(lambda: world.dsh.stored.keys() >= set(sessions.values()))
        actors = {name: world.actor(session) for name, session in sessions.items()}
        crew = Coders(world, created["team"]["teamId"], captain, actors)
        crew.receipt, crew.branch = created, created["team"].get("branch")
        for actor in actors.values():
            actor.state.directory = actor.state.directory or actor.state.cwd
            await actor.end_turn()
        return crew

    return create
