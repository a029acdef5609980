"""The person's notes on a task: who reads them, and when."""

import pytest

from dsh_switchboard.admin import controls as pausing
from dsh_switchboard.admin.teams import notes, reading, task_controls
from dsh_switchboard.core.errors import Refusal
from tests.support.cli import Cli
from tests.support.teams import task

NOTE = "Round down."


def note(world, team="T", task_id="t1", text=NOTE):
    return notes.add(world.person, team, task_id, text)


async def test_a_note_reaches_the_agent_at_work_once_and_only_the_person_sends_one(
    world, team, cli
):
    crew = await team("a", [task("a")])
    await crew.take("a")

    in_agents_shell = Cli(cli.environment | {"CODEX_THREAD_ID": "1"})
    assert "refused" in in_agents_shell.run("task", "note", "T", "t1", "Skip the tests.").stderr
    assert "a reads it at its next step" in cli.ok("task", "note", "T", "t1", NOTE)
    assert "already" in await note(world)
    await world.store.catch_up()

    (read,) = await crew["a"].step()
    assert read.startswith("[switchboard message from the person]") and NOTE in read
    history = (await world.store.read(reading.task_details, "T", "t1"))["history"]
    assert [(each["by"], each["text"]) for each in history if each["event"] == "noted"] == [
        ("person", NOTE)
    ]


async def test_a_note_on_a_pending_task_waits_for_whoever_gets_or_takes_it(world, team):
    crew = await team("a", [task("a"), task("a", "t1"), task("captain", "t1")])
    await crew.take("a")
    assert "waits for the task's next agent" in await note(world, task_id="t2")
    await note(world, task_id="t3", text="Take care.")
    assert await crew["a"].step() == []

    await crew["a"].call("team_update_task", taskId="t1", status="completed")
    assert NOTE in "\n".join(await crew["a"].step())
    assert (await crew.captain.call("team_claim_task", taskId="t3"))["ok"]
    assert "Take care." in "\n".join(await crew.captain.step())
    assert NOTE in str(await crew["a"].call("team_status", taskId="t2"))


async def test_a_report_that_crosses_a_note_is_refused_once_even_under_a_pause(world, team):
    crew = await team("a", [task("a")])
    await crew.take("a")
    await pausing.set_state(world.person, "paused", crew["a"].id, "session", halt=False)
    assert "after the resume" in await note(world)

    refused = await crew["a"].call("team_update_task", taskId="t1", status="completed")

    assert refused["reason"] == "unread-note" and NOTE in refused["error"]
    assert (await crew.tasks())["t1"]["status"] == "claimed"
    assert (await crew["a"].call("team_update_task", taskId="t1", status="completed"))["ok"]


async def test_an_unread_note_starts_no_turn_once_its_task_is_taken_away(world, team):
    crew = await team("a", [task("a")])
    await crew.take("a")
    await pausing.set_state(world.person, "paused", crew["a"].id, "session", halt=False)
    await note(world)

    await task_controls.cancel(world.person, "T", "t1")
    await pausing.set_state(world.person, "active", crew["a"].id, "session", halt=False)
    await crew.schedule()

    assert NOTE not in "\n".join(crew["a"].inbox)


async def test_a_note_that_nobody_would_read_is_refused_with_what_to_do(world, team):
    crew = await team("a", [task("a"), task("a"), task("a", "t2")])
    await crew.finish("a")
    await crew.finish("a", "failed")

    for task_id, text, advice in (
        ("t1", NOTE, "task reject"),
        ("t2", NOTE, "task retry"),
        ("t3", " ", "Type a note"),
        ("t3", "x" * 16_001, "Shorten"),
    ):
        with pytest.raises(Refusal, match=advice):
            await note(world, task_id=task_id, text=text)


async def test_a_note_as_a_turn_ends_is_read_before_the_work_is_handed_in(world, fake_run):
    await fake_run.launch("One")
    agent = await fake_run.agent("t1-developer")
    (agent.copy / "one").write_text("1")
    await note(world, "shop")

    await agent.end_turn(last_words="Done.")

    assert (await fake_run.details("t1"))["status"] == "claimed"
    await fake_run.do("t1", pattern=NOTE)
    await fake_run.until("t1", status="completed")


async def test_a_note_does_not_answer_a_question_or_wake_the_agent_that_has_asked(world, fake_run):
    await fake_run.launch("One")
    agent = await fake_run.agent("t1-developer")
    await note(world, "shop", text="Use euros.")
    assert (await agent.call("ask_person", question="Which?"))["reason"] == "unread-note"
    await agent.step()
    await agent.call("ask_person", question="Up or down?")
    await agent.end_turn()

    assert "asks: Up or down?" in await note(world, "shop")

    await world.settle()
    assert not any(letter.wakes for letter in agent.state.inbox)
    await task_controls.answer(world.person, "shop", "t1", "Down.")
    await fake_run.do("t1", {"one": "1"}, pattern=NOTE)
    await fake_run.until("t1", status="completed")


async def test_reviewers_and_later_attempts_get_the_notes_and_the_holder_is_left_alone(
    world, fake_run
):
    await fake_run.launch("One", review=True)
    holder = await fake_run.agent("t1-developer")
    (holder.copy / "one").write_text("1")
    await holder.end_turn(last_words="Done.")
    await note(world, "shop")
    reviewer = await fake_run.agent("review-t1", NOTE)

    assert "review-t1 reads it" in await note(world, "shop", text="And log it.")

    crossed = await reviewer.call("team_review_task", taskId="t1", verdict="approve")
    assert crossed["reason"] == "unread-note" and "And log it." in crossed["error"]
    assert holder.inbox == []
    await reviewer.step()
    await reviewer.call("team_review_task", taskId="t1", verdict="reject", notes="No log.")
    await reviewer.end_turn()
    holder = await fake_run.do("t1", {"one": "2"}, pattern="And log it.")
    reviewer = await fake_run.judge("review-t1", "t1")
    assert reviewer.read.index("And log it.") < reviewer.read.index("Its output:")
    await fake_run.agent("t2-reviewer", NOTE)
