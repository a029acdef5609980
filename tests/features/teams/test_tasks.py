"""The task board, dispatch, waits and stalls."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest

from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams.notices.outbox import BATCH_MS
from dsh_switchboard.features.teams.scheduler.stalls import GRACE_MS
from tests.support.teams import task


@asynccontextmanager
async def waiting(world, actor, **arguments):
    """The block runs during the wait. Afterwards, the dict holds the wait's receipt."""
    receipt = {}

    async def wait():
        receipt.update(await actor.call("team_wait", **arguments))

    async def has_begun():
        return (await world.store.read(members.of_session, actor.id)).wait_host

    with anyio.fail_after(60):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wait)
            await world.eventually(has_begun)
            yield receipt


async def news(crew, pass_time, ms=0):
    """What the captain is woken with, once that much time has passed."""
    for step in (ms, BATCH_MS):
        await pass_time(step)
        await crew.schedule()
    return await crew.captain.turn()


async def test_a_ready_task_goes_to_its_member_with_its_dependencies_outputs(team):
    crew = await team("a b", [task("a"), task("b", "t1", description="Use it")])
    assert await crew.causes() == {"t1": "working", "t2": "dependency"}

    await crew.finish("a", output="答案 42")

    await crew.schedule()
    (text,) = crew["b"].inbox
    assert all(part in text for part in ("Task t2 is yours", "Use it", "答案 42"))
    assert (await crew.tasks())["t2"]["status"] == "claimed"


async def test_the_captain_claims_for_a_member_which_can_then_report(team):
    crew = await team("a b", [task("captain")])

    claimed = await crew.captain.call("team_claim_task", taskId="T1", memberId="b")

    assert claimed == {"ok": True, "taskId": "t1", "claimedBy": "b", "teamName": "T"}
    assert (await crew.finish("b"))["ok"]


async def test_an_unassigned_task_is_offered_to_one_member_at_a_time(team, pass_time):
    crew = await team("a b", [task()])

    assert (len(crew["a"].inbox), crew["b"].inbox) == (1, [])
    await crew["a"].turn()
    assert await crew.take("b") == "t1"
    await crew["b"].end_turn()
    await crew.schedule()

    assert await crew.causes() == {"t1": "unclaimed"}
    assert "every member has passed" in (await news(crew, pass_time, GRACE_MS))[0]


async def test_eight_processes_claim_one_task_and_a_completed_task_stays_so(team, workers):
    crew = await team("a b c d e f g h", [task(), task(title="Other")])
    processes = workers(crew.members.values())

    for process in processes:
        process.ask("team_claim_task", taskId="t1")
    claims = [process.receipt() for process in processes]

    (winner,) = [claim["claimedBy"] for claim in claims if claim["ok"]]
    assert {(c["assignee"], *c["ready"]) for c in claims if not c["ok"]} == {(winner, "t2")}
    assert (await crew[winner].call("team_claim_task", taskId="t1"))["ok"]
    await crew[winner].call("team_update_task", taskId="t1", status="completed")
    late = await crew.captain.call("team_update_task", taskId="t1", status="claimed")
    assert (late["reason"], late["status"]) == ("not-pending", "completed")


@pytest.mark.parametrize(
    ("who", "tool", "arguments", "reason"),
    [
        ("b", "team_claim_task", {"taskId": "t2"}, "not-ready"),
        ("b", "team_claim_task", {"taskId": "t3"}, "not-assignee"),
        ("b", "team_claim_task", {"taskId": "t3", "memberId": "a"}, "not-captain"),
        ("b", "team_update_task", {"taskId": "t1", "status": "completed"}, "not-assignee"),
        ("b", "team_update_task", {"taskId": "t2", "status": "claimed"}, "not-ready"),
        ("b", "team_update_task", {"taskId": "t2", "status": "completed"}, "invalid-transition"),
        ("b", "team_update_task", {"taskId": "t9", "status": "failed"}, "unknown-task"),
        ("captain", "team_create_task", task(None, "t9"), "unknown-task"),
        ("captain", "team_create_task", task("z"), "unknown-member"),
        (
            "captain",
            "team_update_task",
            {"taskId": "t1", "status": "pending", "dependencies": '["t2"]'},
            "dependency-cycle",
        ),
    ],
)
async def test_a_wrong_move_changes_nothing(team, who, tool, arguments, reason):
    crew = await team("a b", [task("a"), task("b", "t1"), task("a")])
    before = await crew.tasks()

    receipt = await (crew.captain if who == "captain" else crew[who]).call(tool, **arguments)

    assert (receipt["reason"], await crew.tasks()) == (reason, before)


async def test_a_repeated_task_returns_the_first_id(team):
    crew = await team("a")

    first, again = [await crew.captain.call("team_create_task", **task("a")) for _ in range(2)]

    assert again == first | {"existed": True}


async def test_a_failing_check_refuses_with_evidence_and_dependents_stay_blocked(team):
    check = {"type": "text-in-file", "target": "Summary", "path": "report.md"}
    crew = await team("a", [task("a", checks=[check]), task("a", "t1")])
    report = Path(crew.captain.state.cwd, "report.md")
    report.write_text("Nothing yet")

    refused = await crew.finish("a")

    assert refused["checks"][0]["evidence"] == "no line contains the target"
    assert (await crew.causes())["t2"] == "dependency"
    report.write_text("# Summary")
    done = await crew["a"].call("team_update_task", taskId="t1", status="completed")
    assert done["checks"] == ["1: # Summary"]


