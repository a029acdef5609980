"""Members of a chat's team that Claude Code or Codex runs."""

import pytest

from dsh_switchboard.core import clock
from dsh_switchboard.core.clock import DAY_MS, HOUR_MS, MINUTE_MS
from dsh_switchboard.features.teams import alerts, members
from dsh_switchboard.features.teams.scheduler import outages, usage_limits
from tests.entrypoints.test_board_views import read
from tests.support.installed_clients import reach_limit
from tests.support.teams import recruit, task

pytestmark = pytest.mark.usefixtures("installed_clients")

PROJECT = """[roles]
reviewer = {agent = ["claude-code", "codex"], model = "opus"}
architect = {model = "scripted/deepseek-pro"}
tester = {model = "codex/gpt-5"}
"""


@pytest.fixture
def hire(world, cli):
    async def hire(captain, name, **more):
        """Add a member that the person must allow, and allow it."""
        asked = await captain.call("team_add_member", **recruit(name, **more))
        assert asked["reason"] == "needs-approval", asked
        assert "another provider" in asked["escalations"][0]
        cli.ok("approve", cli.json("approvals")[0]["id"])
        await captain.turn()
        return await captain.call("team_add_member", **recruit(name, **more))

    return hire


@pytest.fixture
async def crew(world, team, hire):
    """A team in which dsh runs `d`, and Codex runs `x` and `y`."""
    crew = await team("d")
    for name in "xy":
        hired = await hire(crew.captain, name, agent="codex")
        crew.members[name] = world.actor(hired["member"]["sessionId"])
        await crew[name].end_turn()
    return crew


async def test_a_client_is_asked_for_as_another_provider_and_is_confined(world, team, hire):
    captain = (await team("")).captain
    captain.state.permission = "danger-full-access"

    hired = await hire(captain, "a", agent="Claude Code", model="opus", reasoningEffort="High")

    route = {"provider": "claude-code", "model": "claude-opus-5", "reasoningEffort": "high"}
    assert (hired["route"], hired["sandbox"], hired["mode"]) == (route, "workspace-write", None)
    member = await world.store.read(members.of_session, hired["member"]["sessionId"])
    assert member.parent == captain.id


async def test_a_wider_sandbox_for_a_client_asks_too(team):
    captain = (await team("")).captain
    captain.state.permission = "read-only"

    wanted = recruit("a", agent="codex", sandbox="workspace-write")
    asked = await captain.call("team_add_member", **wanted)

    assert "sandbox workspace-write instead of read-only" in asked["escalations"][1]


async def test_a_wrong_wish_for_a_client_costs_only_that_member(world, installed_clients):
    installed_clients.remove("claude-code")
    captain, other = await world.session("Captain"), await world.session("Other")
    said_of = {
        "is not an agent": {"agent": "cursor"},
        "only for dsh": {"agent": "codex", "mode": "minimal"},
        "Leave them out": {"agent": "codex", "provider": "openai"},
        "always confined": {"agent": "codex", "sandbox": "danger-full-access"},
        "not a model of Codex": {"agent": "codex", "model": "scripted/deepseek-pro"},
        "Install claude-code": {"agent": "claude"},
        "keeps its agent": {"agent": "codex", "sessionId": other.id},
    }
    wanted = [recruit(f"m{n}", **each) for n, each in enumerate(said_of.values())]

    created = await captain.call(
        "team_create", name="T", members=[*wanted, recruit("fine", agent="dsh")]
    )

    *refused, fine = created["memberResults"]
    for said, each in zip(said_of, refused, strict=True):
        assert said in each["error"]
    assert fine["ok"]


async def test_plan_mode_and_subagents_are_no_way_to_a_client(world, team):
    captain = (await team("")).captain
    captain.state.planning = True

    member = await captain.call("team_add_member", **recruit("a", agent="codex"))
    subagent = await captain.call("spawn_model_subagent", prompt="Work", agent="codex")

    assert member["reason"] == "plan-mode" and "unknown argument 'agent'" in subagent["error"]


