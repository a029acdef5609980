"""What a run decides with no captain, on the fake host with real git."""

import pytest

from dsh_switchboard.admin import controls as pausing
from dsh_switchboard.admin import waiting
from dsh_switchboard.admin.runs import result, result_text
from dsh_switchboard.admin.teams import attention, controls, task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import alerts
from dsh_switchboard.features.teams.jobs import preparing
from dsh_switchboard.features.teams.run_rules import watchdog
from dsh_switchboard.features.teams.scheduler import outages
from dsh_switchboard.host.sessions import StepEnded
from tests.support.teams import task

pytestmark = pytest.mark.slow_on_server

FREE = "after: none"


async def test_each_task_has_a_fresh_agent_that_knows_the_plan_and_its_dependencies(
    fake_run, world
):
    fake_run.shop.write("switchboard.toml", '[roles.frontend]\nprompt = "Use plain CSS."\n')
    fake_run.shop.write("design.md", "Round down.")
    fake_run.shop.write("PLAN.md", "")
    await fake_run.launch(["Price", "In cents."], ["Show it", "role: frontend"], checks=["true"])

    first = await fake_run.do("t1", {"price": "2\n"}, words="It is 2 now.")
    second = await fake_run.do("t2", {"page": "2\n"}, role="frontend")

    assert (await fake_run.standstill()).state == "done"
    assert fake_run.landed() == ["Price (t1)", "Show it (t2)"]
    assert "In cents." in first.read and "Show it" not in first.read
    assert all(each in second.read for each in ("Keep it simple.", "It is 2 now.", "plain CSS"))
    assert "In cents." not in second.read and "plain CSS" not in first.read
    assert second.state.instructions.startswith(first.state.instructions)
    assert first.state.instructions.endswith("these checks:\ntrue")
    assert first.id != second.id and first.copy == second.copy
    assert (first.copy.parents[1] / "plan" / "design.md").read_text() == "Round down."
    assert not any(each.host for each in world.dsh.stored.values())


async def test_a_task_too_long_for_a_prompt_reaches_its_agent_as_a_file(fake_run):
    await fake_run.launch(["Long " + "title " * 40, "长" * 30_000 + " The end."])

    agent = await fake_run.agent("t1-developer", "That is only the start")

    (file,) = (agent.copy.parents[1] / "plan").glob("text-*")
    assert str(file) in agent.read and len(agent.read) < 20_000
    assert "The end." in file.read_text(encoding="utf-8")


async def test_no_more_tasks_run_at_once_than_there_may_be_agents(fake_run):
    await fake_run.launch("A", "B", "C", "D", parallel=True, agents=2)

    await fake_run.agent("t2-developer")
    assert set(await fake_run.staff()) == {"t1-developer", "t2-developer"}
    first = await fake_run.do("t1", {"a": "1"})
    await fake_run.until("t1", status="completed")
    await fake_run.do("t3", {"c": "1"})

    assert (await fake_run.agent("t4-developer")).copy == first.copy


async def test_a_task_that_changes_nothing_goes_back_once_and_holds_up_only_its_dependents(
    fake_run,
):
    await fake_run.launch("Idle", "After it", ["Apart", FREE])

    await fake_run.do("t1", words="All set!")
    await fake_run.do("t1", words="I would rather not.", pattern="No file has changed")
    await fake_run.do("t3", {"c": "1"})

    assert (await fake_run.standstill()).state == "failed"
    idle, after, apart = result.as_object(await fake_run.result())["tasks"]
    assert idle["failure"] == "It changed nothing. Its agent said: I would rather not."
    assert (idle["attempts"], after["status"], apart["status"]) == (2, "pending", "completed")


async def test_an_agent_can_report_that_nothing_needs_changing_if_the_checks_agree(fake_run):
    await fake_run.launch("Exists", ["Missing", "check: `test -f b`"], parallel=True)

    for task_id in ("t1", "t2"):
        agent = await fake_run.agent(f"{task_id}-developer")
        await agent.call("task_report", outcome="nothing-to-change", reason="It is there.")
        await agent.end_turn()
    await fake_run.do("t2", {"b": "1"}, pattern="A check fails")

    assert (await fake_run.standstill()).state == "done"
    said = result_text.paragraphs(await fake_run.result())
    assert said[0] == "Needed no change, so there is no commit:\n  1 Exists: It is there."
    assert fake_run.landed() == ["Missing (t2)"]


