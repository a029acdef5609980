"""Caps, costs and the report, in a browser."""

import re

import pytest

from dsh_switchboard.admin import caps, controls
from dsh_switchboard.admin.teams import controls as team_controls
from dsh_switchboard.core.clock import DAY_MS
from tests.support.money import MILLION, cap, is_held
from tests.support.teams import task

pytestmark = pytest.mark.sqlite_only("It tests the page")


def dollars_in(text):
    return [float(each) for each in re.findall(r"\$([\d.]*\d)", text)]


async def test_a_cap_from_now_on_gives_that_much_more(world, spend, phone):
    session = await world.session()
    await cap(world, "all", 10)
    await spend(session, 4 * MILLION)
    await phone.open("cost")

    await phone.type("Amount", "3")
    await phone.press("Set a cap", "That leaves $3.00.")

    await spend(session, 2 * MILLION)
    assert not is_held(session)
    await spend(session, MILLION)
    assert is_held(session)


async def test_a_project_that_shares_a_teams_name_is_picked_from_the_list(world, team, phone):
    await team("a")
    await world.session(project="t")
    await phone.open("cost")

    await phone.page.get_by_label("What to cap").select_option(label="project t")
    await phone.type("Amount", "3")
    await phone.press("Set a cap", "The cap on project t is $3.00")

    assert [each["id"] for each in await world.store.read(caps.listed)] == ["project:t"]


async def test_a_bad_night_is_reported_where_a_person_would_look(world, team, phone):
    crew = await team("a", [task("a")])
    await crew.finish("a", "failed", "The schema is locked.")
    plain = await world.session("Research")
    await plain.end_turn("error", error="402 Insufficient Balance")
    await controls.set_state(world.person, "paused", "all")

    await phone.open("report")

    assert await phone.part("part:Finished").count() == 0
    for waits in ("Team T has stopped, and has failed tasks", "paused everything"):
        await phone.shows(waits, "part:Waiting-for-you")
    for failed in ("The schema is locked.", "Research has stopped at an error: 402"):
        await phone.shows(failed, "part:Failed-or-stuck")
    assert "switchboard " not in await phone.text()
    await phone.press("Lift everything", "Resumed everything")
    await phone.follow("The schema is locked.")
    await phone.press("Retry", "t1 is")
    await phone.open("home")
    await phone.shows("402 Insufficient Balance", "stuck")
    await plain.end_turn()
    await phone.open("home")
    assert "402" not in await phone.text()


async def test_finished_tasks_are_named_with_their_size_remarks_and_lost_work(
    world, git_alone, coders, phone
):
    crew = await coders(
        "a b", [task("a", title="Raise", reviewer="b"), task("a", "t1", reviewer="b")]
    )
    await crew.do("a", "t1", {"price": "2\n", "notes": "a\nb\n"})
    await crew.mail("b", "Review t1")
    await crew["b"].call("team_review_task", taskId="t1", verdict="approve", notes="Add a test.")
    await crew["b"].end_turn()
    await crew.do("a", "t2", {"half": "done"})
    left = (await crew.until("t2", cause="in-review"))["submitted"]
    await crew.captain.call("team_update_task", taskId="t2", status="cancelled")

    await phone.open("report")

    await phone.shows("t1 Raise. 2 files, +3 −1. b approved it: “Add a test.”", "part:Finished")
    await phone.shows(
        f"t2 Work did not land. Its work is in the commit {left[:10]}", "part:Finished"
    )


async def test_the_parts_add_up_to_the_total(world, spend, team, pass_time, phone):
    crew = await team("a b", [task("a"), task("b")])
    await spend(crew["a"], 8 * MILLION)
    await pass_time(DAY_MS)
    for spender, millions in ((crew["b"], 4), (crew.captain, 2), (await world.session(), 1)):
        await spend(spender, millions * MILLION)
    await team_controls.remove(world.person, "T", "a")

    await phone.open("report")
    await phone.shows("$6.00 in this time, and $14.00 since it began.", "part:Under-way")
    total, of_team, outside, of_model = dollars_in(await phone.text("part:Cost"))
    assert total == of_team + outside == of_model == 7

    await phone.open("team", team="T")
    assert dollars_in(await phone.text("members")) == [4, 8, 2]
    assert dollars_in(await phone.text("heading")) == [14]
