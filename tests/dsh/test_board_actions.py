"""Each of the board's buttons, by mouse and by keyboard, and its effect on real sessions."""

import pytest
from playwright.sync_api import expect

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_authority import PRO
from tests.dsh.test_mail import mail_of
from tests.dsh.test_teams import create, heard, is_member
from tests.support.board import Board
from tests.support.halts import Toil, is_parked
from tests.support.plugins import write_plugin
from tests.support.teams import diligent_member, task

pytestmark = pytest.mark.parametrize("hand", ["mouse", "keyboard"])


def test_approvals_mail_holds_caps_skills_and_plugins(new_dsh, model, page, scratch, hand):
    dsh = new_dsh(config='[approval.rules]\nplugin = "allow"')
    lead, owner = dsh.session(title="Lead"), dsh.session(title="Owner")
    key = owner.call("claim_domain", domain="docs")["key"]
    board = Board(page, dsh, hand)

    asking = lead.start_call("set_model", **PRO)
    board.press("Deny", "Denied")
    assert asking.result(60)["reason"] == "denied"
    asking = owner.start_call("model_call", prompt="Think", **PRO)
    board.press("Allow until revoked", "Allowed")
    assert asking.result(60)["ok"]
    board.follow("Grants and audit")
    board.press("Revoke", "Revoked")
    asking = owner.start_call("model_call", prompt="Think", **PRO)
    dsh.approval(owner.id).reject()
    assert asking.result(60)["reason"] == "denied"

    board.follow("Sessions")
    board.press(f"Pause domain {key}", "Paused")
    wrong, _ = (lead.call("send_to_domain", target=key, message=t) for t in ("wrong", "right"))
    board.follow("Mail")
    board.press(f"Withdraw {wrong['queue']['id']}", "Withdrew")
    board.follow("Sessions")
    board.press(f"Resume domain {key}", "Resumed")
    eventually(lambda: mail_of(owner) == ["right"])
    board.follow("Lead")
    board.type("Message", "From the board")
    board.press("Send", "Lead")
    model.wait_for(lambda r: r.session_id == lead.id and "From the board" in r.new_text)

    toil = Toil(model, lead)
    board.press("Halt everything", "Halted everything")
    eventually(lambda: is_parked(lead))
    board.press("Resume everything", "Resumed")
    eventually(lambda: not is_parked(lead))
    board.follow("Cost")
    board.type("Amount", "20")
    board.inside.get_by_label("Unit").select_option("tokens")
    board.press("Set a cap", "The cap on everything")
    board.shows("Reached")
    board.type("New cap on everything", "1")
    board.press("Change everything", "is 1 tokens")
    eventually(lambda: is_parked(lead))
    toil.finish()
    board.press("Remove everything", "Removed")
    lead.wait_idle()

    lead.call("skill_add", name="ours", description="d", content="Our text")
    lead.call("dev_inject_plugin", dir=write_plugin(scratch / "plugin", "hello"))
    board.follow("Skills and plugins")
    for button, is_offered in (("Disable", False), ("Enable", True), ("Remove", False)):
        board.press(f"{button} ours", f"{button}d the skill")
        eventually(lambda: ("Our text" in lead.call("skill", name="ours")["text"]) == is_offered)  # noqa: B023
    board.press("Remove greeter", "Removed the plugin")
    assert "unknown tool" in lead.call("greet")["text"]
    board.follow("Grants and audit")
    for action in ("disabled skill", "removed skill", "removed plugin"):
        board.shows(f"You · {action}")


def test_a_team_is_steered_handed_over_and_ended(new_dsh, model, page, hand):
    dsh = new_dsh()
    captain = dsh.session(title="Captain")
    heir = dsh.session(captain.cwd, title="The heir")

    def member(request):
        if "Task t1 is yours" in request.new_text and "Try harder" not in request.new_text:
            return ToolCall("team_update_task", taskId="t1", status="failed", output="No key")
        if "Task t2 is back" in request.new_text:
            return ToolCall("team_update_task", taskId="t2", status="completed")
        return None if "Task t3 is" in request.new_text else diligent_member(request)

    def told(name, words):
        model.wait_for(lambda r: f"You are {name} (" in r.text and words in r.new_text)

    model.script(is_member, member)
    board = Board(page, dsh, hand)
    review = model.block(lambda r: "Review t2," in r.new_text)
    plan = [task("a"), task("a", "t1", reviewer="c"), task("a", "t2"), task("a", "t3")]
    create(captain, "abc", plan)
    board.shows("No key")
    board.follow("t1 Work")
    board.type("A note for its agent", "Try harder")
    board.press("Retry", "t1 is")
    told("a", "Try harder")

    review.wait()
    board.go("task", team="T", task="t2")
    board.type("A note for its agent", "Name it better")
    board.press("Send back", "t2 is")
    told("a", "Name it better")
    expect(board.inside.locator("#history")).to_contain_text("rejected")
    expect(board.inside.locator("#heading .badge")).to_have_text("in review")
    board.press("Accept", "has changed since you opened it")
    board.press("Accept", "t2 is completed")
    review.release()
    told("a", "Task t3 is yours")
    board.go("task", team="T", task="t3")
    board.type("A note for its agent", "Mind the cents")
    board.press("Send note", "a reads it")
    told("a", "Mind the cents")
    expect(board.inside.locator("#lines")).to_contain_text("Mind the cents")
    board.inside.get_by_label("Member").select_option("b")
    board.press("Assign", "t3 is")
    told("b", "Task t3 is yours")
    board.press("Cancel task", "t3 is cancelled")

    board.follow("Team T")
    board.type("No budget", "5,000,000")
    board.press("Set budget", "5,000,000")
    board.press("Remove c", "Removed c")
    board.inside.get_by_label("New captain").select_option(heir.id)
    board.press("Hand over", "now leads")
    status = heir.call("team_status")
    assert [each["id"] for each in status["members"]] == ["a", "b"]
    assert status["tokens"]["budget"] == 5_000_000
    board.press("End team", "Ended the team")
    heir.prompt("Hello")
    assert heard(heir, "The person has ended your team")

    board.follow("Runs and teams")
    board.go("team", team="T")
    board.shows("t4 Work")
    board.use(board.inside.get_by_role("link", name="Open chat The heir"))
    expect(page.get_by_text("Hello", exact=True)).to_be_visible()
