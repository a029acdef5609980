"""The archive and lessons through real dsh."""

import json
import os
import re
import signal

from dsh_switchboard.harness.driver import eventually
from tests.support.credentials import with_credentials

HINTS = "[lessons]\nhints = true\n"
FAIL = "echo 'deploy: the lockfile is newer than its manifest' >&2; (exit 3)"
SYMPTOM = {"when": "The lockfile is newer than its manifest", "worked": "Clear the caches"}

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


def fail(session):
    return session.call("bash", command=FAIL, description="Deploy")["text"]


def test_lessons_stay_true_across_processes_and_a_restart(new_dsh, scratch, bubblewrap):
    first = new_dsh(config=HINTS)
    second = new_dsh(home=first.home)
    author, reader = first.session(scratch / "shop"), second.session(scratch / "shop")
    stranger, lock = second.session(scratch / "blog"), scratch / "shop" / "锁 file"
    lock.write_text("one")
    lesson = LESSON | SYMPTOM | {"evidence": [f"{author.id}:0"]}
    secret = with_credentials(0)["gitlab"]

    def results(session):
        found = session.call("plasmid_search", query="caching")["results"]
        return [(each["project"], each.get("staleFiles")) for each in found]

    assert author.call("plasmid_submit", **lesson | {"why": secret})["gate"] == "secret"
    assert reader.call("skill_add", name="s", description="d", content=secret)["gate"] == "secret"
    author.call("plasmid_submit", files=json.dumps([lock.name]), **lesson)
    stranger.call("plasmid_submit", **lesson | {"when": "字体缺失", "why": "a b c d e f g h"})
    assert results(reader) == [("shop", None), ("blog", None)]
    assert results(stranger) == [("blog", None), ("shop", None)]
    assert fail(reader).endswith("Read it with plasmid_get.]\n[exit code: 3]")
    assert "P-001" not in fail(reader)

    lock.write_text("two")
    second.restart()

    assert results(reader) == [("blog", None), ("shop", [lock.name])]
    assert "P-001" not in fail(reader)
    assert f"P-001 (from the project shop; stale: {lock.name} changed)" in fail(stranger)
    reader.call("plasmid_report", id="P-001", outcome="worked")
    assert results(author) == [("shop", None), ("blog", None)]


def test_hints_reach_every_kind_of_shell_and_need_no_live_sidecar(new_dsh, bubblewrap):
    dsh = new_dsh(config=HINTS)
    me, program, minimal = dsh.session(), dsh.session(preset="ptc"), dsh.session(preset="minimal")
    me.call("plasmid_submit", evidence=[f"{me.id}:0"], **LESSON | SYMPTOM)
    code = f"await tools.bash({json.dumps({'command': FAIL, 'description': 'Deploy'})}); return 1"

    assert "P-001" in program.call("run_code", code=code, description="Deploy")["text"]
    assert "P-001" in minimal.call("bash", command=FAIL)["text"]
    started = me.call("bash", command=FAIL, description="Deploy", run_in_background=True)["text"]
    job = re.search(r"bash-\w+", started)[0]
    assert "P-001" in me.call("job_output", job_id=job, wait=True)["text"]

    other, sidecar = dsh.session(), dsh.sidecar_pid()
    os.kill(sidecar, signal.SIGSTOP)
    try:
        assert fail(other).endswith("manifest\n[exit code: 3]")
        assert dsh.sidecar_pid() == sidecar  # The result did not wait for its replacement.
    finally:
        os.kill(sidecar, signal.SIGCONT)


def test_hints_are_off_unless_asked_for(dsh, bubblewrap):
    me = dsh.session()
    assert me.call("plasmid_submit", evidence=[f"{me.id}:0"], **LESSON | SYMPTOM)["ok"]

    assert "plasmid_get" not in fail(me)
