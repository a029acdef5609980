"""Each try at a task is a record, which keeps its agent, its submission and its spend."""

import re

import pytest

from dsh_switchboard.admin.teams import controls, task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import records, tasks
from dsh_switchboard.features.teams.tasks import attempts
from dsh_switchboard.services.money import totals
from dsh_switchboard.store.tables.teams import submissions
from tests.support.code import command
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("git_alone")


async def attempts_at(crew, task_id):
    """Return each attempt's member and outcome, and the tokens billed to it."""

    def read(tx):
        found = attempts.of_task(tx, tasks.get(tx, records.get(tx, crew.id), task_id))
        spent = totals.by_attempt(tx, crew.id, task_id)
        return [
            (each.member, each.outcome, spent[each.number].tokens if each.number in spent else 0)
            for each in found
        ]

    return await crew.world.store.read(read)


async def test_each_attempt_keeps_its_own_submission_and_spend(world, shop, coders, spend):
    crew = await coders("a r", [task("a", reviewer="r")], checks=[command("grep -v 0 price")])
    await crew.mail("a", "Task t1 is yours")
    await spend(crew["a"], 1)
    await crew.hand_in("a", "t1", {"price": "0\n"})
    await crew.mail("a", "A check fails")
    await spend(crew["a"], 10)
    await crew.hand_in("a", "t1", {"price": "2\n"})
    await crew.mail("r", "Review t1")
    await spend(crew["r"], 100)
    await crew["r"].call("team_review_task", taskId="t1", verdict="reject", notes="Make it 3")
    await crew.mail("a", "Make it 3")
    await spend(crew["a"], 1000)
    await crew.hand_in("a", "t1", {"price": "3\n"})
    await crew.until("t1", cause="in-review")
    await task_controls.accept(world.person, "T", "t1")
    await crew.until("t1", status="completed")

    assert await attempts_at(crew, "t1") == [
        ("a", "check-failed", 1),
        ("a", "rejected", 110),
        ("a", "completed", 1000),
    ]
    rows = await world.store.read(lambda tx: tx.rows(submissions.select().order_by("attempt")))
    assert [shop.git("show", f"{row['commit']}:price") for row in rows] == ["0", "2", "3"]
    assert [row["results"][0]["verified"] for row in rows] == [False, True, True]


async def test_what_a_member_spends_on_an_offer_stays_with_that_offer(team, spend):
    crew = await team("a b", [task()])
    await crew.take("a")
    await spend(crew["a"], 1)
    await crew["a"].end_turn()
    await crew.take("b")
    await spend(crew["b"], 10)
    await crew["b"].call("team_claim_task", taskId="t1")
    await spend(crew["b"], 100)
    await crew["b"].call("team_update_task", taskId="t1", status="failed", output="No")

    assert await attempts_at(crew, "t1") == [("a", "passed", 1), ("b", "failed", 110)]


async def test_an_attempt_outlives_its_member_and_gets_its_last_request(world, team, spend):
    crew = await team("a b", [task("a")])
    await crew.take("a")

    await controls.remove(world.person, "T", "a")
    await crew.take("b")
    await spend(crew["a"], 1)
    await spend(crew["b"], 10)

    assert await attempts_at(crew, "t1") == [("a", "withdrawn", 1), ("b", None, 10)]
    await controls.end(world.person, "T")
    assert (await attempts_at(crew, "t1"))[1] == ("b", "cancelled", 10)


async def test_a_task_goes_back_to_a_holder_that_has_moved_on(world, shop, coders):
    crew = await coders("a r", [task("a", reviewer="r"), task("a")])
    await crew.do("a", "t1", {"price": "2\n"})
    await crew.until("t1", cause="in-review")
    await crew.captain.call("team_update_task", taskId="t1", status="failed", output="Later")
    await crew.mail("a", "Task t2 is yours")
    (crew.copy("a") / "second").write_text("unfinished")
    shop.git("checkout", "--quiet", crew.branch)
    shop.commit("Mine", {"price": "9\n"})
    shop.git("checkout", "--quiet", "main")

    await task_controls.accept(world.person, "T", "t1")

    await crew.until("t1", status="pending", assignee="a", why="a still holds t2")
    assert (crew.copy("a") / "second").read_text() == "unfinished"
    await crew.hand_in("a", "t2")
    told = await crew.mail("a", "Task t1 is yours")
    assert "It conflicts with switchboard/t in: price" in told
    assert shop.git("show", f"{re.search(r'git merge (.{40})', told)[1]}:price") == "2"
    assert [each[:2] for each in await attempts_at(crew, "t1")] == [
        ("a", "failed"),
        ("a", "merge-failed"),
        ("a", None),
    ]