@pytest.mark.parametrize(
    ("wishes", "route"),
    [
        ({"role": "reviewer"}, "claude-code/claude-opus-5"),
        ({"role": "reviewer", "agent": "codex"}, "codex/gpt-6.1-sol"),
        ({"role": "reviewer", "model": "gpt-5"}, "codex/gpt-5"),
        ({"role": "reviewer", "model": "deepseek-pro"}, "scripted/deepseek-pro"),
        ({"role": "architect", "agent": "codex"}, "codex/gpt-6.1-sol"),
        ({"role": "tester"}, "codex/gpt-5"),
    ],
)
async def test_a_roles_agent_asks_the_person_too(shop, git_alone, team, wishes, route):
    shop.write("switchboard.toml", PROJECT)
    captain = (await team("")).captain

    asked = await captain.call("team_add_member", **recruit("a", **wishes))

    assert asked["reason"] == "needs-approval" and f"on {route} instead" in asked["escalations"][0]


async def test_members_wait_for_the_reset_whatever_other_programs_do(world, crew, pass_time):
    for name in "xd":
        await crew.captain.call("team_create_task", **task(name))
        await crew.take(name)
    await reach_limit(crew["x"], clock.now_ms() + 2 * DAY_MS)
    await crew.captain.call("team_create_task", **task("y"))

    await crew["d"].call("team_update_task", taskId="t2", status="completed")
    await crew["d"].end_turn()
    await pass_time(DAY_MS)
    await crew.schedule()

    assert await crew.causes() == {"t1": "outage", "t2": None, "t3": "outage"}
    assert crew["x"].inbox == crew["y"].inbox == []
    said = "Codex is at its usage limit until"
    for shown in ((await crew.tasks())["t1"]["why"], await read(world), *crew.captain.inbox):
        assert said in str(shown)
    await pass_time(DAY_MS + MINUTE_MS)
    assert [await crew.take(name) for name in "xy"] == ["t1", "t3"]


async def test_an_offer_does_not_wait_with_a_limited_member(crew):
    await crew["d"].step()
    await crew.captain.call("team_create_task", **task())
    await crew.take("x")
    await crew["d"].end_turn()

    await reach_limit(crew["x"], clock.now_ms() + DAY_MS)

    assert await crew.take("d") == "t1" and crew["y"].inbox == []


@pytest.mark.parametrize("resets_in", [None, -HOUR_MS, 10**15])
async def test_with_no_usable_reset_each_wait_is_longer(
    world, crew, pass_time, monkeypatch, resets_in
):
    monkeypatch.setattr(usage_limits, "FIRST_WAIT_MS", 100_000)
    await crew.captain.call("team_create_task", **task("x"))
    alert_keys = set()

    for wait in (100_000, 200_000, 400_000, 600_000):
        await crew.take("x")
        await reach_limit(crew["x"], resets_in and clock.now_ms() + resets_in)
        await pass_time(wait - 50_000)
        await crew.schedule()
        assert crew["x"].inbox == [] and "is tried again at" in (await crew.tasks())["t1"]["why"]
        await pass_time(50_000)
        alert_keys.add(*await world.store.read(lambda tx: [it.key for it in alerts.of_teams(tx)]))

    assert await crew.take("x") == "t1" and len(alert_keys) == 1


async def test_a_later_turn_that_succeeds_ends_the_limit_early(crew):
    await crew.captain.call("team_create_task", **task("x"))
    await crew.take("x")
    await reach_limit(crew["x"], clock.now_ms() + DAY_MS)

    await crew.captain.call("team_send_message", to="y", text="The plan is larger now.")
    await crew["y"].turn()

    assert await crew.take("x") == "t1"


async def test_one_programs_success_does_not_hurry_anothers_retry(crew, monkeypatch):
    monkeypatch.setattr(outages, "FIRST_RETRY_MS", 100_000)
    await crew.captain.call("team_create_task", **task("x"))
    await crew.take("x")
    await crew["x"].end_turn("error", error="503", error_code="SERVER")

    await crew["d"].turn()
    await crew.schedule()
    assert crew["x"].inbox == []

    await crew["y"].turn()
    assert await crew.take("x") == "t1"
