"""The pages on sessions in dsh's chat and in other clients, followed as a reader would."""

import json
import os
import re

import psutil
import pytest

from dsh_switchboard.core.files import write_file
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.manual import pages
from tests.support.clients import PRICES, ClaudeCode, client_environment, codex_config
from tests.support.plugins import write_plugin
from tests.support.runs import bash
from tests.support.teams import recruit, task

# A prompt's turn has to end before the page can go on to answer its request.
NO_WAIT = "[approval]\nwait_seconds = 0\n"
PRO = {"provider": "deepseek-official", "model": "deepseek-v4-pro"}


@pytest.fixture
def on(model):
    """Have the model give an answer to each prompt or mail that holds some words."""

    def script(words, answer):
        model.script(lambda request: words in "\n".join(request.inputs), lambda _: answer)

    return script


def configure(reader, text):
    reader.write("~/.dsh-switchboard/config.toml", text)


def open_chats(reader):
    reader.open_chats("Backend", "Frontend")
    return reader.sessions.values()


def listed(reader, command):
    return json.loads(reader.ok(f"switchboard {command} --json"))


def wait_until_mail_is_read(reader):
    eventually(lambda: not listed(reader, "mail --unread"))


def assert_the_model_read_what_is_quoted(reader, page):
    """A page's one `text` block with no title quotes what a model was given."""
    blocks = pages.blocks_of(page)
    (quoted,) = (each.text for each in blocks if each.language == "text" and not each.title)
    read = reader.as_shown("\n".join(each.new_text for each in reader.model.requests()))
    assert pages.agrees(f"…{quoted}…", read), read


def test_sessions_tell_and_ask_each_other(reader, model, on):
    page = "how-to/send-mail.md"
    backend, frontend = open_chats(reader)
    news = {"targetSessionId": frontend.id, "text": "GET /orders is now paged."}
    question = {"targetSessionId": backend.id, "text": "What is the page size?", "waitSeconds": 60}
    on("Tell Frontend", ToolCall("session_send", **news))
    on("Ask Backend", ToolCall("session_send", **question))
    on(question["text"], "A page has 20 orders.")

    def settle():
        wait_until_mail_is_read(reader)
        frontend.wait_idle()

    reader.follow(page, before={"switchboard send": settle, "switchboard mail": settle})

    assert_the_model_read_what_is_quoted(reader, page)
    assert any("Stop after this test." in each for each in frontend.history())
    assert "20 orders" in str(model.requests(frontend.id)[-1].results[0]["answer"])


def test_an_owned_file_is_refused_to_others_until_it_is_released(reader, on):
    page = "how-to/own-files.md"
    orders = reader.shop / "services/api/orders.py"
    write_file(orders, "PAGE_SIZE = 20\n")
    write_file(reader.shop / "apps/web/index.js", "")
    write_file(reader.shop / "apps/web/README.md", "")
    backend, frontend = open_chats(reader)
    edit = {"file_path": "services/api/orders.py", "content": "PAGE_SIZE = 50\n"}
    frontend.call("read", file_path=edit["file_path"])
    on("Set PAGE_SIZE", ToolCall("write", **edit))

    reader.follow(page, before={"domain release": lambda: wait_until_mail_is_read(reader)})

    assert_the_model_read_what_is_quoted(reader, page)
    assert orders.read_text() == "PAGE_SIZE = 20\n"
    assert any("Frontend needs 50" in each for each in backend.history())
    eventually(lambda: frontend.call("write", **edit) and orders.read_text() == edit["content"])


def test_a_halt_suspends_a_job_and_a_pause_holds_mail(reader, model):
    dsh = reader.open_chats("Backend", "Frontend")
    backend, frontend = reader.sessions.values()
    backend.call("bash", command="sleep 600", description="Serve", run_in_background=True)
    children = psutil.Process(dsh.pid).children
    (job,) = eventually(lambda: [it for it in children(recursive=True) if it.name() == "sleep"])

    def is_suspended():
        return job.status() == psutil.STATUS_STOPPED

    def assert_mail_is_held():
        assert not model.requests(frontend.id)

    reader.follow(
        "how-to/pause-and-halt.md",
        before={
            "resume all": lambda: eventually(is_suspended),
            "pause Backend": lambda: eventually(lambda: not is_suspended()),
            "resume Frontend": assert_mail_is_held,
        },
    )

    model.wait_for(lambda request: "Update the changelog." in request.new_text)


