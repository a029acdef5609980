"""`switchboard status`, and the overview that it shares with `/switchboard` and the board."""

import os
import re
import signal
import subprocess

import anyio
import pytest
from anyio import to_thread

from dsh_switchboard import app
from dsh_switchboard.admin import overview
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Need
from dsh_switchboard.services.holds import pauses
from tests.support.cli import Cli
from tests.support.dsh import SWITCHBOARD

ESCAPES = "\x1b]0;owned\x07\x1b[31m\x9b2J\u202e [red]plain[/red]"


async def pause(world, scope, key, *, halt=False, by="person", note=None):
    await world.store.write(
        lambda tx: pauses.put(tx, pauses.Pause(scope, key, by if halt else None, tx.now, by, note))
    )
    await world.settle()


async def ask(world, session, summary):
    needs = [Need("model", summary, lambda: summary)]
    return await world.store.write(approvals.request, session.id, "set_model", needs, awaited_ms=0)


async def states(world):
    view = await world.store.read(overview.read)
    return {each.session.title: each.state for each in view.sessions}


async def test_json_is_one_array_that_covers_everything(world, cli):
    lead, docs = await world.session("Lead"), await world.session("文档", domain="shop:docs")
    await pause(world, "domain", "shop:docs", note="release day")
    await lead.call("session_send", targetSessionId=docs.id, text="Publish it")
    approval = await ask(world, lead, "use a dearer model")

    found = {(each["kind"], each["id"]): each for each in cli.json("status")}

    assert list(found) == [
        ("approval", approval.id),
        ("pause", "domain:shop:docs"),
        ("session", lead.id),
        ("session", docs.id),
        ("domain", "shop:docs"),
    ]
    assert found["approval", approval.id]["summary"] == "use a dearer model"
    assert found["session", lead.id]["state"] == "asking"
    owner = found["session", docs.id]
    assert (owner["title"], owner["state"], owner["unread"]) == ("文档", "paused", 1)
    assert (owner["domains"], owner["pauses"]) == (["shop:docs"], ["domain:shop:docs"])
    assert found["domain", "shop:docs"]["state"] == "paused"


def test_empty_store_says_how_to_begin(cli):
    assert "switchboard web" in cli.ok("status")
    assert cli.json("status") == []


def test_json_cannot_be_watched(cli):
    assert cli.run("status", "--watch", "--json").returncode == 2


async def test_state_tells_who_a_halt_really_stops(world):
    setter = await world.session("Setter", domain="shop:api")
    await world.session("Child", parent=setter)
    await (await world.session("Busy")).step()
    await (await world.session("Away")).unload()
    await world.session("Idle")

    await pause(world, "domain", "shop:api", halt=True, by=setter.id)

    assert await states(world) == {
        "Child": "halted",
        "Busy": "running",
        "Setter": "paused",
        "Idle": "idle",
        "Away": "offline",
    }


async def test_old_offline_session_is_listed_only_while_something_waits_on_it(world):
    forgotten, awaited = await world.session("Forgotten"), await world.session("Awaited")
    await forgotten.unload()
    await awaited.unload()
    await world.as_person("session_send", targetSessionId=awaited.id, text="Hello")

    view = await world.store.read(overview.read, 0)

    assert [each.session.title for each in view.sessions] == ["Awaited"]
    assert view.session_count == 2


async def test_text_for_a_chat_stays_short(world):
    sessions = [await world.session(f"Worker {n}") for n in range(12)]
    approval = await ask(world, sessions[0], "load a plugin")

    text = await world.store.read(overview.as_text)

    assert text.startswith("1 approval waiting, 12 sessions (12 live, 0 running), 0 pauses")
    assert f"{approval.id} · Worker 0" in text
    assert text.endswith("and 4 more")


async def test_escape_codes_and_markup_do_nothing(world, cli):
    session = await world.session(ESCAPES)
    await pause(world, "session", session.id, note=ESCAPES)
    await ask(world, session, ESCAPES)

    texts = cli.ok("status"), cli.ok("status", "--json"), await world.store.read(overview.as_text)

    for text in texts:
        assert "[red]plain[/red]" in text
        assert not set(text) & set("\x1b\x07\x9b")


async def test_watch_redraws_a_terminal_until_interrupted(world, cli):
    reader, terminal = os.openpty()
    environment = cli.environment | {"TERM": "xterm", "COLUMNS": "200", "LINES": "50"}
    shown = b""

    async def until(text):
        nonlocal shown
        while text not in shown:
            shown += await to_thread.run_sync(os.read, reader, 65536)

    command = [*SWITCHBOARD, "status", "--watch"]
    async with await anyio.open_process(
        command, env=environment, stdout=terminal, stderr=subprocess.PIPE
    ) as watching:
        os.close(terminal)
        try:
            await until(b"0 sessions")
            await world.session(ESCAPES)
            await until(b"[red]plain[/red]")
        finally:
            watching.send_signal(signal.SIGINT)
    os.close(reader)

    assert watching.returncode == 0
    assert b"\x1b]0;" not in shown
    assert b"\x1b[31m" not in shown


@pytest.mark.parametrize(
    "command",
    [
        "send nobody Hello",
        "mail nobody",
        "domain claim api nobody",
        "domain release nothing",
        "pause nobody",
        "lessons show P-009",
        "team show nothing",
        "task retry nothing t1",
        "approve a-1",
        "skills show nothing",
    ],
)
def test_a_refusal_in_the_terminal_names_no_tool(tmp_path, command):
    done = Cli(os.environ | {"DSH_SWITCHBOARD_HOME": str(tmp_path)}).run(*command.split())

    tools = {tool.name for feature in app.FEATURES for tool in feature.tools}
    assert done.returncode == 1 and not tools & set(re.findall(r"\w+", done.stderr))


async def test_a_refusal_in_the_terminal_names_the_flag(world, cli):
    owner, other = await world.session(), await world.session()
    await owner.call("claim_domain", domain="api")

    assert "--force" in cli.run("domain", "claim", "api", other.id).stderr
