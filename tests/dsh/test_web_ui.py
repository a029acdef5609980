"""A new user's first minutes, in Chromium."""

import re

from playwright.sync_api import expect

from dsh_switchboard.harness.model import ToolCall
from tests.support.cli import user_home
from tests.support.dsh import WebCommand


def agent(request):
    """Finds the other session and asks it; as that session, answers whoever asked."""
    said = "\n".join(request.inputs)
    if "Which port?" in said:
        sender = re.search(r"session-[0-9a-f-]{36}", said)[0]
        return ToolCall("session_send", targetSessionId=sender, text="Port 8080.")
    if "Port 8080." in said:
        return "The backend listens on 8080."
    if "Ask the other session" in said:
        return ToolCall("session_find", query="backend")
    if request.results and "sessions" in request.results[0]:
        target = request.results[0]["sessions"][0]["sessionId"]
        return ToolCall("session_send", targetSessionId=target, text="Which port?")
    return "Message sent." if request.results else "Ready."


def type_prompt(page, text):
    page.get_by_role("textbox", name="Describe what you want to build").fill(text)
    page.get_by_role("button", name="Send message").click()


def test_two_sessions_exchange_mail(model, page, tmp_path):
    model.script(lambda request: True, agent)
    (tmp_path / "shop").mkdir()

    with WebCommand(model, tmp_path / "home", env=user_home(tmp_path)) as host:
        page.goto(host.url)
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Choose workspace").click()
        page.get_by_role("button", name="Edit path").click()
        page.get_by_role("textbox", name="Edit path").fill(str(tmp_path / "shop"))
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Open", exact=True).click()
        type_prompt(page, "Backend work")
        expect(page.get_by_text("Ready.")).to_be_visible()

        page.get_by_role("button", name="New session").last.click()
        type_prompt(page, "Ask the other session")
        expect(page.get_by_text("The backend listens on 8080.")).to_be_visible()

        page.get_by_role("treeitem", name="Backend work").click()
        page.get_by_text("message received").click()
        expect(page.get_by_text("Which port?").first).to_be_visible()
        expect(page.get_by_text("Message sent.")).to_be_visible()
