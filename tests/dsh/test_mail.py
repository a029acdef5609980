"""Mail through real dsh."""

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.support.cli import Cli


def mail_of(session):
    return [text.split("\n")[1] for text in session.history() if " message from " in text[:30]]


def status_of(sender, sent):
    return sender.call("message_status", id=sent["messageId"])["messages"][0]["status"]


def test_live_mail_starts_a_turn_and_is_then_read(dsh, model):
    a = dsh.session(title="发件人")
    b = dsh.session(a.cwd)
    text = "D:\\新建\\notes\\t1.md ✅ {{model}}\u2028"

    sent = a.call("session_send", targetSessionId=b.id, text=text)

    assert (sent["delivered"], sent["fromName"]) == ("live", "发件人")
    assert f"from 发件人 ({a.id})]\n{text}\n" in model.wait_for(b.id).new_text
    eventually(lambda: status_of(a, sent) == "read")
    assert {event["data"]["source"]["kind"] for event in b.events("user/message")} >= {
        "team-message"
    }
    assert "user" not in {event["data"]["source"]["kind"] for event in b.events("user/message")}


def test_mail_reaches_the_next_request_of_a_long_turn(dsh, model):
    a, b = dsh.session(), dsh.session()
    model.script(
        b.id, lambda _: ToolCall("session_list") if len(model.requests(b.id)) < 20 else None
    )
    second = model.block(lambda request: request.session_id == b.id and request.results)
    b.prompt("Work", wait=False)
    second.wait()

    sent = a.call("session_send", targetSessionId=b.id, text="urgent")
    assert status_of(a, sent) == "delivered"
    second.release()
    b.wait_idle()

    assert "urgent" in model.requests(b.id)[2].new_text


def test_mailbox_check_takes_mail_out_of_the_inbox(dsh, model):
    a, b = dsh.session(), dsh.session()
    with model.block(b.id) as slow:
        checking = b.start_call("mailbox_check")
        slow.wait()
        sent = a.call("session_send", targetSessionId=b.id, text="in the result")

    assert [item["id"] for item in checking.result(60)["messages"]] == [sent["messageId"]]
    eventually(lambda: status_of(a, sent) == "read")
    b.wait_idle()
    assert mail_of(b) == []


def test_stop_is_not_answered_by_a_wake(dsh, model):
    a, b = dsh.session(), dsh.session()
    with model.block(b.id) as slow:
        b.prompt("Work", wait=False)
        slow.wait()
        a.call("session_send", targetSessionId=b.id, text="meanwhile")
        b.cancel()
        b.wait_idle()

    # Taken back at the Stop, then put in again without a wake.
    eventually(lambda: sum("meanwhile" in str(e) for e in b.events("agent/inbox/spliced")) == 2)
    assert (b.summary()["running"], len(model.requests(b.id))) == (False, 1)
    b.prompt("Go on")
    assert mail_of(b) == ["meanwhile"]


def test_mail_that_a_person_removes_is_withdrawn(dsh, model):
    a, b = dsh.session(), dsh.session()
    with model.block(b.id) as slow:
        b.prompt("Work", wait=False)
        slow.wait()
        sent = a.call("session_send", targetSessionId=b.id, text="unwanted")
        removal = {"sessionId": b.id, "itemId": sent["messageId"], "action": {"kind": "remove"}}
        dsh.api("session/updateQueue", {"request": removal})

        eventually(lambda: status_of(a, sent) == "withdrawn")
    b.wait_idle()
    assert mail_of(b) == []