async def test_the_work_of_an_agent_that_gives_up_is_offered_to_the_next_launch(fake_run):
    await fake_run.launch("Hard")
    first = await fake_run.agent("t1-developer")
    (first.copy / "half").write_text("done")

    await first.call("task_report", outcome="failed", reason="The API is gone.")
    await first.end_turn()
    assert (await fake_run.standstill()).state == "failed"
    await fake_run.launch()
    second = await fake_run.agent("t1-developer", "The API is gone.")

    commit = second.read.partition("`git merge ")[2][:40]
    assert fake_run.shop.git("show", f"{commit}:half") == "done"
    assert second.id != first.id and fake_run.landed() == []


async def test_a_question_goes_to_the_person_while_the_other_tasks_go_on(fake_run, world):
    await fake_run.launch("Choose", ["Other", FREE], agents=1, review=True)
    asker = await fake_run.agent("t1-developer")
    (asker.copy / "draft").write_text("1")

    await asker.call("ask_person", question="Euros or dollars?")
    await asker.end_turn()
    await fake_run.do("t2", {"b": "1"})
    await fake_run.judge("review-t2", "t2")

    standstill = await fake_run.standstill()
    assert (standstill.state, standstill.may_pass) == ("waiting", True)
    (listed,) = await world.store.read(lambda tx: waiting.everything(tx, attention.ranked(tx)))
    assert listed.text == "t1 of Shop asks: Euros or dollars?"
    (alert,) = await world.store.read(lambda tx: list(alerts.of_teams(tx)))
    assert (alert.event.kind, alert.wait_ms) == ("question", 0) and "Euros" not in alert.event.text

    await fake_run.launch(agents=1, review=True)
    await task_controls.answer(world.person, "shop", "1", "Euros.")
    with pytest.raises(Refusal, match="No question"):
        await task_controls.answer(world.person, "shop", "1", "Euros.")
    assert (await fake_run.do("t1", pattern="Euros.")).id == asker.id
    assert "The person has answered:\nEuros." in (await fake_run.judge("review-t1", "t1")).read


async def test_reviews_are_fresh_and_the_last_one_adds_tasks_for_two_rounds_at_most(fake_run):
    await fake_run.launch("Price", review=True)

    author = await fake_run.do("t1", {"price": "2\n"})
    first = await fake_run.judge("review-t1", "t1", notes="Make it 3.")
    assert (await fake_run.do("t1", {"price": "3\n"}, pattern="Make it 3.")).id == author.id
    second = await fake_run.judge("review-t1", "t1")
    assert first.id != second.id and (second.copy / "price").read_text() == "3\n"

    gaps = "- [ ] Document it\n  check: `false`\n- [ ] Test it"
    whole = await fake_run.judge("t2-reviewer", "t2", notes=gaps)
    assert "Keep it simple." in whole.read and "git diff" in whole.read
    for task_id in ("t3", "t4"):
        await fake_run.do(task_id, {task_id: "1"})
        await fake_run.judge(f"review-{task_id}", task_id)
    await fake_run.judge("t5-reviewer", "t5", notes="The changelog lacks it.")
    await fake_run.do("t6", {"changelog": "1"})
    await fake_run.judge("review-t6", "t6")

    assert (await fake_run.standstill()).state == "done"
    tasks = result.as_object(await fake_run.result())["tasks"]
    assert [(each["id"], each["title"]) for each in tasks] == [
        ("1", "Price"),
        ("R1.1", "Document it"),
        ("R1.2", "Test it"),
        ("R2.1", "The changelog lacks it."),
    ]


async def test_no_verdict_is_a_no(fake_run):
    await fake_run.launch("Price", review=True)
    await fake_run.do("t1", {"price": "2\n"})

    for _ in range(3):
        await (await fake_run.agent("review-t1")).end_turn(last_words="Looks good to me.")

    assert (await fake_run.standstill()).state == "failed"
    assert "gave no verdict" in (await fake_run.details("t1"))["failure"]
    assert fake_run.landed() == []


async def test_a_rejected_key_ends_the_run_and_another_error_only_its_task(fake_run):
    await fake_run.launch("A", "B", parallel=True)

    for _ in range(3):
        await (await fake_run.agent("t1-developer")).end_turn("error", error="400 Too long")
    await fake_run.until("t1", status="failed")
    second = await fake_run.agent("t2-developer")
    await second.end_turn("error", error="401 Bad key", error_code="AUTH")

    standstill = await fake_run.standstill()
    assert not standstill.may_pass and "Correct its key" in standstill.why
    await fake_run.launch(parallel=True, models=["Scripted/DeepSeek-Pro"])
    again = await fake_run.agent("t2-developer", "carry on")
    assert (again.id, again.state.model) == (second.id, "deepseek-pro")


