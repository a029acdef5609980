"""Which of a run's tasks get an agent, and when."""

import pytest

FREE = "after: none"


@pytest.fixture
def held_check(tmp_path):
    """A check that fails on a file called bad, and with any new file waits for `release`."""
    (hold := tmp_path / "hold").touch()

    class Held:
        checks = (f"while test -e {hold} && ls *.new; do sleep 0.02; done; test ! -e bad",)
        release = hold.unlink

    return Held


async def test_the_next_task_starts_as_soon_as_one_is_handed_in(fake_run, held_check):
    await fake_run.launch(*"ABCD", parallel=True, agents=1, window=1, checks=held_check.checks)

    earlier = [await fake_run.do(task, {f"{task}.new": ""}) for task in ("t1", "t2", "t3")]

    await fake_run.until("t3", cause="merging")
    assert "t4-developer" not in await fake_run.staff()  # The queue is full.
    held_check.release()
    assert (await fake_run.agent("t4-developer")).copy == earlier[0].copy


async def test_a_task_that_is_sent_back_waits_for_room_with_its_work_and_conversation(
    fake_run, held_check
):
    await fake_run.launch("A", "B", "C", parallel=True, agents=1, checks=held_check.checks)
    first = await fake_run.do("t1", {"a.new": "", "bad": ""})
    second = await fake_run.agent("t2-developer")

    held_check.release()
    await fake_run.until("t1", cause="queued")
    assert first.state.inbox == [] and (await fake_run.progress()).rows[0].stage == "sent back"
    await fake_run.launch(parallel=True, agents=1, checks=held_check.checks)
    second = await fake_run.agent("t2-developer", "carry on")
    assert (await fake_run.details("t1"))["cause"] == "queued"
    (second.copy / "b").touch()
    await second.end_turn()

    again = await fake_run.agent("t1-developer", "A check fails")
    assert (again.id, (again.copy / "a.new").exists()) == (first.id, True)
    assert "t3-developer" not in await fake_run.staff()


@pytest.mark.parametrize("is_lost", [False, True], ids=["kept", "lost"])
async def test_a_task_that_has_moved_up_waits_for_room_and_a_fresh_session_after_a_restart(
    fake_run, held_check, is_lost
):
    models = ["scripted/deepseek-flash", "scripted/deepseek-pro"]
    options = {"parallel": True, "agents": 1, "checks": held_check.checks, "models": models}
    await fake_run.launch("A", "B", **options)
    first = await fake_run.do("t1", {"a.new": "", "bad": ""})
    await fake_run.agent("t2-developer")
    held_check.release()
    await fake_run.until("t1", cause="queued")
    if is_lost:
        del fake_run.world.dsh.stored[first.id]

    await fake_run.launch(**options)

    second = await fake_run.agent("t2-developer", "carry on")
    await fake_run.until("t1", cause="queued")
    (second.copy / "b").touch()
    await second.end_turn()
    assert (await fake_run.agent("t1-developer", "A check fails")).id != first.id
    assert str((await fake_run.staff())["t1-developer"].rights.route) == models[1]


async def test_the_task_with_the_longest_chain_behind_it_goes_first(fake_run):
    plan = (
        ["A", FREE],
        ["B", FREE],
        ["C", "after: 2"],
        ["D", FREE],
        ["E", "after: 4"],
        ["F", "after: 5"],
    )
    await fake_run.launch(*plan, agents=2)

    await fake_run.agent("t4-developer")

    assert set(await fake_run.staff()) == {"t4-developer", "t2-developer"}


async def test_tasks_that_name_the_same_file_do_not_run_at_once(fake_run):
    check = "check: `test ! -e all.py`"
    plan = (
        ["Edit src/a.py", "As PLAN.md says.", check],
        "Tidy A.py",
        ["Add b.py, see PLAN.md", check],
    )
    await fake_run.launch(*plan, parallel=True)

    await fake_run.agent("t3-developer")
    assert set(await fake_run.staff()) == {"t1-developer", "t3-developer"}
    assert "it waits for t1, which also names a.py" in str(await fake_run.details("t2"))

    await fake_run.do("t1", {"one": ""})
    assert ((await fake_run.agent("t2-developer")).copy / "one").exists()
