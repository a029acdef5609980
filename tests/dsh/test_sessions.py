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


def test_only_what_the_person_typed_is_shown_as_theirs(dsh, model):
    me, other = dsh.session(), dsh.session()
    (other.cwd / "AGENTS.md").write_text("Injected rules")
    other.prompt("Typed words")
    me.call("session_send", targetSessionId=other.id, text="Mailed words")
    child = other.call("spawn_model_subagent", prompt="Delegated words")["childId"]
    eventually(lambda: not me.call("session_find", query=child)["sessions"][0]["live"])
    expected = [
        (other.id, "Typed words", "user"),
        (other.id, "Injected rules", "context"),
        (other.id, "Mailed words", "mail"),
        (child, "Delegated words", "task"),
    ]
    files = me.call("session_export", sessionId=other.id)["sessions"]
    exports = {each["sessionId"]: Path(each["path"]).read_text(encoding="utf-8") for each in files}

    for session, words, speaker in expected:
        read = me.call("session_read", sessionId=session, maxEvents=500)["events"]
        line = next(each for each in read if words in each["text"])
        found = me.call("archive_filter_events", sessionId=session, text=words)["events"]
        whole = me.call("archive_read_event", sessionId=session, seq=line["seq"])["target"]
        sections = exports[session].split("\n## ")[1:]
        heading = next(each for each in sections if words in each).partition(",")[0]

        assert (line["type"], found[0]["speaker"], whole["speaker"]) == (speaker,) * 3
        assert heading == ("user/message" if speaker == "user" else speaker)


def test_a_claim_about_a_file_is_checked(dsh):
    me = dsh.session()
    (me.cwd / "报告 1.md").write_bytes("\ufeffSummary\r\n完成\r\n".encode())

    receipt = me.call("verify_claim", type="text-in-file", target="完成", path="报告 1.md")

    assert (receipt["verified"], receipt["evidence"]) == (True, "2: 完成")