async def test_a_setup_that_fails_at_first_ends_the_run_and_can_be_corrected(fake_run):
    await fake_run.launch("A", setup="echo No such package; false")

    standstill = await fake_run.standstill()
    assert "No such package" in standstill.why and "--setup" in standstill.why
    assert not standstill.may_pass

    assert "the setup was: echo No such" in await fake_run.launch(setup="true")
    await fake_run.do("t1", {"a": "1"})
    assert (await fake_run.standstill()).state == "done"


async def test_a_halt_leaves_it_waiting_for_the_person(fake_run, world):
    await pausing.set_state(world.person, "paused", "all", halt=True)
    await fake_run.launch("A")

    assert (await fake_run.standstill()).may_pass
    assert "halt" in (await fake_run.progress()).notes[0]
    await pausing.set_state(world.person, "active", "all")
    await fake_run.agent("t1-developer")


async def test_the_persons_controls_work_on_a_run(fake_run, world):
    fake_run.shop.write("switchboard.toml", "[roles.frontend]\n")
    await fake_run.launch("A", "B", "C", parallel=True, checks=["test ! -f bad"])
    agents = [await fake_run.agent(f"t{number}-developer") for number in (1, 2, 3)]

    await task_controls.cancel(world.person, "shop", "1")
    await task_controls.assign(world.person, "shop", "2", "Frontend", "Use CSS.")
    await controls.remove(world.person, "shop", "t3-developer")
    with pytest.raises(Refusal, match="A run has no captain"):
        await controls.hand_over(world.person, "shop", (await world.session()).id)

    await fake_run.do("t2", {"b": "1"}, role="frontend", pattern="Use CSS.")
    await fake_run.do("t3", {"c": "1"})
    assert (await fake_run.standstill()).state == "failed"
    assert not any(each.state.host for each in agents)
    await task_controls.retry(world.person, "shop", "t1", None)
    await fake_run.do("t1", {"a": "1"})
    assert (await fake_run.standstill()).state == "done"


async def test_only_its_own_dsh_does_its_work_whichever_other_is_open(fake_run, world):
    older = world.node
    own = await world.add_node("run")
    world.nodes.reverse()
    await fake_run.launch("A", checks=["true"])

    assert (await fake_run.do("t1", {"a": "1"})).state in own.dsh.stored.values()
    await fake_run.until("t1", status="completed")
    assert not older.dsh.commands.ran


async def test_the_person_can_give_the_verdict(fake_run, world):
    await fake_run.launch("A", review=True)
    await fake_run.do("t1", {"a": "1"})
    reviewer = await fake_run.agent("review-t1")

    await task_controls.reject(world.person, "shop", "1", "Make it 2.")
    await fake_run.do("t1", {"a": "2"}, pattern="Make it 2.")
    assert (await fake_run.agent("review-t1")).id != reviewer.id
    await task_controls.accept(world.person, "shop", "1")

    await fake_run.until("t1", status="completed")
    assert fake_run.shop.git("show", "switchboard/shop:a") == "2"


async def test_an_agent_that_cannot_be_started_ends_the_run(fake_run, world):
    world.dsh.fail("models.select")

    await fake_run.launch("A")

    assert "An agent cannot be started" in (await fake_run.standstill()).why
    assert not any(each.host for each in world.dsh.stored.values())


@pytest.fixture
async def stepping(world):
    """`await stepping(agent, digests)` reports steps to a watchdog, and waits for each look."""
    looks = []

    class Looks:
        def start_soon(self, look, *arguments):
            looks.append(look(*arguments))

    async def step(agent, digests, each=None, **more):
        for digest in digests:
            if each:
                await each()
            world.dsh.emit(StepEnded(session_id=agent.id, digest=str(digest), **more))
            await world.settle()
            while looks:
                await looks.pop()

    step.begin = lambda: watchdog.Watchdog(world.hub, Looks())
    return step


async def test_an_agent_that_goes_round_in_a_circle_is_stopped(fake_run, stepping):
    stepping.begin()
    await fake_run.launch("A")
    agent = await fake_run.agent("t1-developer")

    await stepping(agent, ["test", "edit1", "test", "edit2", "test"] + ["a", "b"] * 4)
    await stepping(agent, "a" * 9, tools=["job_output"])
    await stepping(agent, "b" * 9, tools=["bash"], seconds=30)
    assert (await fake_run.details("t1"))["status"] == "claimed"
    await stepping(agent, "ab")

    assert "in a loop" in (await fake_run.until("t1", status="failed"))["failure"]


