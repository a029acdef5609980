"""What a person does from the terminal."""

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import short_id
from dsh_switchboard.entrypoints.commands import COMMANDS
from dsh_switchboard.services.holds.pauses import Pauses


async def test_pause_and_resume_find_the_scope_by_name(world, cli):
    lead, owner = await world.session(project="office"), await world.session(domain="shop:docs")

    assert cli.ok("pause", "DOCS", "--note", "freeze") == "Paused domain shop:docs.\n"
    assert (await cli.beside("pause", "shop", "--halt")).stdout.startswith("Halted project shop.\n")
    assert (await lead.call("send_to_domain", target="docs", message="x"))["pauseNote"] == "freeze"
    assert "Still paused by project shop" in cli.ok("resume", "docs")
    assert cli.ok("pause", "all") == "Paused everything.\n"
    assert "There was no pause on session" in cli.ok("resume", owner.id)
    assert [row["action"] for row in cli.json("audit")] == ["paused", "resumed", "halted", "paused"]


async def test_a_name_with_two_meanings_or_none_is_refused(world, cli):
    await world.session(domain="shop:shop")

    ambiguous, unknown = cli.run("pause", "shop"), cli.run("pause", "nothing")

    assert (ambiguous.returncode, unknown.returncode, cli.run("pause").returncode) == (1, 1, 2)
    assert "a domain and a project" in ambiguous.stderr
    assert "Traceback" not in unknown.stderr


async def test_domains_are_claimed_checked_and_released(world, cli):
    owner = await world.session()

    cli.ok("domain", "claim", "docs", owner.id)

    assert cli.json("domain", "list") == cli.json("domain", "check", "docs")
    assert [(row["id"], row["sessionId"]) for row in cli.json("domain", "list")] == [
        ("shop:docs", owner.id)
    ]
    cli.ok("domain", "release", "docs")
    assert cli.run("domain", "check", "docs").returncode == 1


async def test_a_request_is_listed_without_escape_codes_and_answered_once(world, cli):
    caller = await world.session("\x1b[2JCaller")
    arguments = {"provider": "scripted", "model": "deepseek-pro"}
    asked = (await caller.call("set_model", **arguments))["approvalId"]

    assert [row["id"] for row in cli.json("approvals")] == [asked]
    assert "\x1b" not in cli.ok("approvals") + cli.ok("approve", asked.upper())
    assert "already allowed" in cli.run("deny", asked).stderr
    assert (await caller.call("set_model", **arguments))["ok"]


async def test_text_arrives_unchanged_in_a_locale_that_is_not_utf8(world, cli):
    owner = await world.session(domain="shop:文档")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert cli.ok("pause", "文档", "--note", "冻结", **ascii_only) == "Paused domain shop:文档.\n"
    cli.ok("send", owner.id, "-", input="\ufeffD:\\新建 ✅", **ascii_only)

    assert cli.json("status")[0]["note"] == "冻结"
    assert cli.json("mail")[0]["text"] == "D:\\新建 ✅"


async def test_a_halt_says_who_has_stopped_and_who_is_finishing(world, cli):
    thinker, builder = await world.session("Thinker"), await world.session("\x1b[2JBuilder")
    await (await world.session()).step()
    await world.session(project="blog")
    world.dsh.holds.finishing = {thinker.id: "request", builder.id: "tool"}
    await thinker.step()
    await builder.step()

    assert (await cli.beside("pause", "shop", "--halt")).stdout.splitlines() == [
        "Halted project shop.",
        "1 session is stopped.",
        "1 still finishing a request: Thinker.",
        "1 still finishing a tool: \ufffd[2JBuilder.",
    ]


async def test_a_title_is_a_target_unless_it_is_shared_or_names_something_else(world, cli):
    backend = await world.session("Back  End")
    twins = [await world.session("Twin") for _ in range(2)]
    await world.session("shop")

    assert cli.ok("pause", " back end ") == f"Paused session Back End ({short_id(backend.id)}).\n"
    assert cli.ok("pause", "shop") == "Paused project shop.\n"
    assert short_id(twins[1].id) in cli.run("pause", "twin").stderr
    assert cli.run("pause", "back").returncode == 1


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ('all --note "Good night" --halt', ("global", "Good night", True)),
        ("ALL halt --note=it's late, halt C:\\new", ("global", "it's late, halt C:\\new", True)),
        ("—halt all —note “发布 冻结”", ("global", "发布 冻结", True)),
        ("--scope project shop", ("project", None, False)),
        ("Bob's work --note 'x y'", ("session", "x y", False)),
        ("", ("session", None, False)),
    ],
)
async def test_slash_pause_reads_a_line_as_people_type_it(world, typed, expected):
    here = await world.session("Bob's work")

    await COMMANDS[0].run(world.person, here.id, typed)

    (pause,) = await world.store.read(lambda tx: list(Pauses(tx).by_scope_and_key.values()))
    assert (pause.scope, pause.note, pause.halt) == expected


async def test_slash_pause_names_an_option_that_it_does_not_have(world):
    with pytest.raises(Refusal, match="no option --hlat"):
        await COMMANDS[0].run(world.person, "here", "all --hlat")


async def test_a_standing_grant_is_named_listed_and_revoked(world, cli):
    caller = await world.session()
    arguments = {"provider": "scripted", "model": "deepseek-pro", "prompt": "Hi"}
    asked = (await caller.call("model_call", **arguments))["approvalId"]

    assert all("a standing grant" in cli.ok(command) for command in ("approvals", "status"))
    assert cli.run("revoke", asked).returncode == 1
    cli.ok("approve", asked)
    assert [row["id"] for row in cli.json("approvals", "--granted")] == [asked]
    assert (await caller.call("model_call", **arguments))["ok"]
    cli.ok("revoke", asked.upper())

    assert (await caller.call("model_call", **arguments))["reason"] == "needs-approval"
    assert cli.json("approvals", "--granted") == []
    assert "is revoked" in cli.run("revoke", asked).stderr
