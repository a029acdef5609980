"""How the board behaves as a page, in Chromium and over HTTP."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from dsh_switchboard.entrypoints.board.views import VIEWS
from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_authority import PRO
from tests.dsh.test_isolation import given, report, shop_in
from tests.dsh.test_teams import create, heard, is_member
from tests.support.board import MARKUP, Board
from tests.support.cli import Cli
from tests.support.code import command, write_files
from tests.support.teams import task

ROUTE = "/api/switchboard"


def test_a_double_click_is_one_action_and_nothing_moves_under_the_pointer(new_dsh, page):
    dsh = new_dsh()
    cli, board = Cli(dsh.environment()), Board(page, dsh)
    for count in (1, 2):
        dsh.session().start_call("set_model", **PRO)
        expect(board.inside.get_by_role("button", name="Allow once")).to_have_count(count)

    allow = board.button("Allow once")
    place = allow.bounding_box()
    allow.dblclick()
    expect(allow).to_be_disabled()
    assert allow.bounding_box() == place
    page.mouse.down()
    page.mouse.up()
    board.button("Halt everything").dblclick()
    expect(board.button("Resume everything")).to_be_enabled()

    assert len(cli.json("approvals")) == 1
    assert "halted" in cli.ok("status")
    expect(board.inside.get_by_role("status")).to_have_text("")


def test_a_refresh_a_reload_and_going_back_keep_the_persons_place(new_dsh, model, page):
    dsh = new_dsh()
    lead = dsh.session(title="Lead")
    members = create(lead, "a", [task("captain")])
    board = Board(page, dsh)
    board.go("task", team="T", task="t1")
    board.type("A note for its agent", "Half a thought")
    lead.start_call("set_model", **PRO)
    expect(board.inside.locator(".count")).to_have_text("1")
    note = board.inside.get_by_label("A note for its agent")
    expect(note).to_be_focused()
    board.inside.locator("#heading h2").select_text()
    dsh.approval(lead.id).reject()
    expect(board.inside.locator(".count")).to_have_text("")
    expect(note).to_have_value("Half a thought")
    assert "t1 Work" in board.frame.evaluate("getSelection().toString()")

    board.follow("Cost")
    page.reload()
    board.shows("By model")
    page.go_back()
    board.shows("t1 Work")
    board.wait()
    board.follow("Team T")
    board.use(board.inside.locator(f"[id='chat:{members['a']}']"))
    expect(page.locator("iframe[title=Switchboard]")).to_have_count(0)
    expect(page.get_by_text("You are a (").first).to_be_attached()
    page.go_back()
    board.shows("Members")

    page.evaluate("document.documentElement.lang = 'zh-CN'")
    board.shows("成员")


def test_every_view_is_accessible_fits_a_phone_and_keeps_text_as_text(
    new_dsh, model, page, scratch, bubblewrap
):
    dsh, shop = new_dsh(), shop_in(scratch)
    lead = dsh.session(shop.path, title=MARKUP)
    model.script(is_member, lambda r: given(r)[0] and [write_files({"page": MARKUP}), report("t1")])
    plan = [task("a", title=MARKUP, description=MARKUP, checks=[command("cat page")])]
    create(lead, "a", plan, isolate=True, goal=MARKUP)
    eventually(lambda: heard(lead, "All tasks are done"))
    seq = next(each["seq"] for each in lead.events("tool/call"))
    lesson = dict.fromkeys(("when", "worked", "failed", "why"), MARKUP)
    lead.call("plasmid_submit", type="fix", evidence=[f"{lead.id}:{seq}"], **lesson)
    lead.call("skill_add", name="ours", description=MARKUP, content=MARKUP)
    lead.call("session_send", targetSessionId=dsh.session().id, text=MARKUP)
    lead.start_call("set_model", **PRO)
    dsh.approval(lead.id)
    about = f"team=T&task=t1&session={lead.id}&skill=ours&handle={lead.id}:{seq}"
    page.goto(dsh.url)
    origin, axe = page.evaluate("location.origin"), Axe()

    page.set_viewport_size({"width": 390, "height": 800})
    for number, view in enumerate(each for each in VIEWS if each != "review"):  # That needs a run.
        page.emulate_media(color_scheme=("light", "dark")[number % 2])
        assert page.goto(f"{origin}{ROUTE}?view={view}&{about}").ok, view
        assert page.locator("img, b").count() == 0, view
        assert page.evaluate("scroller.scrollWidth <= scroller.clientWidth"), view
        found = axe.run(page)
        assert not found.violations_count, f"{view}: {found.generate_report()}"
        if view == "task":
            for part in ("description", "checks", "diff"):
                expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
        if view == "event":
            expect(page.locator("#whole")).to_contain_text("team_create")


@pytest.mark.parametrize(
    ("headers", "status"), [({"Cookie": None}, 401), ({"Origin": "http://elsewhere.example"}, 403)]
)
def test_every_route_refuses_strangers(dsh, headers, status):
    queries = [*(f"view={name}" for name in VIEWS), "asset=board.js", "asset=board.css", "after=0"]
    pause = {"action": "pause", "scope": "project", "key": "unused"}

    refused = [dsh.request("GET", f"{ROUTE}?{query}", headers=headers) for query in queries]
    refused.append(dsh.request("POST", ROUTE, pause, headers))

    assert {response.status for response in refused} == {status}
    assert not {401, 403} & {dsh.request("GET", f"{ROUTE}?{query}").status for query in queries}
    assert "project unused" not in dsh.request("GET", ROUTE).text
    assert dsh.request("POST", ROUTE, {"action": "explode"}).status == 400
