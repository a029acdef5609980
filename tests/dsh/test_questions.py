"""Questions in real dsh, across two processes and a restart."""

import re

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_teams import create, heard, is_member


def test_an_answer_comes_once_whether_it_is_sent_said_or_late(spare_dsh, new_dsh, model):
    first = spare_dsh
    second = new_dsh(home=first.home)
    asker, knower = first.session(), second.session()

    def know(request):
        if asked := re.search(r"Send it\n.*inReplyTo (m-\w+)", "".join(request.inputs), re.DOTALL):
            return ToolCall(
                "session_send", targetSessionId=asker.id, text="Sent!", inReplyTo=asked[1]
            )
        return "Port 8080.".ljust(16_005, "x") if request.inputs else "I have answered."

    def ask(text, **more):
        return asker.call("session_send", targetSessionId=knower.id, text=text, **more)

    model.script(knower.id, know)
    assert "Sent!" in ask("Send it", waitSeconds=50)["answer"]["text"]
    knower.wait_idle()
    said = ask("Say it", waitSeconds=50)
    assert said["question"] == "closing-words" and "Port 8080." in said["answer"]["text"]
    assert "5 more characters are left out" in said["answer"]["text"]

    second.kill()
    ask("Say it later", expectReply=True)
    first.restart()
    second.start()
    knower.load()
    asker.load()
    eventually(lambda: heard(asker, "Port 8080."))
    asker.wait_idle()
    assert len(heard(asker, "in reply to")) == 1


def test_two_sessions_that_wait_for_each_other_are_told(dsh, model):
    pair = dsh.session(), dsh.session()
    with model.block(lambda request: "Call session_send" in request.new_text) as both:
        calls = [
            one.start_call("session_send", targetSessionId=other.id, text="?", waitSeconds=600)
            for one, other in (pair, pair[::-1])
        ]
        eventually(lambda: len(both.requests) == 2)

    assert all("waiting for each other" in each.result(60)["note"] for each in calls)


def test_an_idle_member_answers_a_question_and_sleeps_through_mail_to_all(dsh, model):
    captain = dsh.session()
    model.script(is_member, lambda request: "Heron." if "The word?" in request.new_text else None)
    members = create(captain, "ab")
    eventually(
        lambda: not any(m["state"] != "idle" for m in captain.call("team_status")["members"])
    )
    before = len(model.requests(members["b"]))

    captain.call("team_send_message", to="*", text="For everyone")
    asked = captain.call("team_send_message", to="a", text="The word?", waitSeconds=50)

    assert "Heron." in asked["answer"]["text"]
    assert "For everyone" in model.requests(members["a"])[-1].text
    assert len(model.requests(members["b"])) == before
    captain.call("team_delete")
