"""Domains, pauses and halts through real dsh."""

from dsh_switchboard.entrypoints.demo.driver import eventually
from dsh_switchboard.entrypoints.demo.model import ToolCall
from tests.dsh.test_mail import mail_of


def test_a_domain_from_claim_to_release(dsh, model):
    lead, owner = dsh.session(), dsh.session()
    key = owner.call("claim_domain", domain="docs")["key"]

    assert lead.call("set_domain_state", state="paused", domain=key)["changed"]
    mistake, kept = (lead.call("send_to_domain", target=key, message=text) for text in "ab")
    assert lead.call("withdraw_domain_message", id=mistake["queue"]["id"])["ok"]
    assert owner.call("list_domain_sessions")["self"]["state"] == "在线·已暂停"
    assert (kept["queued"], mail_of(owner)) == (True, [])
    assert lead.call("set_domain_state", state="active", domain=key)["drain"]["delivered"] == 1
    eventually(lambda: mail_of(owner) == ["b"])
    assert owner.call("release_domain", domain="docs")["stateCode"] == "terminated"
    assert key not in {each["key"] for each in lead.call("list_domain_owners")["declarations"]}


def test_a_domain_session_keeps_its_cheap_model_when_it_is_woken(new_dsh, model):
    dsh = new_dsh()
    lead = dsh.session()
    lead.select_model("deepseek-pro")
    cheap = {"provider": "scripted", "model": "deepseek-flash", "reasoningEffort": "low"}
    arguments = {"domain": "docs", "task": "Write", "claim": True, "model": cheap}

    created = lead.call("create_domain_session", permissionPreset="read-only", **arguments)

    new = dsh.open(created["sessionId"])
    first = model.wait_for(new.id)
    assert (first.model, first.effort) == ("deepseek-flash", "low")
    assert (created["workspace"]["attached"], created["pinned"]["ok"]) == (True, True)
    assert "read-only" in str(new.projections()["permissions"]["currentValue"])
    assert lead.call("create_domain_session", **arguments)["existed"]
    new.wait_idle()
    dsh.restart()
    assert lead.call("send_to_domain", target="docs", message="More", wake=True)["woken"]
    woken = model.wait_for(lambda r: r.session_id == new.id and "\nMore\n" in r.new_text)
    assert (woken.model, woken.effort) == ("deepseek-flash", "low")


def test_a_halt_stops_work_outlives_a_restart_and_lets_a_person_through(new_dsh, model):
    dsh = new_dsh()
    person, worker = dsh.session(), dsh.session()
    child = worker.call("spawn_model_subagent", prompt="Rest")["childId"]
    eventually(lambda: any("finished" in text for text in worker.history()))
    worker.wait_idle()
    working = {worker.id, child}

    def work(request):
        if "A question" in request.inputs or "Carry on" in request.new_text:
            return "Answered."
        return ToolCall("session_find", query=str(request.at))

    model.script(lambda request: request.session_id in working, work)
    model.forget_requests()
    with model.hold(lambda request: request.session_id in working) as slow:
        person.call("session_send", targetSessionId=child, text="Work", wake=True)
        worker.prompt("Work", wait=False)
        eventually(lambda: len(slow.requests) == 2)
        person.call("session_send", targetSessionId=worker.id, text="before the halt")
        halted = person.command(f"/pause project {worker.cwd.name} --halt")
    worker.wait_idle()
    eventually(lambda: not person.call("session_find", query=child)["sessions"][0]["running"])

    def requests():
        return [len(model.requests(session_id)) for session_id in (worker.id, child)]

    assert (halted["text"].startswith("Halted project"), requests()) == (True, [1, 1])
    dsh.restart()
    assert worker.prompt("A question")[-1]["data"]["reason"]["kind"] == "completed"
    assert "halted" in person.command("/switchboard")["text"]
    assert (requests(), mail_of(worker)) == ([2, 1], [])

    assert worker.command("/resume project")["kind"] == "success"

    for session_id in working:
        model.wait_for(lambda r, id_=session_id: r.session_id == id_ and "Carry on" in r.new_text)
    eventually(lambda: mail_of(worker).count("before the halt") == 1)