async def test_a_task_whose_holder_has_left_goes_to_a_new_one(world, shop, coders):
    crew = await coders("a b", [task("a")])
    await crew.mail("a", "Task t1 is yours")
    shop.git("checkout", "--quiet", crew.branch)
    await crew.hand_in("a", "t1", {"price": "2\n"})
    await crew.until("t1", cause="merging", stalled=True)
    await controls.remove(world.person, "T", "a")

    shop.commit("Mine", {"price": "9\n"})
    shop.git("checkout", "--quiet", "main")

    told = await crew.mail("b", "Task t1 is on offer")
    assert "It conflicts with" in told and "brings back the last attempt" in told
    await crew.hand_in("b", "t1", {"price": "11\n"})
    await crew.until("t1", status="completed")
    assert shop.git("show", f"{crew.branch}:price") == "11"
    assert [each[:2] for each in await attempts_at(crew, "t1")] == [
        ("a", "merge-failed"),
        ("b", "completed"),
    ]


@pytest.mark.parametrize("next_holder", ["a", "b"])
async def test_earlier_work_that_is_accepted_and_fails_touches_nobodys_copy(
    world, shop, coders, next_holder
):
    crew = await coders("a b r", [task("a", reviewer="r")])
    receipt = await crew.do("a", "t1", {"price": "2\n"})
    await crew.until("t1", cause="in-review")
    await task_controls.assign(world.person, "T", "t1", next_holder, "Start again")
    await crew.mail(next_holder, "Task t1 is yours")
    await crew[next_holder].call("team_update_task", taskId="t1", status="in_progress")
    before = crew.git("a").git("rev-parse", "HEAD")
    shop.git("checkout", "--quiet", crew.branch)
    shop.commit("Mine", {"price": "9\n"})
    shop.git("checkout", "--quiet", "main")

    await task_controls.accept(world.person, "T", "t1")

    told = await crew.mail(next_holder, "It conflicts with")
    assert "Task t1 is yours" in told and "merged into your copy" not in told
    assert shop.git("show", f"{re.search(r'git merge (.{40})', told)[1]}:price") == "2"
    assert "<<<<" not in (crew.copy("a") / "price").read_text()
    assert next_holder == "a" or crew.git("a").git("rev-parse", "HEAD") == before
    assert receipt["note"].startswith("Handed in. Change nothing more")


async def test_the_request_in_flight_when_a_task_is_taken_away_is_still_its_attempts(
    world, team, spend
):
    crew = await team("a b", [task("a")])
    await crew.take("a")
    world.dsh.fail("agents.stop")

    await task_controls.assign(world.person, "T", "t1", "b", None)
    await spend(crew["a"], 1)
    await crew["a"].unload()
    await crew.take("b")
    await spend(crew["a"], 10)

    assert await attempts_at(crew, "t1") == [("a", "withdrawn", 1), ("b", None, 0)]


async def test_accepting_takes_the_last_hand_in_even_if_its_checks_were_cut_off(
    world, shop, coders
):
    slow_at_first = f"test -e {world.root}/go || ! grep -q FIXED price || sleep 600"
    crew = await coders("a r", [task("a", reviewer="r")], checks=[command(slow_at_first)])
    await crew.do("a", "t1", {"price": "REJECTED\n"})
    await crew.until("t1", cause="in-review")
    await task_controls.reject(world.person, "T", "t1", None)
    await crew.mail("a", "back with you")
    (crew.copy("a") / "price").write_text("FIXED\n")
    await crew["a"].call("team_update_task", taskId="t1", status="completed", output="Fixed it")

    async def is_committed():
        return "+FIXED" in (await crew.details("t1"))["diff"]

    await world.eventually(is_committed)
    await crew.captain.call("team_update_task", taskId="t1", status="failed", output="Too slow")
    (world.root / "go").touch()

    await task_controls.accept(world.person, "T", "t1")

    await crew.until("t1", status="completed", output="Fixed it")
    assert shop.git("show", f"{crew.branch}:price") == "FIXED"


async def test_an_earlier_commit_is_never_accepted_in_place_of_the_last_hand_in(world, coders):
    crew = await coders("a", [task("a")], checks=[command("false")])
    await crew.do("a", "t1", {"price": "2\n"})
    await crew.mail("a", "A check fails")
    await crew.hand_in("a", "t1", {"price": "<<<<<<< a\n2\n=======\n3\n>>>>>>> b\n"})
    await crew.mail("a", "conflict markers")

    with pytest.raises(Refusal, match="No commit of t1"):
        await task_controls.accept(world.person, "T", "t1")
