"""The morning after a real run, with no dsh running: `switchboard board`, and going on from it."""

import re
import signal

from playwright.sync_api import expect

from dsh_switchboard.harness.driver import eventually
from tests.support.browser import PHONE
from tests.support.runs import bash, billed, costing, doing, obey, task_of


def agent(request):
    if request.inputs and "sends it back" in request.text:
        return bash("echo bonjour > greeting")
    if request.inputs and "Say goodbye" in request.text:
        return bash("echo bye > farewell")
    return obey(request)


def test_a_finished_run_is_reviewed_and_goes_on_under_its_cap(runs, model, page):
    model.script(lambda request: True, costing(0.25, agent))
    runs.write_plan(doing("Greet", "echo hello > greeting"))
    remote = runs.root / "remote.git"
    runs.shop.git("clone", "--quiet", "--bare", ".", remote)
    runs.shop.git("remote", "add", "origin", remote)
    assert runs.run("--usd", "1.1", "--check", "true", "--push").result["state"] == "done"
    board = runs.start(words=[*runs.command, "board", "--no-open"])
    link = runs.root / "home" / "board.url"
    assert str(link) in board.stdout.readline()
    page.set_viewport_size(PHONE)
    page.goto(link.read_text())
    status, state = page.get_by_role("status"), page.locator("#heading .badge")
    expect(page.locator("#spent")).to_have_text("$0.50 of $1.10")

    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator("body[data-is-live]")).to_be_visible()
    page.get_by_label("What is to change?").fill("Greet in French")
    page.get_by_role("button", name="Send back").dblclick()
    expect(status).to_contain_text("The run goes on, under a cap of $1.10.")
    expect(page.locator("article")).to_have_count(2)
    expect(state).to_have_text("done")
    assert runs.shop.git("show", "switchboard/shop:greeting") == "bonjour"

    eventually(lambda: not runs.processes_left())
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.locator("body[data-is-live]")).to_be_visible()
    page.get_by_label("Add a task").fill("Say goodbye")
    page.get_by_role("button", name="Add task").click()
    expect(page.locator("#stopped")).to_contain_text("once you raise its cap")
    assert billed(model)[0] == 1.25
    page.get_by_label("New cap on").fill("5")
    page.get_by_role("button", name="Raise and go on").click()
    expect(status).to_contain_text(re.compile("The run (goes|went) on"))

    board.send_signal(signal.SIGINT)
    assert "Traceback" not in runs.finish(board).said
    eventually(lambda: not runs.processes_left())
    assert runs.landed() == ["Greet (t1)", "Greet in French (t2)", "Say goodbye (t3)"]
    assert runs.shop.git("rev-parse", "switchboard/shop") in runs.shop.git("ls-remote", "origin")
    assert {task_of(request) for request in model.requests()} == {"t1", "t2", "t3"}
