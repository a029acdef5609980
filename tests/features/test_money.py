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
from dsh_switchboard.services.money import meter, orphaned_journals, prices
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store.tables.sessions import sessions
from tests.support.money import DOLLAR, MILLION, cap, is_held
from tests.support.teams import task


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

    pruned = await pruning.prune(world.hub.settings, world.store, 0)

    assert (pruned["ended teams"], pruned["records of single requests"]) == (1, 5)
    groupings = ("session", "team", "task", "model", "project", "day")
    rows = {by: {row["id"]: row for row in cli.json("cost", "--by", by)} for by in groupings}
    for each in rows.values():
        assert sum(row["usd"] or 0 for row in each.values()) == 15
        assert sum(row["inputTokens"] for row in each.values()) == 15 * MILLION + 7
    assert (rows["team"][crew.id]["usd"], rows["team"][crew.id]["estimated"]) == (7, True)
    assert rows["task"][f"{crew.id}/t1"]["usd"] == 3
    assert rows["team"][crew.id]["name"] == rows["task"][f"{crew.id}/t1"]["name"] == "T"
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


def leave_journal(world, tokens=9, **more):
    """As a dsh does that is killed halfway through a line."""
    route = "scripted/deepseek-flash"
    charge = Charge(serial=1, lineage=[], route=route, tokens={"input": tokens}, **more)
    path = world.home / orphaned_journals.DIRECTORY / "p-dead.jsonl"
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(f'{charge.model_dump_json()}\n{{"se')
    return draft.rename(path)


async def test_what_a_killed_dsh_had_not_saved_is_counted_once(world, spend, cli):
    """The process has no row, and whoever counts its journal dies before deleting the file."""
    for _ in range(2):
        path = leave_journal(world)
        await world.node.restart()
        await world.eventually(lambda path=path: not path.exists())

    assert [row["inputTokens"] for row in cli.json("cost")] == [9]


async def test_a_running_dsh_counts_what_another_left_as_it_died(world, spend):
    session = await world.session()
    await cap(world, "all", 1)
    (world.home / orphaned_journals.DIRECTORY / "p-unreadable.jsonl").mkdir(parents=True)
    leave_journal(world, MILLION)

    await world.store.write(processes.sign_off, "p-dead")

    await world.eventually(lambda: is_held(session))


async def test_the_journal_of_a_living_dsh_is_left_to_it(world, cli):
    path = leave_journal(world)
    path = path.rename(path.with_stem(world.node.process.id))

    assert cli.json("cost") == [] and path.exists()


@pytest.mark.parametrize("command", ["cost", "report", "cap list", "cap set all --tokens 9999"])
async def test_a_command_counts_what_the_last_dsh_left(world, cli, command):
    await caps.put(world.person, "all", None, "tokens", 9999, None)
    await world.node.stop()
    leave_journal(world, 1234)

    assert "1,234" in cli.ok(*command.split())


async def test_a_charge_that_is_saved_late_counts_for_the_day_of_its_request(
    world, spend, pass_time, cli
):
    await world.session()
    await cap(world, "all", 1, "day")
    await cap(world, "shop", 9)
    then = clock.now_ms()
    await pass_time(2 * clock.DAY_MS)

    await spend(await world.session(), MILLION, at=then)

    days = await world.store.read(cost.grouped, "day", None)
    assert list(days) == [clock.local(then).date().isoformat()]
    assert await world.store.read(cost.grouped, "model", then + clock.DAY_MS) == {}
    spent = {row["key"]: row["spent"] for row in await world.store.read(caps.listed)}
    assert spent == {"*": 0, "shop": 1}


async def test_a_charge_is_dated_by_its_age_and_never_ahead(world):
    def record(tx, age):
        tx.now = 100 * clock.DAY_MS  # A server whose clock is far from this machine's.
        charge = Charge(
            serial=1, lineage=[], route="a/b", tokens={"input": 1}, at=clock.now_ms() - age
        )
        meter.record(tx, meter.Priced(charge, 1))

    for age in (3 * clock.DAY_MS - clock.MINUTE_MS, -clock.DAY_MS):
        await world.store.write(record, age)

    days = [clock.local(n * clock.DAY_MS).date().isoformat() for n in (97, 100)]
    assert list(await world.store.read(cost.grouped, "day", None)) == days


async def test_a_pruned_session_keeps_its_name_in_cost(world, spend, cli):
    session = await world.session("Writer")
    await spend(session, 5)
    await world.store.write(lambda tx: tx.execute(sessions.update().values(gone=True)))

    assert (await pruning.prune(world.hub.settings, world.store, 0))["sessions that are gone"] == 1

    assert [(row["name"], row["inputTokens"]) for row in cli.json("cost")] == [("Writer", 5)]


def test_a_price_with_no_provider_is_for_that_model_from_any(tmp_path):
    given = {"house": {"input": 1, "output": 1}, "b/house": {"input": 2, "output": 2}}
    settings = Settings(home=tmp_path, prices=given)

    assert [prices.of(settings, f"{each}/house").input for each in "ab"] == [1, 2]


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
