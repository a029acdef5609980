"""The same command goes on with a run, on the fake host with real git."""

from dataclasses import replace

import pytest

from dsh_switchboard.admin import pruning
from dsh_switchboard.admin.runs import folders, hosting, result, result_text
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.teams import controls, corrections, reading, task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import branches
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.run_rules import staffing
from dsh_switchboard.services.money import caps


async def statuses(fake_run):
    tasks = result.as_object(await fake_run.result())["tasks"]
    return {f"{each['id']} {each['title']}": each["status"] for each in tasks}


async def test_a_reached_cap_loses_nothing_and_what_was_spent_still_counts(fake_run, world, spend):
    await fake_run.launch("A", "B", usd=1)
    await fake_run.do("t1", {"a": "1"})
    agent = await fake_run.agent("t2-developer")
    (agent.copy / "half").write_text("done")
    await spend(agent, 1_500_000)
    await agent.step()

    assert (await fake_run.standstill()).state == "capped"
    await fake_run.launch(usd=1.5)
    assert (await fake_run.standstill()).state == "capped"

    assert "$2.00, of which $1.50 is spent" in await fake_run.launch(usd=2)
    again = await fake_run.do("t2", pattern="carry on")
    assert again.id == agent.id and again.read.count("[team message from") == 1
    assert (await fake_run.progress()).cap.spent == 1_500_000_000
    await fake_run.end_as_done()
    assert fake_run.shop.git("show", "switchboard/shop:half") == "done"
    assert [each["usd"] for each in result.as_object(await fake_run.result())["tasks"]] == [0, 1.5]
    assert await world.store.read(caps.everything) == []


@pytest.mark.slow_on_server
async def test_an_agent_whose_conversation_is_lost_is_replaced_in_its_copy(fake_run, world):
    await fake_run.launch(["A", "In cents."])
    lost = await fake_run.agent("t1-developer")
    (lost.copy / "half").write_text("done")
    await world.node.stop()
    del world.dsh.stored[lost.id]

    await fake_run.launch()
    heir = await fake_run.do("t1", pattern="In cents.")

    await fake_run.until("t1", status="completed")
    assert heir.id != lost.id and fake_run.shop.git("show", "switchboard/shop:half") == "done"


@pytest.mark.slow_on_server
async def test_a_new_sidecar_takes_up_a_run_that_has_no_agent_just_then(
    fake_run, world, monkeypatch
):
    with monkeypatch.context() as patched:
        patched.setattr(staffing, "adjust", lambda snapshot: False)
        await fake_run.launch("One")
        await world.node.stop_sidecar()

    await world.node.start_sidecar()

    await fake_run.agent("t1-developer", "Task t1 is yours")


@pytest.mark.slow_on_server
async def test_an_agent_that_had_not_begun_is_told_the_plan_as_it_is_now(
    fake_run, world, monkeypatch
):
    async def has_started():
        return any(not each.reserved_by for each in (await fake_run.staff()).values())

    with monkeypatch.context() as patched:
        patched.setattr(assignments, "hand_out", lambda snapshot: None)
        await fake_run.launch("One")
        await world.eventually(has_started)
        await world.node.stop()
    fake_run.shop.write("PLAN.md", "# Shop\n\nOther prose.\n\n- [ ] One\n")

    await fake_run.launch()

    assert "Keep it simple." not in (await fake_run.agent("t1-developer", "Other prose.")).read


async def test_a_changed_plan_is_shown_and_followed(fake_run):
    await fake_run.launch("Landed", ["Reworded", "Old words."], "Removed", "Ticked", "Kept")
    await fake_run.do("t1", {"a": "1"})
    before = await fake_run.agent("t2-developer", "Old words.")
    fake_run.shop.write(
        "PLAN.md",
        "# Renamed\n\nOther prose.\n\n- [ ] New\n- [ ] Landed\n  With more.\n"
        "- [ ] Reworded\n  New words.\n- [x] Ticked\n- [ ] Kept\n",
    )

    shown = await fake_run.launch(checks=["true"])

    assert shown.partition("Since the last time:\n")[2].partition("\n\n")[0].split("\n") == [
        "  added: 1 New",
        "  ticked or removed: 3 Removed",
        "  ticked or removed: 4 Ticked",
        "  changed, but is done and stays so: 2 Landed",
        "  changed: 3 Reworded",
        "  in another order: 5",
        "  changed: the plan's prose",
        "  check added: true",
    ]
    await fake_run.do("t6", {"new": "1"}, pattern="Other prose.")
    assert (await fake_run.do("t2", {"b": "1"}, pattern="New words.")).id != before.id
    await fake_run.do("t5", {"c": "1"})
    assert (await fake_run.standstill()).state == "done"
    assert fake_run.landed() == ["Landed (t1)", "New (t6)", "Reworded (t2)", "Kept (t5)"]
    assert set(await statuses(fake_run)) == {"1 New", "2 Landed", "3 Reworded", "5 Kept"}


