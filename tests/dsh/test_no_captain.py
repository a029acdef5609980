"""A team with no captain in real dsh, whose members are top-level sessions."""

import uuid
from types import SimpleNamespace

import anyio
import psutil
import pytest

from dsh_switchboard import app
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.forming.recruiting import Recruit, Recruitment
from dsh_switchboard.features.teams.forming.sponsors import Person
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import Reply, ToolCall
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.sessions import processes
from tests.dsh.test_isolation import bash, given, report
from tests.support.cli import Cli
from tests.support.code import command
from tests.support.fake.commands import FakeCommands
from tests.support.halts import is_parked, stays_quiet
from tests.support.no_captain import RIGHTS, form_as_person
from tests.support.repositories import Repository
from tests.support.teams import recruit, task

pytestmark = pytest.mark.usefixtures("bubblewrap")


def in_store(dsh, work):
    """Run `work(hub)` in a process outside dsh, as a person's command would."""

    async def run():
        host = SimpleNamespace(commands=FakeCommands(None))
        async with app.open_hub(Settings(home=dsh.home), host) as hub:
            return await work(hub)

    return anyio.run(run)


def form(dsh, shop, plan, isolate=True, **more):
    """Return the id of a new team with one member, and the id of that member's session."""

    async def work(hub):
        (process,) = [each for each in await hub.store.read(processes.alive) if each.home]
        formed = await form_as_person(
            hub, process.id, shop.path, "a", plan, isolate=isolate, **more
        )
        return formed.team.id, (await hub.store.read(members.of_team, formed.team))["a"].session

    return in_store(dsh, work)


def is_member(request):
    return "From the person:" in request.text


@pytest.fixture
def shop(scratch):
    repository = Repository(scratch / "shop")
    repository.commit("Start", {"price": "1\n"})
    return repository


def test_a_confined_member_lands_its_tasks_and_each_attempt_has_its_own_bill(dsh, model, shop):
    work = {
        ("t1", "yours"): (f"echo 0 > price; cat {shop.path}/price; touch {shop.path}/out", 100),
        ("t1", "back"): ("echo 2 > price", 1000),
        ("t2", "yours"): ("echo shop > name", 10_000),
    }

    def member(request):
        task_id, state = given(request)
        if task_id is None:
            return Reply(input_tokens=1, output_tokens=0)
        script, tokens = work[task_id, state]
        return Reply([bash(script), report(task_id)], input_tokens=tokens, output_tokens=0)

    model.script(is_member, member)
    plan = [task("a"), task("a", "t1")]
    team, session = form(dsh, shop, plan, checks=[command("grep -v 0 price")])
    cli = Cli(dsh.environment())

    eventually(lambda: len(shop.subjects("switchboard/t")) == 3, 90)

    assert shop.git("status", "--porcelain") == ""
    requests = model.requests(is_member)
    assert {each.session_id for each in requests} == {session}
    assert given(requests[0]) == ("t1", "yours")
    assert "No such file" in requests[1].new_text

    async def bills(hub):
        found = [await hub.store.read(totals.by_attempt, team, each) for each in ("t1", "t2")]
        # A request that only ends a turn costs one token, and may overlap the next attempt.
        return [{n: round(spent.tokens, -1) for n, spent in each.items()} for each in found]

    assert in_store(dsh, bills) == [{1: 100, 2: 1000}, {1: 10_000}]
    assert "Merge it with" in cli.ok("team", "end", team)


def test_a_member_is_interrupted_with_its_commands_and_goes_on_with_its_next_task(dsh, model, shop):
    marker = f"600.{uuid.uuid4().int % 10**9}"

    def sleepers():
        found = psutil.process_iter(["cmdline"])
        return [each for each in found if each.info["cmdline"] == ["sleep", marker]]

    def member(request):
        if given(request)[0] is None:
            return None
        job = ToolCall("bash", command=f"sleep {marker}", description="Job", run_in_background=True)
        return [job, bash(f"sleep {marker}")]

    model.script(is_member, member)
    team, session = form(dsh, shop, [task("a"), task("a")])
    cli = Cli(dsh.environment())
    first = eventually(lambda: len(sleepers()) == 2 and sleepers(), 60)

    cli.ok("task", "cancel", team, "t1")

    model.wait_for(lambda request: given(request) == ("t2", "yours"))
    assert not any(each.is_running() for each in first)
    eventually(lambda: len(sleepers()) == 2)
    cli.ok("team", "end", team)
    assert sleepers() == []
    assert [given(each)[0] for each in model.requests(session)] == ["t1", "t2"]


def test_the_request_that_completes_a_task_is_billed_to_it_and_not_to_the_next(dsh, model, shop):
    def member(request):
        task_id, _state = given(request)
        return task_id and Reply(report(task_id), input_tokens=int(task_id[1:]), output_tokens=0)

    model.script(is_member, member)
    team, _session = form(dsh, shop, [task("a")] * 8, isolate=False)
    cli = Cli(dsh.environment())
    eventually(lambda: cli.json("team", "show", team)[0]["state"] == "finished")

    async def bills(hub):
        return [await hub.store.read(totals.by_attempt, team, f"t{n}") for n in range(1, 9)]

    assert [each[1].tokens for each in in_store(dsh, bills)] == list(range(1, 9))
    cli.ok("team", "end", team)


def test_a_halt_by_its_name_holds_it_and_a_member_that_joins_later(dsh, model, shop):
    cli, witness = Cli(dsh.environment()), dsh.session()
    step = ToolCall("session_find", query="more")
    model.script(is_member, lambda request: step if len(model.requests(is_member)) < 40 else None)
    with model.block(is_member) as first:
        team, session = form(dsh, shop, [task("a"), task()], isolate=False, name="Night shift")
        first.wait()
        assert "Halted team Night shift." in cli.ok("pause", "night shift", "--halt")

    async def hire(hub):
        stored = await hub.store.read(teams.get, team)
        sponsor = Person(hub, stored.process, stored.directory, RIGHTS)
        recruitment = Recruitment(sponsor, [Recruit.model_validate(recruit("b"))])
        await recruitment.vet()
        await hub.store.write(recruitment.reserve, stored)

    in_store(dsh, hire)
    eventually(
        lambda: [m["state"] for m in cli.json("team", "show", team)[0]["members"]] == ["paused"] * 2
    )
    eventually(lambda: is_parked(dsh.open(session)))
    assert stays_quiet(model, witness) and len(model.requests(is_member)) == 1

    cli.ok("resume", "Night shift")
    eventually(lambda: len({each.session_id for each in model.requests(is_member)}) == 2)
    assert "Halted team Night shift." in witness.command(f"/pause team {team} --halt")["text"]
    cli.ok("team", "end", team)
    assert [each for each in cli.json("status") if each["id"] == f"team:{team}"] == []