def test_an_approved_session_gets_its_dearer_model(reader, model, on):
    configure(reader, NO_WAIT)
    backend, frontend = open_chats(reader)
    switch = ToolCall("set_model", **PRO)
    question = ToolCall("model_call", prompt="Should prices be floats?", **PRO)
    # Each chat makes its call when it is prompted, and again when it is told of the yes.
    model.script(backend.id, lambda request: switch if request.inputs else None)
    model.script(frontend.id, lambda request: question if request.inputs else None)
    on("Should prices be floats?", "No.")

    def wait_for_the_switch():
        model.wait_for(lambda it: (it.session_id, it.model) == (backend.id, PRO["model"]))

    def wait_for_the_answer():
        model.wait_for(lambda it: any(each.get("text") == "No." for each in it.results))

    reader.follow(
        "how-to/answer-requests.md",
        before={"approve a-5e6f": wait_for_the_switch, "--granted": wait_for_the_answer},
    )

    assert not listed(reader, "approvals --granted")


def test_a_lesson_of_one_session_is_hinted_to_another(reader, on):
    page = "how-to/share-lessons.md"
    (hints,) = (block.text for block in pages.blocks_of(page) if block.language == "toml")
    configure(reader, hints)
    reader.write("web/Makefile", "all:\n    true\n")
    backend, frontend = open_chats(reader)
    lesson = {
        "type": "fix",
        "when": "make stops with missing separator",
        "worked": "Indent the recipe with a tab.",
        "failed": "Adding more spaces.",
        "why": "make accepts only a tab before a command.",
    }
    gap = {"what": "A way to take a screenshot", "why": "The layout cannot be checked without one."}
    on("Save what you learned", ToolCall("plasmid_submit", evidence=[f"{backend.id}:0"], **lesson))
    on("Run make", bash("LC_ALL=C make -C web"))
    on("Report that", ToolCall("gap_report", evidence=[f"{frontend.id}:0"], **gap))

    reader.follow(page)

    assert_the_model_read_what_is_quoted(reader, page)
    assert lesson["worked"] in (reader.shop / "lessons.json").read_text()
    assert not listed(reader, "lessons list --type fix")


def test_a_session_adds_a_skill_and_a_plugin(reader, model, on):
    configure(reader, NO_WAIT)
    load = ToolCall("dev_inject_plugin", dir=write_plugin(reader.shop / "greeter", "Hello"))
    reader.open_chats("Backend")
    backend = reader.sessions["Backend"]
    skill = {
        "name": "release-notes",
        "description": "How to write release notes.",
        "content": "List each change in one line, newest first.",
    }
    # The chat loads the plugin when it is prompted, and again when it is told of the yes.
    model.script(backend.id, lambda request: load if request.inputs else None)
    on("Save a skill", ToolCall("skill_add", **skill))

    def use_the_plugin():
        model.wait_for(lambda request: "greet" in request.tools)
        assert backend.call("greet") == {"text": "Hello"}

    reader.follow("how-to/skills-and-plugins.md", before={"plugins list": use_the_plugin})

    assert not listed(reader, "plugins list")


def test_a_connected_claude_code_reads_mail_and_does_a_teams_task(newcomer, clients, on):
    reader, url = newcomer, clients.model.url
    # The clients get the reader's home and repository, and end when the reader does.
    reader.environment |= client_environment(reader.home, url)
    reader.environment["PATH"] = f"{reader.command.parent}{os.pathsep}{reader.environment['PATH']}"
    shared = ("HOME", "XDG_DATA_HOME", "READER_MARK", "DSH_SWITCHBOARD_MACHINE")
    clients.environment |= {name: reader.environment[name] for name in shared}
    clients.project = reader.shop
    write_file(reader.home / ".codex/config.toml", codex_config(url, reader.shop))
    reader.make_shop()
    configure(reader, PRICES)
    reader.open_chats("Lead")
    window = ClaudeCode(clients)
    team = {
        "members": [recruit("dev", sessionId="dev")],
        "tasks": [task("dev", title="Write a README")],
    }
    on("Form an isolated team", ToolCall("team_create", name="Docs", isolate=True, **team))

    def develop(request):
        if copy := re.search(r"Work in (\S+), which", request.new_text):
            return window.edit(f"{copy[1]}/README.md")
        if "File created" in request.new_text:
            return ToolCall("team_update_task", taskId="t1", status="completed")
        return None

    def wait_for_the_task():
        history = reader.sessions["Lead"].history
        eventually(lambda: any("All tasks are done" in each for each in history()), 120)

    window.script = develop
    reader.follow(
        "how-to/connect-a-client.md",
        before={
            "send dev": lambda: window.open(SWITCHBOARD_NAME="dev").call("session_list"),
            "switchboard mail": lambda: eventually(lambda: window.heard("The API is frozen")),
            "git log": wait_for_the_task,
        },
    )

    assert "README.md" in reader.ok("git ls-tree --name-only switchboard/docs")
