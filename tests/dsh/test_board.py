"""The board, in Chromium and over HTTP."""

import pytest
from dsh_switchboard.entrypoints.board.pages import VIEWS
from playwright.sync_api import expect

from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_authority import PRO
from tests.dsh.test_mail import mail_of
from tests.support.browser import open_page
from tests.support.teams import task

MARKUP = '<img src=x onerror="window.hit=1"><b>bold</b>'
ROUTE = "/api/switchboard"


def test_a_person_approves_pauses_withdraws_and_resumes(new_dsh, page):
    dsh = new_dsh()
    lead, owner = dsh.session(title="Lead"), dsh.session(title=MARKUP)
    key = owner.call("claim_domain", domain="docs")["key"]
    open_page(page, dsh)
    page.get_by_role("button", name="Switchboard").click()
    board = page.frame_locator("iframe[title=Switchboard]")

    asking = lead.start_call("set_model", **PRO)
    expect(board.get_by_text("instead of scripted/deepseek-flash (a higher tier)")).to_be_visible()
    board.get_by_role("button", name="Allow").click()
    assert asking.result(60)["verified"]

    board.get_by_role("button", name=f"Pause domain {key}").press("Enter")
    expect(board.get_by_role("button", name=f"Resume domain {key}")).to_be_focused()
    mistake, _ = (lead.call("send_to_domain", target=key, message=t) for t in ("wrong", MARKUP))
    board.get_by_role("link", name="Mail").click()
    board.get_by_role("button", name=f"Withdraw {mistake['queue']['id']}").click()
    expect(board.get_by_text("withdrawn by person", exact=True)).to_be_visible()
    expect(board.get_by_text(MARKUP, exact=True)).to_be_visible()
    board.get_by_role("link", name="Sessions and teams").click()
    board.get_by_role("button", name=f"Resume domain {key}").click()
    eventually(lambda: mail_of(owner) == [MARKUP])

    lead.call("team_create", name=MARKUP, tasks=[task(title=MARKUP), task(None, "t1")])
    lesson = dict.fromkeys(("when", "worked", "failed", "why"), MARKUP)
    lead.call("plasmid_submit", type="fix", evidence=[f"{lead.id}:0"], **lesson)
    expect(board.get_by_text(f"{MARKUP}: the team has no members").first).to_be_visible()
    expect(board.locator(".graph path")).to_have_count(1)
    for title, _ in VIEWS.values():
        board.get_by_role("link", name=title).click()
        expect(board.locator("[aria-current]")).to_have_text(title)
        expect(board.locator("img, b")).to_have_count(0)
    board.get_by_role("link", name="Lessons").click()
    board.get_by_role("searchbox").fill("nothing-like-it")
    board.get_by_role("searchbox").press("Enter")
    expect(board.get_by_text("No lesson or gap holds")).to_be_visible()


@pytest.mark.parametrize(
    ("headers", "status"), [({"Cookie": None}, 401), ({"Origin": "http://elsewhere.example"}, 403)]
)
def test_every_route_refuses_strangers(dsh, headers, status):
    queries = [*(f"view={name}" for name in VIEWS), "asset=board.js", "asset=board.css", "after=0"]
    pause = {"action": "pause", "scope": "project", "key": "unused"}

    refused = [dsh.request("GET", f"{ROUTE}?{query}", headers=headers) for query in queries]
    refused.append(dsh.request("POST", ROUTE, pause, headers))

    assert {response.status for response in refused} == {status}
    assert {dsh.request("GET", f"{ROUTE}?{query}").status for query in queries} == {200}
    assert "project unused" not in dsh.request("GET", ROUTE).text
    assert dsh.request("POST", ROUTE, {"action": "explode"}).status == 400
