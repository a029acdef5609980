"""The meter, prices and caps."""

import time
from datetime import datetime

import pytest

from dsh_switchboard.admin import caps, cost, pruning, report
from dsh_switchboard.admin.teams import controls
from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.holds import Charge, Tokens
from dsh_switchboard.services.usage import journal, prices
from tests.support.teams import task

DOLLAR = 10**9
MILLION = 10**6


@pytest.fixture
async def spend(world):
    """A million tokens cost a dollar."""
    await world.configure(prices={"Scripted/deepseek-flash": {"input": 1, "output": 1}})

    async def charge(session, tokens, **more):
        world.dsh.holds.spend(session.id, tokens, **more)
        await world.eventually(lambda: not world.dsh.holds.charges)
        await world.settle()

    return charge


def cap(world, target, dollars, per=None):
    return caps.put(world.person, target, None, "usd", dollars * DOLLAR, per)


def is_held(session):
    return session.node.dsh.holds.is_held(session.id)


@pytest.mark.parametrize(
    ("spelling", "plain"),
    [
        ("gateway/openai/GPT-5.5-pro", "openai/gpt-5.5-pro"),
        ("mine/anthropic/claude-sonnet-4.5", "anthropic/claude-sonnet-4-5"),
        ("mine/glm-4.6", "openrouter/z-ai/glm-4.6"),
    ],
)
def test_a_gateways_spelling_of_a_model_is_found(tmp_path, spelling, plain):
    settings = Settings(home=tmp_path)

    assert prices.of(settings, spelling) == prices.of(settings, plain) is not None


def test_each_kind_of_token_has_its_price_and_an_unknown_one_is_not_free(tmp_path):
    settings = Settings(
        home=tmp_path, prices={"a/gpt-5": {"input": 2, "output": 3, "cache_read": 1}}
    )
    tokens = Tokens(input=1, output=10, cache_read=100, cache_write=1000)

    assert prices.nanos_for(settings, "a/gpt-5", tokens) == 2_132_000
    assert prices.nanos_for(settings, "b/gpt-5", tokens) == 1_363_750
    assert prices.nanos_for(settings, "local/qwen3:8b", tokens) is None


async def test_every_grouping_adds_up_and_outlasts_the_team_and_a_prune(world, spend, team, cli):
    crew, other = await team("a", [task("a")]), await world.session(project="blog")
    await crew.take("a")
    await spend(crew["a"], 2 * MILLION)
    await spend(await world.session(parent=crew["a"]), MILLION)
    await spend(crew.captain, 4 * MILLION, estimated=True)
    await spend(other, 7, route="scripted/mystery")
    assert (await crew.captain.call("team_status"))["usd"] == 7
    await crew.captain.call("team_delete")
    await spend(crew.captain, 8 * MILLION)
    assert sum(row["inputTokens"] for row in cli.json("cost", "--since", "1m")) == 15 * MILLION + 7

    pruned = await pruning.prune(world.store, 0)

    assert (pruned["ended teams"], pruned["records of single requests"]) == (1, 5)
    groupings = ("session", "team", "task", "model", "project", "day")
    rows = {by: {row["id"]: row for row in cli.json("cost", "--by", by)} for by in groupings}
    for each in rows.values():
        assert sum(row["usd"] or 0 for row in each.values()) == 15
        assert sum(row["inputTokens"] for row in each.values()) == 15 * MILLION + 7
    assert (rows["team"][crew.id]["usd"], rows["team"][crew.id]["estimated"]) == (7, True)
    assert rows["task"][f"{crew.id}/t1"]["usd"] == 3
    assert rows["project"]["blog"]["usd"] is None
    assert '[prices."scripted/mystery"]' in cli.ok("cost")


