"""The roster, reading, archiving and exporting."""

import json
from pathlib import Path


async def test_the_roster_covers_offline_and_untitled_sessions(world):
    me, away = await world.session("Ｂackend 服务"), await world.session(project="blog")
    await away.unload()

    listed = await me.call("session_list", limit="1")
    by_project = await me.call("session_list", workspace="BLOG")
    found = await me.call("session_find", query="backend 服")

    assert (listed["count"], listed["total"], listed["truncated"]) == (1, 2, True)
    assert by_project["sessions"] == [
        {
            "sessionId": away.id,
            "title": None,
            "live": False,
            "running": False,
            "persisted": True,
            "createdAt": away.state.created_at,
            "workspace": away.state.cwd,
            "machine": "here",
            "kind": "session",
        }
    ]
    assert [each["sessionId"] for each in found["sessions"]] == [me.id]
    assert (await me.call("session_find", query="%"))["total"] == 0


async def test_reading_gives_the_newest_messages_that_fit_and_wakes_nobody(world):
    me, other = await world.session(), await world.session()
    for n in range(30):
        other.state.append("assistant/message", f"{n} " + "字" * 5000)
    await other.unload()

    read = await me.call("session_read", sessionId=other.id, maxEvents=9999)

    assert (read["total"], read["count"]) == (30, 11)
    assert read["events"][-1]["text"].startswith("29 ")
    assert other.state.host is None


async def test_only_ones_own_finished_subagents_are_archived(world):
    me, stranger = await world.session(), await world.session()
    done, busy = await world.session(parent=me), await world.session(parent=me)
    await done.unload()

    outcome = await me.call("session_archive", sessionIds=[done.id, busy.id, stranger.id, "none"])

    assert [each.get("reason") for each in outcome["results"]] == [
        None,
        "session-live",
        "not-owner",
        "unknown-session",
    ]
    assert (await me.call("session_list_archived"))["sessions"][0]["sessionId"] == done.id
    assert (await me.call("session_list"))["total"] == 3
    await me.call("session_unarchive", sessionIds=done.id)
    assert (await me.call("session_list"))["total"] == 4


async def test_an_export_covers_descendants_and_marks_what_it_cut(world):
    me = await world.session()
    child = await world.session(parent=me)
    for n in range(250):
        child.state.append("user/message", f"line {n}")

    exported = await me.call("session_export", format="JSONL", maxEventsPerSession=220)

    _, file = exported["sessions"]
    *events, mark = map(json.loads, Path(file["path"]).read_text().splitlines())
    assert (len(events), file["truncated"]) == (220, True)
    assert mark == {"type": "export/truncated", "omitted": 30}
    assert (await me.call("session_export", format="pdf"))["reason"] == "invalid-argument"
