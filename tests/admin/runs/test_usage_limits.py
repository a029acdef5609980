"""What a run does when a client's subscription runs out, or the client fails."""

import pytest

from dsh_switchboard.admin.runs import hosting, request, result
from dsh_switchboard.core import clock
from dsh_switchboard.core.clock import DAY_MS, HOUR_MS, MINUTE_MS
from dsh_switchboard.entrypoints import board
from dsh_switchboard.features.teams import alerts
from dsh_switchboard.features.teams.runs import Limit
from dsh_switchboard.features.teams.scheduler import outages, rounds
from dsh_switchboard.features.teams.scheduler.usage_limits import AFTER_RESET_MS
from dsh_switchboard.services.money import accounts
from tests.support.installed_clients import reach_limit

pytestmark = [pytest.mark.slow_on_server, pytest.mark.usefixtures("installed_clients")]

BOTH = '[roles.developer]\nagent = ["claude-code", "codex"]\n'


@pytest.fixture
def later(fake_run, world, pass_time):
    """`await later(ms)` lets time pass, and then gives the run a round."""

    async def later(ms=0):
        await world.settle()
        await pass_time(ms)
        await world.store.write(rounds.run, world.hub, fake_run.id)
        await world.settle()

    return later


async def agents_of(run):
    return {name: member.agent for name, member in (await run.staff()).items()}


async def told(world):
    return await world.store.read(lambda tx: list(alerts.of_teams(tx)))


async def test_a_task_waits_days_for_the_reset_and_loses_no_attempt(fake_run, world, later, cli):
    await fake_run.launch("A", agent="claude-code")
    agent = await fake_run.agent("t1-developer")
    resets_at = clock.now_ms() + 5 * DAY_MS
    until = f"{clock.local(resets_at + AFTER_RESET_MS):%Y-%m-%d %H:%M}"
    said = f"Claude Code is at its usage limit until {until}"

    await reach_limit(agent, resets_at)
    await later()
    (first_alert,) = await told(world)
    await later(4 * DAY_MS - HOUR_MS)

    now = await fake_run.progress()
    assert (now.standstill, now.notes, now.rows[0].stage) == (None, [f"{said}."], "usage limit")
    assert said in cli.ok("status") and said in first_alert.event.text
    assert [each.key for each in await told(world)] == [first_alert.key]
    await later(DAY_MS + HOUR_MS - MINUTE_MS)
    assert agent.inbox == []
    await later(2 * MINUTE_MS)
    await later()
    assert len(agent.inbox) == 1 and (await fake_run.staff())["t1-developer"].reminders == 0
    assert (await fake_run.do("t1", {"a": "1"}, pattern="carry on")).id == agent.id
    assert (await fake_run.standstill()).state == "done"
    assert (await fake_run.result()).tasks[0].row.attempts == 1


async def test_the_next_agent_takes_over_the_copy_until_the_reset(fake_run, world, later):
    fake_run.shop.write("switchboard.toml", BOTH)
    await fake_run.launch(["A", "In cents."], "B", "C")
    first = await fake_run.agent("t1-developer")
    (first.copy / "begun").write_text("1")

    await reach_limit(first, clock.now_ms() + HOUR_MS)

    second = await fake_run.agent("t1-developer", "In cents.")
    assert second.id != first.id and second.copy == first.copy and not first.state.host
    assert await agents_of(fake_run) == {"t1-developer": "codex"}
    assert result.as_object(await fake_run.result())["tasks"][0]["agent"] == "codex"
    assert "Claude Code is at its usage limit" in (await fake_run.progress()).notes[0]
    assert "moved: Codex takes over from Claude Code" in [
        each.text for each in (await fake_run.progress()).events
    ]
    home = await board.respond(world.hub, {"method": "GET", "query": {}})
    assert "Claude Code is at its usage limit" in home["body"]
    await second.end_turn(last_words="Done.")
    hired_meanwhile = await fake_run.agent("t2-developer")
    assert await agents_of(fake_run) == {"t2-developer": "codex"}
    await later(HOUR_MS + MINUTE_MS)
    (hired_meanwhile.copy / "b").write_text("1")
    await hired_meanwhile.end_turn(last_words="Done.")
    await fake_run.agent("t3-developer")
    assert await agents_of(fake_run) == {"t3-developer": "claude-code"}
    assert fake_run.shop.git("show", "switchboard/shop:begun") == "1"
    assert (await fake_run.result()).tasks[0].row.attempts == 1


async def test_a_request_that_is_reported_after_a_move_is_still_the_runs(fake_run, world):
    fake_run.shop.write("switchboard.toml", BOTH)
    await fake_run.launch("A")
    first = await fake_run.agent("t1-developer")

    await reach_limit(first, clock.now_ms() + HOUR_MS)

    for each in (first, await fake_run.agent("t1-developer")):
        account = await world.store.read(accounts.nearest, [each.id])
        assert (account.team, account.task, account.attempt) == (fake_run.id, "t1", 1)