@pytest.mark.slow_on_server
async def test_a_run_that_is_done_goes_on_only_for_new_tasks_of_the_same_plan(fake_run):
    await fake_run.launch("A")
    await fake_run.do("t1", {"a": "1"})
    await fake_run.end_as_done()
    first = fake_run.id

    assert (await fake_run.decide()).has_nothing_to_do
    assert (await fake_run.result()).state == "done"  # Its process was killed before it said so.
    await fake_run.launch("A", "B")
    await fake_run.do("t2", {"b": "1"})
    await fake_run.end_as_done()
    assert (fake_run.id, fake_run.landed()) == (first, ["A (t1)", "B (t2)"])

    await fake_run.launch("Another feature")
    await fake_run.do("t1", {"c": "1"})
    await fake_run.until("t1", status="completed")
    assert fake_run.landed("switchboard/shop-2") == ["Another feature (t1)"]


@pytest.mark.slow_on_server
async def test_starting_afresh_keeps_the_old_branch_and_its_unfinished_work(fake_run, world):
    await fake_run.launch("A", "B")
    await fake_run.do("t1", {"a": "1"})
    ((await fake_run.agent("t2-developer")).copy / "half").write_text("done")
    old = fake_run.id

    await fake_run.launch(fresh=True)

    async def kept():
        return (await world.store.read(branches.get, old)).kept

    (ref,) = await world.eventually(kept)
    assert fake_run.shop.git("show", f"{ref}:half") == "done"
    stopped = replace(await fake_run.result(), state="stopped")
    assert "without --fresh" in result_text.paragraphs(stopped, was_fresh=True)[0]
    assert not ((await fake_run.agent("t1-developer")).copy / "a").exists()
    assert (fake_run.landed(), fake_run.landed("switchboard/shop-2")) == (["A (t1)"], [])
    assert [cap.key for cap in await world.store.read(caps.everything)] == [fake_run.id]


@pytest.mark.slow_on_server
async def test_what_the_end_of_its_team_cancelled_comes_back_but_not_what_the_person_did(
    fake_run, world
):
    await fake_run.launch("A", "B", parallel=True)
    await fake_run.agent("t1-developer")
    await task_controls.cancel(world.person, "shop", "2")
    await fake_run.until("t2", status="cancelled")
    await controls.end(world.person, "shop")
    assert (await fake_run.standstill()).state == "stopped"

    await fake_run.launch(parallel=True)
    await fake_run.do("t1", {"a": "1"})

    assert (await fake_run.standstill()).state == "failed"
    assert await statuses(fake_run) == {"1 A": "completed", "2 B": "cancelled"}


@pytest.mark.slow_on_server
async def test_a_start_that_is_killed_before_its_team_is_stored_leaves_no_stray_branch(
    fake_run, world, monkeypatch
):
    order = (await fake_run.decide("A")).order
    orders.leave(folders.of(world.hub.settings, order.key), order)
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(branches, "add", lambda *_: 1 / 0)
        await hosting.start(world.hub, order)
    head = fake_run.shop.commit("Meanwhile", {})

    await fake_run.launch()

    listed = fake_run.shop.git("branch", "--list", "switchboard/*", "--format=%(objectname)")
    assert listed == head


@pytest.mark.slow_on_server
async def test_pruning_removes_the_conversations_of_a_run_only_once_it_is_done(fake_run, world):
    await fake_run.launch("A")
    folder = folders.of(world.hub.settings, (await fake_run.decide()).order.key)
    (folder / "dsh").mkdir(parents=True)

    await pruning.prune(world.hub.settings, world.store, age_ms=0)
    assert folder.exists()
    await fake_run.do("t1", {"a": "1"})
    await fake_run.end_as_done()
    await pruning.prune(world.hub.settings, world.store, age_ms=0)

    assert not folder.exists() and (await fake_run.decide()).earlier is None


@pytest.mark.slow_on_server
async def test_a_run_that_is_not_running_says_how_to_go_on(fake_run, world):
    await fake_run.launch("A", words=["run", "PLAN.md", "--usd", "10"])
    await world.node.restart()

    details = await world.store.read(reading.team_details, fake_run.id)

    assert details["state"] == "offline"
    assert details["notice"].endswith("&& switchboard run PLAN.md --usd 10`.")


