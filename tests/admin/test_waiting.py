"""The report, `status` and the board agree on what waits, and a list that is cut says so."""

import json
import re

from dsh_switchboard.admin import caps, overview, report
from dsh_switchboard.admin.teams import reading
from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.features.plugins import registry
from tests.admin.test_status import ask, pause
from tests.entrypoints.test_board_views import read
from tests.support.teams import task


async def morning(world):
    return report.as_markdown(await world.store.read(report.read, HOUR_MS))


async def test_every_view_lists_the_same_things_as_waiting(world, team, cli):
    crew = await team("a", [task("a")])
    await crew.captain.unload()
    owner = await world.session("Owner")
    await owner.call("claim_domain", domain="files", paths=["/api/"])
    await owner.unload()
    await ask(world, await world.session(domain="shop:docs"), "use a dearer model")
    await pause(world, "domain", "shop:docs")
    await caps.put(world.person, "shop", "project", "tokens", 0, None)
    await world.store.write(registry.put, registry.Plugin("m", "/home", "web", "old-one", "/old"))

    views = (
        (await morning(world)).partition("## Under way")[0],
        (await read(world)).partition("Running")[0],
        cli.ok("status").partition("\nTeam T (")[0].partition("\nSessions")[0],
        str([each for each in cli.json("status") if each["kind"] not in ("domain", "session")]),
    )

    things = ("a dearer model", "on project shop", "plugin old-one", "captain's chat", "shop:docs")
    for view in views:
        assert [each for each in (*things, "files of shop:files") if each not in view] == []
    for_an_agent = cli.run("status", CLAUDE_CODE_CHILD_SESSION="1").stdout
    assert "plugin old-one" in for_an_agent
    assert not re.search("switchboard (approve|cap|resume)", for_an_agent)


async def test_the_board_says_that_the_saved_settings_are_broken(world):
    world.hub.config.problem = "config.toml has a mistake in line 3."

    assert "The old prices stay. config.toml has a mistake in line 3." in await read(world, "cost")


async def test_mail_that_a_reached_cap_holds_says_so(world):
    sender, other = await world.session(), await world.session()
    await caps.put(world.person, sender.id, "session", "tokens", 0, None)

    sent = await sender.call("send_to_domain", target=other.id, message="Hi")
    (state,) = (await sender.call("message_status"))["messages"]

    assert (sent["ok"], sent["status"]) == (True, "pending") and "cap" in sent["note"]
    assert "cap" in state["waitingFor"]


async def test_a_team_s_tasks_that_are_left_out_are_counted(world, team):
    crew = await team("", [task("captain") for _ in range(75)])
    for number in range(1, 66):
        await crew.captain.call("team_claim_task", taskId=f"t{number}")
        await crew.captain.call("team_update_task", taskId=f"t{number}", status="failed")

    view = await world.store.read(overview.read)
    (row,) = (each for each in overview.as_objects(view) if each["kind"] == "team")
    details = await world.store.read(reading.team_details, "T")
    text = await world.store.read(overview.as_text)

    assert row["tasksLeftOut"] == details["tasksLeftOut"] == 15
    assert "Not listed: 6 failed, 9 pending." in text
    assert "15 are left out" in (await crew.captain.call("team_status"))["note"]
    # The troubles are the 65 failures and the captain's next task.
    assert "And 56 more." in await morning(world)
    assert "And 61 more." in await read(world)
    assert re.search("And 5 more.*shows 60 of 75 tasks", await read(world, "team", team="T"))


async def test_sessions_and_mail_that_are_left_out_are_mentioned(world):
    me, other = await world.session(), await world.session()
    await other.unload()
    for _ in range(21):
        await me.call("session_send", targetSessionId=other.id, text="Hi")
    await (await world.session()).unload()

    tables = overview.tables(await world.store.read(overview.read, 0))

    assert "more than the 20 listed" in (await me.call("message_status"))["note"]
    assert tables[-1].left_out.startswith("Not listed: 1 offline session.")


async def test_a_listing_that_its_limit_cuts_says_so_beside_the_json(world, team, cli):
    await team("")
    crew = await team("", [*(task() for _ in range(12)), task(None, *map(str, range(1, 13)))])

    cut, whole = (cli.run("team", "list", "--json", "--limit", limit) for limit in "12")

    assert (len(json.loads(cut.stdout)), len(json.loads(whole.stdout))) == (1, 2)
    assert "--limit" in cut.stderr and not whole.stderr
    assert (await crew.tasks())["t13"]["why"].endswith("t10 and 2 more")


async def test_the_suggested_budget_is_above_what_has_been_spent(world, team, spend, cli):
    crew = await team("a", [task("a")])
    await spend(crew["a"], 5000)

    cli.ok("team", "budget", "T", "10")

    assert f"switchboard team budget {crew.id} 10000" in cli.ok("report")