async def test_with_all_agents_limited_the_earliest_reset_is_waited_for(fake_run, later):
    fake_run.shop.write("switchboard.toml", BOTH)
    await fake_run.launch("A")
    await reach_limit(await fake_run.agent("t1-developer"), clock.now_ms() + HOUR_MS)
    second = await fake_run.agent("t1-developer")

    await reach_limit(second, clock.now_ms() + DAY_MS)
    await later(HOUR_MS - MINUTE_MS)

    now = await fake_run.progress()
    assert (now.standstill, len(now.notes), second.inbox) == (None, 2, [])
    assert await agents_of(fake_run) == {"t1-developer": "codex"}
    await later(2 * MINUTE_MS)
    await fake_run.agent("t1-developer", "Task t1 is yours")
    assert await agents_of(fake_run) == {"t1-developer": "claude-code"}


async def test_new_agents_wait_without_meeting_the_limit_again(fake_run, world, later):
    await fake_run.launch("A", "B", "C", parallel=True, agents=2, agent="codex")
    limited, lucky = [await fake_run.agent(f"{each}-developer") for each in ("t1", "t2")]
    await reach_limit(limited, clock.now_ms() + HOUR_MS)

    (lucky.copy / "b").write_text("1")
    await lucky.end_turn(last_words="Done.")  # This turn began before the limit was met.

    async def both_wait():
        return [row.stage for row in (await fake_run.progress()).rows] == ["usage limit"] * 2

    await world.eventually(both_wait)
    await later(MINUTE_MS)
    assert limited.inbox == [] and (await fake_run.details("t3"))["status"] == "pending"
    assert (await fake_run.progress()).standstill is None
    await later(HOUR_MS)
    await fake_run.agent("t3-developer", "Task t3 is yours")


async def test_a_reviewer_moves_on_too_and_the_next_is_not_asked_in_vain(fake_run, world, later):
    fake_run.shop.write("switchboard.toml", '[roles.reviewer]\nagent = ["codex", "claude-code"]')
    await fake_run.launch(["A", "In cents."], "B", parallel=True)
    await fake_run.do("t1", {"a": "1"})
    await reach_limit(await fake_run.agent("review-t1"), clock.now_ms() + DAY_MS)

    second = await fake_run.agent("review-t1", "In cents.")
    assert (await agents_of(fake_run))["review-t1"] == "claude-code"
    await reach_limit(second, clock.now_ms() + HOUR_MS)
    await fake_run.do("t2", {"b": "1"})

    async def both_wait():
        return [row.stage for row in (await fake_run.progress()).rows] == ["usage limit"] * 2

    await world.eventually(both_wait)
    await later(MINUTE_MS)
    assert (await fake_run.staff())["review-t2"].summons is None
    assert (await fake_run.progress()).standstill is None
    await later(HOUR_MS)
    for task_id in ("t1", "t2"):
        await fake_run.judge(f"review-{task_id}", task_id)
        await fake_run.until(task_id, status="completed")


async def test_a_planner_moves_on_too(fake_run, world):
    fake_run.shop.write("switchboard.toml", BOTH)
    flags = request.Flags(limit=Limit(unit="tokens", amount=10**6), patches=[fake_run.patch])
    order = request.order_to_plan(world.hub.settings, fake_run.shop.path, "Add coupons", flags)
    await hosting.start(world.hub, order)
    fake_run.id = order.team

    await reach_limit(await fake_run.agent("t1-planner"), clock.now_ms() + HOUR_MS)

    await fake_run.agent("t1-planner", "Add coupons")
    (planner,) = (await fake_run.staff()).values()
    assert (planner.agent, planner.rights.sandbox) == ("codex", "read-only")


async def test_a_relaunch_keeps_a_fallbacks_conversation_and_forgets_the_limit(fake_run):
    fake_run.shop.write("switchboard.toml", BOTH)
    await fake_run.launch("A")
    await reach_limit(await fake_run.agent("t1-developer"), clock.now_ms() + DAY_MS)
    second = await fake_run.agent("t1-developer")

    await fake_run.launch()

    assert (await fake_run.agent("t1-developer")).id == second.id
    assert await agents_of(fake_run) == {"t1-developer": "codex"}
    assert (await fake_run.progress()).notes == []


async def test_a_client_that_cannot_be_used_ends_the_run_in_its_own_words(fake_run):
    said = "API Error: 503 Codex's login has expired.\nRun `codex login`."
    await fake_run.launch("A", agent="codex")
    agent = await fake_run.agent("t1-developer")

    await agent.end_turn("error", error=said, error_code="CLIENT_UNUSABLE")

    standstill = await fake_run.standstill()
    assert (standstill.state, standstill.why, standstill.may_pass) == ("waiting", said, False)
    assert (await fake_run.staff())["t1-developer"].retry_at is None


async def test_a_crash_is_retried_a_few_times_and_then_is_a_failed_turn(fake_run, monkeypatch):
    monkeypatch.setattr(outages, "FIRST_RETRY_MS", 1)
    await fake_run.launch("A", agent="codex")
    agent = await fake_run.agent("t1-developer")

    for words in [*["provider failed"] * outages.CRASH_RETRIES, "ended in an error: Killed"]:
        await agent.end_turn("error", error="Killed", error_code="CLIENT_CRASHED")
        assert (await fake_run.agent("t1-developer", words)).id == agent.id

    assert (await fake_run.staff())["t1-developer"].reminders == 1
