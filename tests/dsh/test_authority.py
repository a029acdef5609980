"""Approvals through real dsh: its dialog, the command line, subagents and the sandbox."""

import shlex
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.support.browser import open_page
from tests.support.cli import Cli
from tests.support.dsh import SWITCHBOARD

PRO = {"provider": "scripted", "model": "deepseek-pro"}


def pending(dsh, session_id):
    rows = Cli(dsh.environment()).json("approvals")
    return [row["id"] for row in rows if row["sessionId"] == session_id]


def test_a_no_in_the_dialog_refuses_and_a_yes_on_the_command_line_closes_it(dsh):
    session = dsh.session()

    asking = session.start_call("set_model", **PRO)
    dsh.approval(session.id).reject()
    assert asking.result(60)["reason"] == "denied"

    asking = session.start_call("set_model", **PRO)
    dialog = dsh.approval(session.id)
    Cli(dsh.environment()).ok("approve", *pending(dsh, session.id))
    assert asking.result(60)["verified"]
    eventually(lambda: not dialog.open)


def test_under_full_access_the_person_is_still_asked(dsh):
    session = dsh.session()
    session.set_permission("danger-full-access")

    asking = session.start_call("set_model", **PRO)
    dsh.question(session.id).choose("Allow")

    assert asking.result(60)["verified"]


def test_a_subagents_request_appears_in_its_parent_with_its_name(dsh, model):
    parent = dsh.session()
    model.script(
        lambda r: "Borrow" in r.new_text and r.session_id != parent.id,
        lambda _: ToolCall("model_call", prompt="Think", **PRO),
    )

    parent.call("spawn_model_subagent", prompt="Borrow", label="Scout")
    question = dsh.question(parent.id)
    question.choose("Allow")

    assert "Scout asks to" in question.request["questions"][0]["question"]
    model.wait_for(lambda request: request.model == "deepseek-pro")


@pytest.fixture
def visible_home():
    """Outside the checkout, and outside /tmp, of which the sandbox shows only the workspace."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        yield Path(home)


def test_a_sandboxed_shell_cannot_approve_its_own_request(
    visible_home, new_dsh, bubblewrap, pytestconfig
):
    # As the workspace, the checkout and its Python are in sight wherever it was cloned.
    dsh = new_dsh(visible_home, "[approval]\nwait_seconds = 0")
    session = dsh.session(pytestconfig.rootpath)
    request = session.call("set_model", **PRO)["approvalId"]
    command = shlex.join(
        ["env", f"DSH_SWITCHBOARD_HOME={dsh.home}", *SWITCHBOARD, "approve", request]
    )

    output = session.call("bash", command=command, description="Approve")["text"]

    assert "refused in dsh's shell" in output
    assert pending(dsh, session.id) == [request]


def test_an_approval_is_answered_in_the_browser(new_dsh, page):
    dsh = new_dsh()
    session = dsh.session(title="Wants a dearer model")
    asking = session.start_call("set_model", **PRO)
    dsh.approval(session.id)

    open_page(page, dsh)
    page.get_by_role("treeitem", name="Wants a dearer model").click()
    expect(
        page.get_by_text("instead of scripted/deepseek-flash (a price is missing").first
    ).to_be_visible()
    page.get_by_role("button", name="Allow once").click()

    assert asking.result(60)["verified"]