@pytest.fixture
def in_india(monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


async def test_a_day_ends_at_local_midnight_and_so_does_its_cap(world, spend, pass_time, in_india):
    session = await world.session()
    _, midnight = clock.period_around(clock.now_ms() + clock.HOUR_MS, "day")
    await pass_time(midnight - clock.now_ms() - 5 * clock.MINUTE_MS)
    await spend(session, 2 * MILLION)
    assert "$2.00 is spent. That reaches it" in await cap(world, "all", 2, "day")
    assert is_held(session)

    await pass_time(10 * clock.MINUTE_MS)
    await spend(session, MILLION)

    assert not is_held(session)
    days = await world.store.read(cost.grouped, "day", None)
    assert [each.nanos for each in days.values()] == [2 * DOLLAR, DOLLAR]
    assert list(days)[1] == datetime.fromtimestamp(midnight / 1000).date().isoformat()


@pytest.mark.parametrize("target", ["shop", "shop:docs", "Writer", "T"])
async def test_a_cap_holds_its_own_until_it_is_raised_and_keeps_its_count(world, spend, target):
    inside = await world.session("Writer", domain="shop:docs")
    child, outside = await world.session(parent=inside), await world.session(project="blog")
    await inside.call("team_create", name="T")
    await spend(inside, 5 * MILLION)
    await cap(world, target, 2)
    await spend(outside, 5 * MILLION)
    await spend(child, 2 * MILLION)
    await world.node.restart()
    for each in (inside, child, outside):
        await each.load()

    assert [is_held(each) for each in (inside, child, outside)] == [True, True, False]
    assert (await outside.call("session_send", targetSessionId=inside.id, text="Hi"))[
        "status"
    ] == "pending"
    assert "$2.00 is spent" in await cap(world, target, 3)
    await world.eventually(lambda: inside.inbox)
    await caps.remove(world.person, target, None)
    assert await world.store.read(caps.listed) == []


@pytest.mark.parametrize(
    ("target", "tool", "arguments"),
    [("T", "team_delete", {}), ("docs", "release_domain", {"domain": "docs"})],
)
async def test_no_tool_takes_a_session_out_of_a_cap(world, spend, target, tool, arguments):
    session = await world.session(domain="shop:docs")
    await session.call("team_create", name="T")
    await cap(world, target, 1)

    assert (await session.call(tool, **arguments))["ok"]
    made = await session.call("create_domain_session", domain="api", task="Spend")
    await spend(world.actor(made["sessionId"]), MILLION)

    assert is_held(session)


@pytest.mark.parametrize("text", ["", "-1", "nan", "2,50", "1e3", "2000000", "two"])
def test_an_amount_that_is_unclear_is_refused(text):
    assert caps.limit_of("usd", " $1,002.50 ") == 1002.5 * DOLLAR
    with pytest.raises(Refusal, match="Give dollars"):
        caps.limit_of("usd", text)


async def test_what_a_killed_dsh_had_not_saved_is_counted_once(world, spend, cli):
    charge = Charge(serial=1, lineage=[], route="scripted/deepseek-flash", tokens={"input": 9})
    (world.home / journal.DIRECTORY).mkdir()
    (world.home / journal.DIRECTORY / "p-dead.jsonl").write_text(
        f'{charge.model_dump_json()}\n{{"se'
    )

    for _ in range(2):
        await world.node.restart()

    assert [row["inputTokens"] for row in cli.json("cost")] == [9]


async def test_the_report_says_what_waits_what_failed_and_what_it_cost(world, spend, team, cli):
    crew = await team("a", [task("a", title="<b>*x*"), task("a", "t1"), task("a", "t2")])
    await crew.finish("a", "failed", "No [disk](http://x)")
    asked = await crew.captain.call("switch_mode", presetId="cordis")
    await cap(world, "all", 1)
    await spend(crew["a"], MILLION)

    page = cli.ok("report")

    assert f"`switchboard approve {asked['approvalId']}`" in page
    assert "is reached. `switchboard cap set all --usd 2`" in page
    assert r"t1 \<b\>\*x\*: No \[disk\](http://x) (2 wait on it)" in page
    assert "$1.00 for 1,000,000 tokens" in page and len(page.splitlines()) <= 24
    await controls.end(world.person, "T")
    assert "Under way" not in (await world.store.read(report.read, clock.HOUR_MS)).sections