@pytest.mark.parametrize(
    ("cents_a_step", "edits", "last_step", "why"),
    [(40, False, 15, "steps that changed no file"), (21, True, 25, "half of the cap")],
)
async def test_an_agent_is_stopped_before_it_spends_the_others_money(
    fake_run, stepping, spend, cents_a_step, edits, last_step, why
):
    stepping.begin()
    await fake_run.launch("A", "B", usd=10, parallel=edits, agents=1)
    agent = await fake_run.agent("t1-developer")

    async def work():
        await spend(agent, cents_a_step * 10_000)
        if edits:
            with (agent.copy / "log").open("a") as log:
                log.write("more")

    await stepping(agent, range(last_step - 1), work)
    assert (await fake_run.details("t1"))["status"] == "claimed"
    await stepping(agent, ["last"], work)

    assert why in (await fake_run.until("t1", status="failed"))["failure"]


async def test_an_agent_that_makes_no_progress_is_stopped_though_it_costs_little(
    fake_run, stepping, monkeypatch
):
    monkeypatch.setattr(watchdog, "STEPS_WITHOUT_PROGRESS", 10)
    stepping.begin()
    await fake_run.launch("A")
    agent = await fake_run.agent("t1-developer")

    await stepping(agent, range(10))
    (agent.copy / "price").write_text("2\n")
    await stepping(agent, range(10, 20))
    assert (await fake_run.details("t1"))["status"] == "claimed"
    (agent.copy / "price").write_text("1\n")  # Going back to an earlier state is no progress.
    await stepping(agent, range(20, 25))

    assert "no progress" in (await fake_run.until("t1", status="failed"))["failure"]


async def test_the_refs_of_landed_work_do_not_pile_up(fake_run, monkeypatch):
    monkeypatch.setattr(preparing, "TASKS_BETWEEN_PRUNES", 3)
    await fake_run.launch("[P] One", "[P] Two", "Three")
    await fake_run.do("t2", {"two": ""})
    await fake_run.until("t2", status="completed")
    await fake_run.do("t1", {"one": ""})
    await fake_run.do("t3", {"three": ""})
    await fake_run.until("t3", status="completed")

    # The second copy is still at the work of t2, which would look unsaved without its ref.
    refs = fake_run.shop.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/switchboard")
    assert refs.split() == ["landing", "merging", "t2-1", "t3-1"]
    await fake_run.end_as_done()
    assert fake_run.shop.git("for-each-ref", "refs/switchboard") == ""


async def test_an_agent_that_gets_on_may_spend_what_only_its_dependents_could(
    fake_run, stepping, spend
):
    stepping.begin()
    await fake_run.launch("A", "B", usd=10)
    agent = await fake_run.agent("t1-developer")
    await spend(agent, 6_000_000)

    await stepping(agent, range(30))

    assert (await fake_run.details("t1"))["status"] == "claimed"


async def test_its_dsh_does_no_work_for_a_team_of_a_chat(fake_run, world, coders):
    own = world.node
    await fake_run.launch("A")
    await world.add_node("chat")
    world.nodes.reverse()

    crew = await coders("a", [task("a")])
    await crew.do("a", "t1", {"a": "1"})

    await crew.until("t1", status="completed")
    assert not [each for each in own.dsh.commands.ran if crew.id in str(each)]


@pytest.mark.parametrize("has_been_served", [False, True])
async def test_an_empty_account_ends_it_only_at_the_start(fake_run, spend, has_been_served):
    await fake_run.launch("A")
    agent = await fake_run.agent("t1-developer")
    if has_been_served:
        await spend(agent, 100)

    await agent.end_turn("error", error="402 Insufficient Balance", error_code="QUOTA")

    standstill = (await fake_run.progress()).standstill
    assert standstill is None if has_been_served else "Add credit" in standstill.why


async def test_an_agent_that_ends_with_empty_replies_has_handed_in(fake_run, monkeypatch):
    monkeypatch.setattr(outages, "FIRST_RETRY_MS", 1)
    await fake_run.launch("A")

    for _ in range(2):
        agent = await fake_run.agent("t1-developer")
        (agent.copy / "a").write_text("1")
        await agent.end_turn("error", error="No content", error_code="EMPTY_RESPONSE")

    assert (await fake_run.standstill()).state == "done"
