"""What the person does to a run afterwards: with its branch, its cap and its tasks."""

import shlex

import pytest

from dsh_switchboard.admin import caps
from dsh_switchboard.admin.runs import folders, going_on, hosting, records
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.teams import task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from tests.support.credentials import with_credentials

pytestmark = pytest.mark.slow_on_server
BRANCH = "switchboard/shop"


@pytest.fixture
async def done(world, fake_run):
    await fake_run.launch("Greet", "Part")
    await fake_run.do("t1", {"hello": "1"})
    await fake_run.do("t2", {"bye": "1"})
    await fake_run.end_as_done()
    await world.node.restart()
    return fake_run


@pytest.fixture
async def failed(world, fake_run):
    """A stopped run in which both tasks have failed, with its order left as a launch leaves it."""
    words = ["run", "My plan.md", "--usd=10", "--yes"]
    await fake_run.launch("Greet", "Part", parallel=True, words=words)
    for name in ("t1", "t2"):
        agent = await fake_run.agent(f"{name}-developer")
        await agent.call("task_report", outcome="failed", reason="No.")
        await agent.end_turn()
    assert (await fake_run.standstill()).state == "failed"
    order = (await fake_run.decide(parallel=True, words=words)).order
    orders.leave(folders.of(world.hub.settings, order.key), order)
    await world.node.restart()
    return fake_run


async def order_from_the_board(world, run):
    return await world.store.read(
        lambda tx: going_on.order_to_go_on(Snapshot(tx, teams.get(tx, run.id)), world.hub)
    )


async def test_a_branch_that_is_squashed_and_deleted_has_lost_nothing(world, done, shop):
    shop.git("merge", "--squash", BRANCH)
    shop.git("commit", "-m", "Greet and part")
    shop.git("branch", "-D", BRANCH)

    result = await done.result()

    assert (result.state, [each.state.word for each in result.tasks]) == ("done", ["done"] * 2)
    assert "has since been deleted" in result.losses[0]
    with pytest.raises(Refusal, match="needs a new run"):
        await task_controls.add(world.person, done.id, "More")


async def test_a_task_that_is_taken_off_and_done_again_fails_the_run_no_more(world, done, shop):
    shop.git("branch", "-f", BRANCH, f"{BRANCH}~1")
    assert (await done.result()).state == "failed"

    await task_controls.reject(world.person, done.id, "t2", "More politely.")
    await done.launch()
    await done.do("t3", {"bye": "2"}, pattern="its work is not in your copy")
    await done.end_as_done()

    assert (await done.result()).state == "done"


async def test_an_added_task_that_is_cancelled_is_out_of_the_run(world, done):
    await task_controls.add(world.person, done.id, "A mistake")
    await task_controls.cancel(world.person, done.id, "t3")

    await done.launch()

    assert (await done.standstill()).state == "done"


@pytest.mark.parametrize("words_before", [1, 16], ids=["whole", "cut"])
async def test_no_part_of_a_key_in_a_title_reaches_a_commit(world, done, words_before):
    key = with_credentials(1)["anthropic"][:80]
    await task_controls.add(world.person, done.id, f"{'Call ' * words_before}{key}")

    await done.launch()
    await done.do("t3", {"called": "1"})

    assert (await done.standstill()).state == "done"
    assert key[:18] not in done.shop.git("log", "--all", "--format=%B")


async def test_the_board_goes_on_with_the_present_cap_and_only_what_was_retried(world, failed):
    await task_controls.retry(world.person, failed.id, "t2", None)
    order = await order_from_the_board(world, failed)
    await caps.put(world.person, failed.id, "team", "usd", 2_500_000_000, None)

    await world.store.write(records.prepare_launch, order)
    await hosting.start(world.hub, order)

    await failed.agent("t2-developer")
    assert (await failed.details("t1"))["status"] == "failed"
    assert (await failed.progress()).cap.size == "$2.50"


async def test_the_command_that_is_offered_does_not_undo_a_new_cap(world, failed):
    await caps.put(world.person, failed.id, "team", "usd", 2_500_000_000, None)

    command = (await world.store.read(runs.get, failed.id)).command

    assert shlex.split(command)[-5:] == ["run", "My plan.md", "--yes", "--usd", "2.5"]


async def test_the_board_launches_nothing_without_work_or_under_a_halt(world, failed, cli):
    with pytest.raises(Refusal, match="when you retry a task or add one"):
        await order_from_the_board(world, failed)

    cli.ok("task", "retry", failed.id, "t1")
    assert (await cli.beside("pause", "all", "--halt")).returncode == 0

    with pytest.raises(Refusal, match="once you lift the halt"):
        await order_from_the_board(world, failed)
