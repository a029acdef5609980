"""What Switchboard's tools and receipts cost a model, in real dsh."""

import json

import pytest

from benchmarks.measures.footprint import schemas
from dsh_switchboard.core.files import write_file
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_teams import create
from tests.support.cli import Cli


def size_of_ours(request):
    size, _ = schemas(request)
    return size


def test_schemas_stay_within_their_sizes(dsh, model):
    captain = dsh.session()
    member = create(captain, "a")["a"]

    assert size_of_ours(model.wait_for(captain.id)) <= 26_000
    assert size_of_ours(model.wait_for(member)) <= 12_000
    captain.call("team_delete")


@pytest.fixture(scope="module")
def lean_dsh(model, scratch_root, quick_dsh):
    home = scratch_root / "lean" / "home"
    write_file(home / "config.toml", 'tools.profile = " Lean "\nmail.loop_round_trips = 1')
    with quick_dsh(model, home) as host:
        yield host


@pytest.mark.xdist_group("lean")
def test_the_lean_profile_is_small_and_reaches_every_tool(lean_dsh, model):
    me = lean_dsh.session()

    listed = {each["name"] for each in me.call("switchboard_tool")["tools"]}
    (described,) = me.call("switchboard_tool", name="release_domain")["tools"]
    me.call("claim_domain", domain="api")
    released = me.call("switchboard_tool", name="release_domain", arguments={"domain": "api"})

    request = model.wait_for(me.id)
    assert size_of_ours(request) < 7000 and "team_delete" in listed - set(request.tools)
    assert described["parameters"]["required"] == ["domain"] and released["released"]
    assert me.call("switchboard_tool", name="nothing", arguments="{}")["reason"] == "unknown-tool"
    assert f"up to {len(request.tools)} tools" in Cli(lean_dsh.environment()).run("doctor").stdout


@pytest.mark.xdist_group("lean")
def test_work_through_the_lean_tool_is_no_loop_but_talk_is(lean_dsh, model):
    def is_stopped(between):
        a, b, sends = lean_dsh.session(), lean_dsh.session(), []

        def thank(request):
            if any("thanks" in text for text in request.inputs):
                return ToolCall("switchboard_tool", name=between, arguments="{}")
            if not request.results or "messageId" in request.new_text:
                return None
            sends.append(request)
            other, text = (b if request.session_id == a.id else a), f"thanks {len(sends)}"
            last = len(sends) > 4
            return (
                "Enough." if last else ToolCall("session_send", targetSessionId=other.id, text=text)
            )

        def was_told(request):
            return request.session_id == a.id and "only been answering" in request.new_text

        model.script(lambda request: request.session_id in (a.id, b.id), thank)
        a.prompt("Say thanks", wait=False)
        eventually(lambda: len(sends) > 4 or model.requests(was_told))
        return bool(model.requests(was_told))

    assert (is_stopped("session_list"), is_stopped(" Model_List")) == (True, False)


def test_reading_a_session_shows_its_tool_calls_briefly_and_a_long_event_whole(dsh, model):
    me, other, long = dsh.session(), dsh.session(), "长" * 60_000
    other.call("session_find", query="needle")
    glance = me.call("session_read", sessionId=other.id)
    other.prompt(long)
    seq = next(it["seq"] for it in other.events("user/message") if long in str(it))

    assert "offset 0" in me.call("archive_read_event", sessionId=other.id, seq=seq)["note"]
    text, part = "", {"nextOffset": 0}
    while "nextOffset" in part:
        part = me.call("archive_read_event", sessionId=other.id, seq=seq, offset=part["nextOffset"])
        text += part["text"]

    assert long in str(json.loads(text))
    assert ["needle" in each["text"] for each in glance["events"] if "tool" in each] == [True]
    assert len(json.dumps(glance)) < 3000