async def test_an_error_ends_the_wait_at_once_and_a_late_update_is_refused(world, team, pass_time):
    crew = await team("a b", [task("a")])
    await crew.take("a")

    async with waiting(world, crew.captain, taskId="t1") as woken:
        await crew["a"].end_turn("error", error="401 no key")
    await crew.captain.call("team_update_task", taskId="t1", status="pending", assignee="b")

    assert (woken["wokenBy"], "401 no key" in woken["note"]) == ("task-stalled", True)
    late = await crew["a"].call("team_update_task", taskId="t1", status="completed")
    assert late["reason"] == "not-assignee"
    assert await news(crew, pass_time) == []
    assert await crew.take("b") == "t1"


async def test_silence_never_ends_a_claim_and_the_status_names_the_approval(world, team, pass_time):
    crew = await team("a b", [task("a")])
    await crew.take("a")
    await pass_time(40 * 60_000)
    asked = await crew["a"].call(
        "model_call", provider="scripted", model="deepseek-pro", prompt="x"
    )
    await crew["a"].end_turn()

    refused = await crew["b"].call("team_claim_task", taskId="t1")

    assert refused["reason"] == "already-claimed"
    assert asked["approvalId"] in (await crew.tasks())["t1"]["why"]


async def test_a_failed_dependency_ends_the_wait_and_the_captain_can_mend_it(world, team):
    crew = await team("a", [task("a"), task("a", "t1"), task("a", "t2")])

    async with waiting(world, crew.captain, taskId="t3") as woken:
        await crew.finish("a", "failed", "No disk")

    assert (woken["wokenBy"], woken["taskId"]) == ("task-failed", "t1")
    assert (await crew.tasks())["t3"]["why"] == "it depends on t1, which is failed"
    await crew["a"].end_turn()
    await crew.captain.call("team_update_task", taskId="t1", status="pending")
    await crew.finish("a", "failed")
    await crew["a"].end_turn()
    await crew.captain.call("team_update_task", taskId="t2", status="pending", dependencies=[])
    assert await crew.take("a") == "t2"


async def test_the_second_of_two_waits_on_each_other_names_the_cycle(world, team, pass_time):
    crew = await team("a b", [task("a"), task("b")])
    for name in "ab":
        await crew.take(name)

    async with waiting(world, crew["a"], taskId="t2") as first:
        second = await crew["b"].call("team_wait", memberId="a")
        await crew["b"].end_turn()
        assert await crew.causes() == {"t1": "waiting", "t2": "deadlock"}
        await crew.captain.call("team_delete")

    assert (second["wokenBy"], second["cycle"]) == ("deadlock", ["b", "a", "b"])
    assert first["wokenBy"] == "team-deleted"


async def test_a_wait_looks_first_and_hears_only_whom_it_waits_for(world, team):
    crew = await team("a b c", [task("c")])
    await crew.finish("c")
    await crew.captain.call("team_send_message", to="a", text="Wake up")

    assert (await crew["a"].call("team_wait", taskId="t1"))["wokenBy"] == "task-completed"
    assert (await crew["a"].call("team_wait"))["from"] == crew.captain.id
    await crew["a"].step()
    async with waiting(world, crew["a"], memberId="b") as woken:
        await crew["c"].call("team_send_message", to="a", text="Not this")
        await crew["b"].call("team_send_message", to="a", text="This")
    assert woken == {"ok": True, "wokenBy": "message", "from": crew["b"].id}


async def test_completions_wake_the_captain_once_and_only_at_the_end(team, pass_time):
    names = "abcde"
    crew = await team(" ".join(names), [task(name) for name in names])
    for name in names[:-1]:
        await crew.finish(name, output=f"by {name}")
    assert await news(crew, pass_time, GRACE_MS) == []

    await crew.finish("e", output="by e")

    (text,) = await news(crew, pass_time)
    assert "All tasks are done: 5 completed" in text
    assert all(f'"by {name}"' in text for name in names)


async def test_the_captain_is_told_of_an_idle_holder_once(team, pass_time, cli):
    crew = await team("a", [task("a")])
    await crew.take("a")
    await crew["a"].end_turn(last_words="I am not sure")

    assert await news(crew, pass_time) == []
    assert "ended its turn without reporting" in (await news(crew, pass_time, GRACE_MS))[0]
    assert await news(crew, pass_time, GRACE_MS) == []
    assert (await crew.captain.call("team_status"))["members"][0]["lastWords"] == "I am not sure"
    assert "ended its turn without reporting" in cli.ok("status")


@pytest.mark.parametrize(
    ("outcome", "resumed"), [(None, True), ("aborted", True), ("stopped", False)]
)
async def test_a_turn_cut_off_by_a_restart_goes_on_but_a_stopped_one_does_not(
    world, team, outcome, resumed
):
    crew = await team("a", [task("a")])
    await crew.take("a")
    if outcome:
        await crew["a"].end_turn(outcome)

    await world.node.restart()
    await crew.captain.load()
    await crew.schedule()
    await crew.schedule()

    assert ["Task t1 is yours" in text for text in crew["a"].inbox] == [True] * resumed


async def test_the_status_stays_small_and_a_long_task_is_read_whole(team):
    crew = await team("a", [task("a") for _ in range(40)])
    long = "".join(f"{n:07}\n" for n in range(8000))
    for n in range(40):
        await crew.finish("a", output=long if n == 0 else "x" * 4096)

    status = await crew.captain.call("team_status")
    (start,) = (await crew.captain.call("team_status", taskId="t1"))["tasks"]
    (rest,) = (await crew.captain.call("team_status", taskId="t1", offset=start["nextOffset"]))[
        "tasks"
    ]

    assert len(json.dumps(status, ensure_ascii=False, separators=(",", ":"))) < 8000
    assert start["output"] + rest["output"] == long
    assert (await crew.captain.call("team_status", offset=38))["tasks"][0]["id"] == "t39"
