"""The archive and lessons through real dsh."""

from dsh_switchboard.harness.driver import eventually

LESSON = {
    "type": "fix",
    "when": "构建找不到锁文件",
    "worked": "重新生成",
    "failed": "重试",
    "why": "被忽略",
}


def test_evidence_from_an_offline_log_passes_the_gate_and_invented_evidence_does_not(dsh, model):
    me, other = dsh.session(), dsh.session()
    model.script(
        lambda request: "Try the build" in request.new_text, lambda _: "The  LOCKFILE is missing"
    )
    child = me.call("spawn_model_subagent", prompt="Try the build")["childId"]
    eventually(lambda: not me.call("session_find", query=child)["sessions"][0]["live"])

    (event,) = me.call("archive_filter_events", sessionId=child, text="the lockfile")["events"]
    starts = me.call("archive_filter_events", sessionId=child, types=["turn/start"])
    listed = me.call("archive_list_events", sessionId=child, limit=2)
    window = me.call("archive_read_event", sessionId=child, seq=event["seq"], before=1)
    family = me.call("archive_trace", sessionId=child)
    invented = me.call("plasmid_submit", evidence=[f"{child}:9999"], **LESSON)
    filed = me.call("plasmid_submit", evidence=[f"{child}:{event['seq']}"], **LESSON)

    assert (starts["count"], len(listed["events"]), listed["truncated"]) == (1, 2, True)
    assert (window["target"]["type"], window["startSeq"]) == ("assistant/message", event["seq"] - 1)
    assert [each["header"]["id"] for each in family["ancestors"]] == [me.id]
    assert (invented["gate"], invented["problems"][0]["reason"]) == ("evidence", "event-not-found")
    assert not me.call("session_find", query=child)["sessions"][0]["live"]
    assert other.call("plasmid_search", query="锁文件")["results"][0]["id"] == filed["id"]
    assert other.call("plasmid_get", id=filed["id"])["entry"]["proofs"][0]["type"] == event["type"]
    assert other.call("plasmid_report", id=filed["id"], outcome="worked")["score"] == 1
    assert other.call("gap_report", what="No cache", why="Slow", evidence=[f"{other.id}:0"])["ok"]