@pytest.mark.slow_on_server
async def test_the_next_plan_in_the_same_file_is_not_taken_for_a_run_that_is_done(fake_run):
    await fake_run.launch("Coupons", "Docs")
    await fake_run.do("t1", {"a": "1"})
    await fake_run.do("t2", {"b": "1"})
    await fake_run.end_as_done()

    for tasks in (["Refunds", "Docs"], ["Coupons", ["Docs", "Of refunds."], "Refunds"]):
        with pytest.raises(Refusal, match=r'still lists: .*"Docs"\. Tick them'):
            await fake_run.decide(*tasks)
    fake_run.shop.git("branch", "-D", "switchboard/shop")
    with pytest.raises(Refusal, match="has been deleted"):
        await fake_run.decide("Coupons", "Docs", "Refunds")

    fake_run.shop.write("PLAN.md", "- [x] Coupons\n- [x] Docs\n- [ ] Refunds\n")
    start = await fake_run.decide()
    assert start.earlier is None and start.replaced.team.id == fake_run.id


@pytest.mark.slow_on_server
async def test_the_persons_steering_and_their_edits_of_the_plan_agree(fake_run, world):
    fake_run.shop.write("switchboard.toml", "[roles.frontend]\n")
    await fake_run.launch("Assigned", "Replaced", "Removed", parallel=True)
    await task_controls.assign(world.person, "shop", "1", "frontend", None)
    assigned = await fake_run.agent("t1-frontend")
    await task_controls.cancel(world.person, "shop", "2")

    await fake_run.launch("Assigned", "Another", parallel=True)

    with pytest.raises(Refusal, match="no longer in the plan"):
        await task_controls.retry(world.person, "shop", "t3", None)
    assert (await fake_run.agent("t1-frontend", "carry on")).id == assigned.id
    await fake_run.agent("t2-developer", "Another")

    await fake_run.launch("First", "Assigned", "Another", parallel=True)
    await corrections.correct(world.person, "shop", ["false"], task_id="1", setup=None)
    checked = [each for each in ("t1", "t2", "t4") if (await fake_run.details(each))["checks"]]
    assert checked == ["t4"]


@pytest.mark.slow_on_server
async def test_a_gap_that_the_person_has_cancelled_is_left_out(fake_run, world):
    await fake_run.launch("A", review=True)
    await fake_run.do("t1", {"a": "1"})
    await fake_run.judge("review-t1", "t1")
    await fake_run.judge("t2-reviewer", "t2", notes="- [ ] Unwanted\n- [ ] Wanted")
    await task_controls.cancel(world.person, "shop", "R1.1")

    await fake_run.launch()
    await fake_run.do("t4", {"b": "1"})

    assert (await fake_run.standstill()).state == "done"


@pytest.mark.slow_on_server
async def test_a_new_commit_reaches_a_run_that_has_landed_nothing_and_is_named_otherwise(fake_run):
    await fake_run.launch("A", "B", setup="cat needs")
    assert "setup" in (await fake_run.standstill()).why
    fix = fake_run.shop.commit("Fix", {"needs": "1"})

    assert "now starts from your last commit" in await fake_run.launch(setup="cat needs")
    await fake_run.do("t1", {"a": "1"})
    await fake_run.agent("t2-developer")
    assert fake_run.shop.git("rev-parse", "switchboard/shop~") == fix

    fake_run.shop.commit("Later", {})
    shown = await fake_run.launch(setup="cat needs")
    assert "lacks 1 of your commits" in shown and "B  (begun)" in shown


@pytest.mark.slow_on_server
async def test_the_result_tells_a_merged_branch_from_one_that_has_lost_a_task(fake_run):
    await fake_run.launch("A")
    await fake_run.do("t1", {"a": "1"})
    await fake_run.end_as_done()
    git, tip = fake_run.shop.git, fake_run.shop.git("rev-parse", "switchboard/shop")

    git("branch", "--force", "switchboard/shop", "main")
    lost = await fake_run.result()
    assert lost.state == "failed" and "no longer on" in "".join(result_text.paragraphs(lost))

    git("merge", tip)
    git("branch", "--delete", "switchboard/shop")
    merged = await fake_run.result()
    assert (merged.state, result_text.paragraphs(merged)[-1]) == ("done", "The branch is merged.")
    assert "no longer on" not in "".join(result_text.paragraphs(merged))
