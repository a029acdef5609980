"""A task's page in a browser: what it says, and what its buttons do."""

import pytest

from dsh_switchboard.admin.teams import task_rules
from tests.support.code import command
from tests.support.teams import task

pytestmark = pytest.mark.sqlite_only("It tests the page")

NOTE = "A note for its agent"
LONG_STORY = "I tried " + "very " * 200 + "hard, to the end."


async def hand_in(crew, pattern, output, files):
    await crew.mail("a", pattern)
    for name, text in files.items():
        (crew.copy("a") / name).write_text(text)
    await crew["a"].call("team_update_task", taskId="t1", status="completed", output=output)
    await crew["a"].end_turn()


async def turn_down(crew, notes):
    await crew.mail("b", "Review t1")
    await crew["b"].call("team_review_task", taskId="t1", verdict="reject", notes=notes)
    await crew["b"].end_turn()


async def test_accept_is_refused_for_work_that_came_after_the_page_was_opened(
    git_alone, coders, shop, phone
):
    crew = await coders("a b", [task("a", reviewer="b")])
    await hand_in(crew, "Task t1 is", "The first try.", {"price": "2"})
    await turn_down(crew, "Too dear.")
    await phone.open("task", team="T", task="t1")

    await hand_in(crew, "Too dear", "The second try.", {"price": "666"})
    await phone.shows("in review", "heading")
    await phone.type(NOTE, "Good enough.")
    await phone.press("Send note", "part of t1")
    await phone.type(NOTE, "Take it.")
    await phone.press("Accept", "has changed since you opened it")

    assert (await crew.details("t1"))["cause"] == "in-review"
    await phone.press("Accept", "It is accepted")
    await crew.until("t1", status="completed")
    assert shop.git("show", f"{crew.branch}:price") == "666"
    await phone.shows("Take it.", "history")


async def test_work_that_was_turned_down_three_times_lands_with_its_own_words(
    git_alone, coders, shop, phone
):
    crew = await coders("a b", [task("a", reviewer="b"), task("a", "t1")])
    for told in ("Task t1 is", "Not this", "Not this"):
        await hand_in(crew, told, "The price is 2 now.", {"price": "2"})
        await turn_down(crew, "Not this way.")
    await phone.open("task", team="T", task="t1")
    await phone.shows("turned down 3 times. The last time, its reviewer turned it down.", "failure")

    await phone.press("Accept", "It is accepted")

    await phone.shows("The price is 2 now.", "output")
    commit = shop.git(
        "log", "-1", "--format=%B", (await crew.until("t1", status="completed"))["commits"][0]
    )
    for text in (commit, await crew.mail("a", "Task t2 is")):
        assert "The price is 2 now." in text and "Not this way" not in text


async def test_a_task_that_is_reset_off_the_branch_is_shown_as_git_has_it(
    git_alone, coders, shop, phone
):
    crew = await coders("a", [task("a")])
    await crew.do("a", "t1", {"price": "2"})
    await crew.until("t1", status="completed")
    await phone.open("team", team="T")
    await phone.shows("holds t1")

    shop.git("branch", "-f", crew.branch, f"{crew.branch}~1")

    await phone.open("team", team="T")
    assert "holds t1" not in await phone.text()
    await phone.shows("no longer on switchboard/t: t1", "notice")
    await phone.shows("taken off", "task:t1")
    await phone.follow("t1 Work", "tasks")
    await phone.shows("taken off", "heading")


async def test_a_failed_check_is_on_top_and_the_work_can_always_be_sent_back(
    git_alone, coders, phone
):
    crew = await coders("a", [task("a", checks=[command("grep 3 price || (echo Not 3; false)")])])
    await hand_in(crew, "Task t1 is", LONG_STORY, {"price": "2"})
    await crew.mail("a", "Not 3")

    await phone.open("team", team="T")
    await phone.shows("sent back", "task:t1")
    await phone.shows("a works on it again, since it did not pass its checks", "task:t1")
    await phone.follow("t1 Work", "tasks")
    assert await phone.is_on_first_screen("failure")
    await phone.shows("Not 3", "failure")
    await phone.shows(LONG_STORY, "failure")

    await phone.press("Retry", "Only a failed, cancelled or stalled task")
    await phone.expect(phone.button("Retry")).to_be_disabled()
    await phone.type(NOTE, "It must be 3.")
    await phone.press("Send back", "a reads it")
    await crew.mail("a", "It must be 3.")


async def test_the_persons_third_rejection_still_sends_the_work_back(team, phone):
    crew = await team("a b", [task("a", reviewer="b")])
    for note in ("Once.", "Twice.", "Thrice."):
        await crew.finish("a")
        await phone.open("task", team="T", task="t1")
        await phone.type(NOTE, note)
        await phone.press("Send back", "t1 is in_progress")

    assert "Thrice." in "".join(crew["a"].inbox)


async def test_a_button_is_disabled_exactly_if_its_command_refuses(world, team, phone):
    """Each button is tried on a task of its own in each state, whatever the page says of it."""
    states = ("completed", "failed", "cancelled", "pending")
    commands = [each for each in task_rules.COMMANDS if each != "answer"]
    cases = [(state, each) for state in states for each in commands]
    crew = await team("a", [task("captain", title=f"{state} {each}") for state, each in cases])
    for number, (state, _each) in enumerate(cases, 1):
        for status in {"pending": [], "cancelled": [state]}.get(state, ["claimed", state]):
            await crew.captain.call("team_update_task", taskId=f"t{number}", status=status)

    for number, (state, each) in enumerate(cases, 1):
        await phone.open("task", team="T", task=f"t{number}")
        why_not = await phone.part(f"{each}:{crew.id}:t{number}").get_attribute("title")
        press = {"action": each, "key": "T", "task": f"t{number}", "text": "Why", "value": "a"}
        reply = await phone.page.request.post(phone.page.url, data=press)
        if (state, each) in (("completed", "accept"), ("cancelled", "cancel")):
            assert why_not and reply.ok  # The command is content with what is so already.
        else:
            assert why_not == (None if reply.ok else await reply.text()), (state, each)
        assert "switchboard " not in await reply.text()


async def test_cancel_asks_first_and_keeps_the_note(team, phone):
    crew = await team("a", [task("a")])
    await phone.open("task", team="T", task="t1")
    await phone.type(NOTE, "We no longer need this.")

    phone.agrees = False
    await phone.button("Cancel task").press("Enter")
    assert "Cancel t1?" in phone.asked[0] and (await crew.tasks())["t1"]["status"] == "claimed"
    phone.agrees = True
    await phone.press("Cancel task", "t1 is cancelled")

    await phone.shows("We no longer need this.", "history")


async def test_a_large_graph_says_what_it_leaves_out_and_fits_a_phone(team, phone):
    name = "the-developer-of-the-payments-service-and-its-many-tests"
    await team(name, [task(name, title=f"Part {number}") for number in range(80)])

    await phone.open("team", team="T")

    await phone.shows("The graph shows 60 of 80 tasks", "graph-cut")
    frame, box = (
        await phone.part("graph").bounding_box(),
        await phone.part("node:t1").bounding_box(),
    )
    assert box["x"] + box["width"] <= frame["x"] + frame["width"]
    await phone.follow("Next")
    await phone.shows("t80 Part 79", "tasks")
