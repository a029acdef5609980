"""`switchboard team` and `switchboard task`."""

import pytest

from dsh_switchboard.admin.teams import controls
from dsh_switchboard.core.errors import OutcomeUnknown
from tests.support.teams import task


async def test_a_retry_brings_the_failure_and_the_note_and_the_history_keeps_both(team, cli):
    crew = await team("a b", [task("a", description="Line one\n第二行"), task("b", "t1")])
    await crew.finish("a", "failed", "No disk \x1b[31m")
    await crew["a"].end_turn()
    assert "Failure:\n  No disk" in cli.ok("task", "show", "t", "T1")

    await crew.captain.call(
        "team_update_task", taskId="t1", status="pending", assignee="b", output="Use /data"
    )

    (assignment,) = await crew["b"].step()
    assert all(part in assignment for part in ("by a failed:\nNo disk", "captain:\nUse /data"))
    await crew["b"].call("team_update_task", taskId="t1", status="completed", output="Fine")
    shown = cli.ok("task", "show", crew.id, "t1")
    assert all(part in shown for part in ("第二行", "No disk", "Use /data", "Output:\n  Fine"))
    assert "\x1b" not in shown
    (details,) = cli.json("task", "show", "T", "t1")
    assert [(each["event"], each["by"]) for each in details["history"]] == [
        ("created", "captain"),
        ("claimed", "Switchboard"),
        ("failed", "a"),
        ("retried", "captain"),
        ("claimed", "Switchboard"),
        ("completed", "b"),
    ]


async def test_what_the_person_does_with_dsh_down_takes_effect_when_it_starts(world, team, cli):
    crew = await team("a b c", [task("a"), task("b"), task("c")])
    await crew.finish("a", "failed")
    await crew["a"].end_turn()
    for name in "bc":
        await crew.take(name)
    await world.node.stop()

    cli.ok("task", "retry", "T", "t1", "--note", "Once more")
    cli.ok("task", "cancel", "T", "t2")
    cli.ok("task", "assign", "T", "t3", "B")
    cli.ok("team", "remove", "T", "c")
    await world.node.start()

    await world.eventually(lambda: crew.captain.state.host)
    await world.eventually(lambda: "Once more" in str(crew["a"].inbox))
    await world.eventually(lambda: "Task t3 is yours" in str(crew["b"].inbox))
    assert "set t2 to cancelled" in crew["b"].inbox[0]
    told = str(crew.captain.inbox)
    assert all(part in told for part in ("is retried for a (person)", "has removed c"))


async def test_a_command_given_twice_disturbs_nobody(world, team, cli):
    crew = await team("a b", [task("a")])
    await crew.finish("a", "failed")
    await crew["a"].end_turn()
    heir = await world.session("Heir")

    for words in (["assign", "T", "t1", "b"], ["assign", "T", "t1", "b"]):
        cli.ok("task", *words)
    again = cli.run("task", "retry", "T", "t1")
    said = [cli.ok("team", "hand-over", "T", "heir") for _ in range(2)]

    assert (again.returncode, "already leads" in said[1]) == (1, True)
    await world.eventually(lambda: "you have taken over" in str(heir.inbox))
    events = [each["event"] for each in cli.json("task", "show", "T", "t1")[0]["history"]]
    assert events[-2:] == ["retried", "claimed"]


async def test_an_ended_team_can_be_shown_but_not_changed_and_frees_its_name(world, team, cli):
    crew = await team("a", [task("a")])
    await crew.take("a")

    ended = await cli.beside("team", "end", "T")

    assert (ended.returncode, crew["a"].state.host) == (0, None)
    assert (cli.json("team", "list"), cli.json("team", "list", "--all")[0]["state"]) == (
        [],
        "ended",
    )
    assert "1 cancelled" in cli.ok("team", "show", "T")
    assert "has ended" in cli.run("team", "budget", "T", 5).stderr
    assert cli.json("team", "show", "T")[0]["id"] == crew.id
    newer = await team("")
    assert cli.json("team", "show", "T")[0]["id"] == newer.id


async def test_an_end_that_does_not_stop_a_member_says_so(world, team, cli):
    crew = await team("a", [task("a")])
    await crew.take("a")
    world.dsh.fail("agents.stop")

    with pytest.raises(OutcomeUnknown, match="have not stopped yet") as raised:
        await controls.end(world.person, "T")

    assert raised.value.reason == "not-stopped"
    del world.dsh.faults["agents.stop"]
    await world.eventually(lambda: crew["a"].state.host is None)


@pytest.mark.parametrize("tokens", ["0", "lots", "1e3", "9" * 16])
def test_a_budget_is_a_positive_whole_number(cli, tokens):
    assert cli.run("team", "budget", "T", tokens).returncode == 2
