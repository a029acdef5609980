"""What the board and dsh's own page say of halts, approvals and restarts, and what then happens."""

import socket

from playwright.sync_api import expect

from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_authority import PRO
from tests.dsh.test_teams import create, is_member
from tests.support.board import Board
from tests.support.cli import Cli
from tests.support.dsh import WebCommand
from tests.support.halts import Toil, is_parked, stays_quiet
from tests.support.repositories import Repository
from tests.support.teams import task


def test_a_pause_offers_halt_and_halt_stops_a_prompt_that_passed_it(new_dsh, model, page):
    dsh = new_dsh()
    worker, prompted, witness = (dsh.session(title=each) for each in ("Worker", "Later", "Witness"))
    board, toil = Board(page, dsh), Toil(model, worker)
    board.go("sessions")

    board.press("Pause everything", "A pause holds only mail")
    banner = board.inside.locator("[id='lift:global:*']")
    expect(banner).to_contain_text("sessions that are at work go on")
    board.use(banner.get_by_role("button", name="Halt"))
    eventually(lambda: is_parked(worker))

    second_toil = Toil(model, prompted)
    row = board.inside.locator(f"[id='session:{prompted.id}']")
    expect(row.locator(".badge")).to_have_text("running")
    expect(board.inside.locator(f"[id='session:{worker.id}'] .badge")).to_have_text("halted")
    board.press("Halt everything", "Halted everything")
    expect(row.locator(".badge")).to_have_text("halted")
    eventually(lambda: is_parked(prompted))
    assert stays_quiet(model, witness)
    toil.finish()
    second_toil.finish()


def test_a_yes_outlasts_a_new_title_and_once_means_once(new_dsh, model, page):
    dsh = new_dsh(config="[approval]\nwait_seconds = 0")
    session, cli = dsh.session(), Cli(dsh.environment())
    board = Board(page, dsh)
    assert session.call("set_model", **PRO)["reason"] == "needs-approval"
    session.rename("Refunds")

    board.press("Allow once", "Allowed")

    model.wait_for(lambda request: "Repeat the same set_model call" in request.new_text)
    session.wait_idle()
    assert session.call("set_model", **PRO)["verified"] and cli.json("approvals") == []


def test_allow_once_in_dshs_dialog_is_no_standing_grant(new_dsh, model, page):
    dsh = new_dsh()
    session, cli = dsh.session(title="Lead"), Cli(dsh.environment())
    board = Board(page, dsh)
    asking = session.start_call("model_call", prompt="Think", **PRO)
    board.shows("asks to call scripted/deepseek-pro")
    page.evaluate("(id) => { location.hash = `switchboard-chat?session=${id}`; }", session.id)

    expect(page.get_by_text("A yes here is for one call")).to_be_visible()
    page.get_by_role("button", name="Allow once").click()

    assert asking.result(60)["ok"] and cli.json("approvals", "--granted") == []
    asking = session.start_call("model_call", prompt="Think", **PRO)
    assert "调用 scripted/deepseek-pro" in dsh.approval(session.id).request["displayReason"]["zh"]
    dsh.approval(session.id).reject()
    assert asking.result(60)["reason"] == "denied"


def test_a_retry_with_a_note_is_one_message(new_dsh, model, page):
    dsh = new_dsh()
    model.script(is_member, lambda request: "I would rather not.")
    member = create(dsh.session(title="Lead"), "a", [task("a")])["a"]
    board = Board(page, dsh)
    board.go("task", team="T", task="t1")
    board.shows("ended its turn without reporting")
    before = len(model.requests(lambda request: request.session_id == member))

    board.type("A note for its agent", "Please do.")
    board.press("Retry", "t1 is")

    model.wait_for(lambda request: "Please do." in request.new_text)
    first = model.requests(lambda request: request.session_id == member)[before]
    assert len(first.inputs) == 1 and "Please do." in first.inputs[0]
    assert "Stop working" not in first.text


def test_a_new_sessions_halt_is_answered_and_the_board_outlasts_a_restart(model, page, scratch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with WebCommand(model, scratch / "home", port=port) as dsh:
        shop = Repository(scratch / "shop")
        skill = "---\nname: deploy\ndescription: How we deploy\n---\nCarefully.\n"
        shop.commit("Add a skill", {".agents/skills/deploy/SKILL.md": skill})
        dsh.session(shop.path, title="Lead")
        board = Board(page, dsh)

        page.get_by_text("New Session").first.click()
        for typed, said in (("al", "Nothing is halted."), ("all", "Halted everything.")):
            page.get_by_role("textbox", name="Describe what you want").click()
            page.keyboard.type(f"/pause {typed} --halt")
            page.keyboard.press("Enter")
            expect(page.get_by_text(said)).to_be_visible()

        page.get_by_role("button", name="Switchboard").click()
        board.wait()
        other = dsh.session(title="Elsewhere")
        board.go("extensions")
        board.shows("How we deploy")
        expect(board.inside.locator("#partial")).to_have_count(0)
        with page.expect_event("load", timeout=60_000):
            dsh.restart()
        board.wait()
        expect(board.inside.locator("#partial")).to_contain_text(other.cwd.name)