def test_an_endless_exchange_is_broken_and_a_prompt_lets_it_go_on(dsh, model):
    a, b = dsh.session(), dsh.session()

    def thank(request):
        other = b if request.session_id == a.id else a
        if any("thanks" in text for text in request.inputs):
            return ToolCall("session_send", targetSessionId=other.id, text=f"thanks {request.at}")
        return None

    model.script(lambda request: request.session_id in (a.id, b.id), thank)

    a.prompt("Say thanks", wait=False)
    model.wait_for(lambda request: "only been answering each other" in request.new_text)
    a.wait_idle()
    b.wait_idle()
    assert (len(mail_of(a)), len(mail_of(b))) == (8, 8)

    model.script(a.id, lambda _: "Enough.")
    model.script(b.id, lambda _: "Enough.")
    b.prompt("What did it say?")
    eventually(lambda: len(mail_of(b)) == 9)


def test_an_unloaded_subagent_is_resumed_and_lacks_the_managing_tools(dsh, model):
    parent = dsh.session()
    parent.call("subagent", description="Helper", prompt="Be ready")
    child_id = model.wait_for(lambda request: "Be ready" in "".join(request.inputs)).session_id
    eventually(lambda: not parent.call("session_find", query=child_id)["sessions"][0]["live"])

    sent = parent.call("session_send", targetSessionId=child_id, text="more", wake=True)

    assert sent["delivered"] == "woken"
    request = model.wait_for(lambda r: r.session_id == child_id and "more" in r.new_text)
    assert "session_send" in request.tools
    assert "session_archive" not in request.tools
    eventually(lambda: status_of(parent, sent) == "read")


def test_queued_mail_survives_a_restart_and_a_woken_session_is_whole(new_dsh, model):
    dsh = new_dsh()
    opened, woken = dsh.session(), dsh.session()
    woken.select_model("qwen-flash")
    a = dsh.session()
    a.select_model("deepseek-pro")
    for session in (a, opened, woken):
        session.prompt("Hello")
    tools = model.requests(woken.id)[-1].tools
    dsh.restart()
    assert a.call("session_send", targetSessionId=opened.id, text="waited")["delivered"] == "queued"
    dsh.restart()

    opened.load()
    eventually(lambda: mail_of(opened) == ["waited"])
    sent = a.call("session_send", targetSessionId=woken.id, text="up", wake=True)

    assert sent["delivered"] == "woken"
    assert sent["agentOptions"] == {"provider": "scripted", "model": "qwen-flash"}
    request = model.wait_for(lambda r: r.session_id == woken.id and "\nup\n" in r.new_text)
    assert (request.model, request.tools) == ("qwen-flash", tools)


def test_the_command_line_sends_as_the_person(dsh, model):
    b = dsh.session()
    cli = Cli(dsh.environment())
    eventually(lambda: cli.run("mail", b.id).returncode == 0)

    assert "delivered to" in cli.ok("send", b.id, "你好", LC_ALL="C", PYTHONUTF8="0")

    assert "[switchboard message from the person]\n你好\n" in model.wait_for(b.id).new_text
    assert [(row["from"], row["text"]) for row in cli.json("mail", b.id)] == [("person", "你好")]


def test_hosts_in_the_same_home_or_another_exchange_mail_in_order(new_dsh, model, scratch):
    first = new_dsh()
    a = first.session()
    others = [
        new_dsh(home=first.home).session(),
        new_dsh(home=first.home, dsh_home=scratch / "another").session(),
    ]
    numbers = [str(n) for n in range(25)]
    routes = [(a, others[0]), (a, others[1]), (others[0], a), (others[1], others[0])]
    for sender in (a, *others):
        calls = [
            ToolCall("session_send", targetSessionId=target.id, text=n)
            for n in numbers
            for source, target in routes
            if source is sender
        ]
        model.script(
            sender.id, lambda request, calls=calls: calls if "Send" in request.inputs else None
        )
        eventually(lambda sender=sender: sender.call("session_list")["total"] == 3)

    for sender in (a, *others):
        sender.prompt("Send", wait=False)

    for sender, target in routes:

        def received(sender=sender, target=target):
            return [text.split("\n")[1] for text in target.history() if f"({sender.id}) in" in text]

        eventually(lambda: len(received()) >= len(numbers))
        assert received() == numbers
