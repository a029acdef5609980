"""The sessions tools through real dsh."""

from pathlib import Path

from dsh_switchboard.harness.driver import eventually


def test_sessions_are_found_read_archived_and_exported(dsh, model):
    me = dsh.session(title="归档 Tester")
    model.script(lambda request: "Say something" in request.new_text, lambda _: "孩子的回答")
    child = me.call("spawn_model_subagent", prompt="Say something", label="Helper")["childId"]
    eventually(lambda: not me.call("session_find", query=child)["sessions"][0]["live"])

    listed = me.call("session_list", workspace=str(me.cwd))
    read = me.call("session_read", sessionId=child)
    exported = me.call("session_export")

    assert {each["title"] for each in listed["sessions"]} == {"归档 Tester", "Helper"}
    assert (read["events"][-1]["type"], read["events"][-1]["text"]) == ("assistant", "孩子的回答")
    assert "> 孩子的回答" in Path(exported["sessions"][1]["path"]).read_text(encoding="utf-8")
    assert me.call("session_archive", sessionIds=[child])["results"][0]["archived"]
    assert me.call("session_list_archived")["sessions"][0]["sessionId"] == child
    assert me.call("session_unarchive", sessionIds=[child])["results"][0]["ok"]
    assert me.call("session_list_archived")["count"] == 0


def test_a_claim_about_a_file_is_checked(dsh):
    me = dsh.session()
    (me.cwd / "报告 1.md").write_bytes("\ufeffSummary\r\n完成\r\n".encode())

    receipt = me.call("verify_claim", type="text-in-file", target="完成", path="报告 1.md")

    assert (receipt["verified"], receipt["evidence"]) == (True, "2: 完成")
