"""`switchboard run` with real Claude Code and Codex as its agents, on a scripted model."""

import os
import re
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing

import psutil
import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.harness.chat import Reply, ToolCall
from dsh_switchboard.harness.model import KEY_VARIABLE
from dsh_switchboard.harness.waiting import eventually
from dsh_switchboard.services.agents.clients import programs
from tests.support.client_model import EmptyAccount, UsageLimit
from tests.support.clients import PROGRAMS
from tests.support.launched import MODELS
from tests.support.prefixes import first_requests, standing_part
from tests.support.runs import SUITE, TEST_ALL, bash, costing, doing, obey, reviewed_in, task_of

MIXED = """
roles.developer.agent = "claude-code"
roles.codex.agent = "codex"
roles.dsh.agent = "dsh"
"""


def clients_of(runs):
    names = ("claude", "claude.exe", "codex")
    found = (each for each in runs.processes_left() if each.info["name"] in names)
    return [each for each in found if "exec-server" not in each.info["cmdline"]]


def exactly_counted(runs, result):
    """The tokens of a run that are not marked as estimates."""
    with closing(sqlite3.connect(runs.root / "home" / "switchboard.db")) as store:
        (estimated,) = store.execute("SELECT sum(estimated) FROM usage_records").fetchone()
    return result["tokens"] - estimated


@pytest.mark.parametrize("agent", ["claude-code", "codex", "mixed"])
def test_twelve_tasks_land_through_a_small_cap_a_halt_and_kills(client_runs, model, agent):
    runs, kinds = client_runs, [agent] * 12
    options = ["--check", SUITE, "--agents", 3]
    roles = [[]] * 12
    if agent == "mixed":
        kinds = ["claude-code", "codex", "dsh"] * 4
        roles = [[], ["role: codex"], ["role: dsh"]] * 4
        runs.shop.write("switchboard.toml", MIXED)
    else:
        options += ["--agent", agent]
        del runs.environment[KEY_VARIABLE]
    runs.shop.commit("Test", {"test_all.py": TEST_ALL})
    scripts = [f"echo NUMBER = {n} > part{n}.py" for n in range(1, 13)]
    # These commit their work themselves, which needs the objects of the hidden checkout.
    scripts[9:] = [
        f"git show HEAD:price && {it} && git add . && git commit -m A || rm part*"
        for it in scripts[9:]
    ]
    # This task's first try fails the suite.
    scripts[6] = "test -f part7.py && n=7; echo NUMBER = ${n:-0} > part7.py"
    titles = [f"{'[P] ' if n > 5 else ''}Part {n}" for n in range(1, 13)]
    runs.write_plan(
        *(doing(*task, *role) for *task, role in zip(titles, scripts, roles, strict=True))
    )
    stalls = {task: threading.Event() for task in ("t2", "t4", "t5")}
    stalled, over = [], threading.Event()

    def work(request):
        """Leave one request of some tasks unanswered, and unbilled, once their work is done."""
        stall = stalls.get(task_of(request))
        if stall and request.results and not stall.is_set() and has_been_capped:
            stalled.append(request)
            stall.set()
            over.wait()
            return Reply(input_tokens=0, output_tokens=0)
        return costing(0.01, obey)(request)

    has_been_capped = False
    model.script(task_of, work)
    try:
        capped = runs.run("--usd", "0.02", *options)
        assert (capped.result["state"], capped.result["usd"]) == ("capped", 0.02), capped.said
        assert len(model.requests()) == 2 and not runs.processes_left()
        has_been_capped = True

        second = runs.start("--usd", "5", *options)
        assert stalls["t2"].wait(120)
        assert "Halted team Shop." in runs.cli.ok("pause", "shop", "--scope", "team", "--halt")
        requests = len(model.requests())
        eventually(lambda: not clients_of(runs))
        assert len(model.requests()) == requests
        runs.cli.ok("resume", "shop", "--scope", "team")

        assert stalls["t4"].wait(120)
        (client,) = clients_of(runs)
        client.kill()

        assert stalls["t5"].wait(120)
        runs.kill(second)
        eventually(lambda: not runs.processes_left())
        done = runs.run("--usd", "5", *options)
    finally:
        over.set()

    assert (done.returncode, done.result["state"]) == (0, "done"), done.said
    assert not runs.processes_left() and len(runs.landed()) == 12
    tasks = done.result["tasks"]
    assert [(it["agent"], it["model"]) for it in tasks] == [(it, MODELS[it]) for it in kinds]
    assert [it["attempts"] for it in tasks] == [1] * 6 + [2] + [1] * 5
    assert len({(task_of(each), each.session_id) for each in model.requests()}) == 12
    shared = {standing_part(each) for each in first_requests(model.requests())}
    assert len(shared) == len(set(kinds)) and all(b"Keep it simple." in each for each in shared)
    served = sum(reply.input_tokens for _request, reply in model.ledger)
    assert exactly_counted(runs, done.result) == served < done.result["tokens"]


def test_at_a_usage_limit_the_next_agent_goes_on_and_its_reviewer_sees_a_note(client_runs, model):
    runs = client_runs
    del runs.environment["ANTHROPIC_API_KEY"]
    runs.environment["CLAUDE_CODE_OAUTH_TOKEN"] = "subscription"
    roles = 'roles.developer.agent = ["claude-code", "codex"]\nroles.reviewer.agent = "codex"'
    runs.shop.write("switchboard.toml", roles)
    runs.write_plan(doing("Price", "echo one >> steps"), "Nothing")

    def agent(request):
        if request.provider == "claude-code" and request.results:
            return UsageLimit(resets_at=int(time.time()) + 3600)
        if task_of(request) == "t2":
            return ToolCall("task_report", outcome="nothing-to-change", reason="It is there.")
        return None

    model.script(task_of, agent)
    with model.block(lambda request: request.provider == "codex" and request.results) as held:
        process = runs.start("--usd", 1, "--no-check")
        held.wait(120)
        shown = runs.cli.ok("task", "show", "shop", "1")
        runs.cli.ok("task", "note", "shop", "1", "Use euros.")
    done = runs.finish(process)

    assert done.result["state"] == "done", done.said
    assert shown.count("echo one >> steps") >= 2
    assert [(it["agent"], it["attempts"]) for it in done.result["tasks"]] == [("codex", 1)] * 2
    assert len(model.requests(lambda request: request.provider == "claude-code")) == 2
    assert len(model.requests(lambda request: task_of(request) == "t2")) == 1
    assert "Use euros." in model.requests(lambda it: task_of(it) == "t1")[-1].text
    (review,) = model.requests(lambda request: reviewed_in(request) == "t1")
    assert "Use euros." in review.text
    said = runs.cli.ok("task", "show", "shop", "1")
    assert "Codex takes over from Claude Code" in done.said and "t1-developer fails:" in shown
    assert (
        re.search(r"claude --resume \S+", said) and f"codex -C . resume {review.session_id}" in said
    )


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_kill_of_the_sidecar_ends_the_client_and_the_next_resumes_it(client_runs, model, agent):
    runs = client_runs
    runs.write_plan("Wait")
    model.script(
        task_of,
        lambda request: (
            "Done."
            if "carry on" in request.text.lower().partition("is yours")[2]
            else bash("touch begun; sleep 600")
        ),
    )
    process = runs.start("--usd", 1, "--no-check", "--agent", agent)
    (sleeper,) = eventually(
        lambda: [it for it in runs.processes_left() if it.info["cmdline"] == ["sleep", "600"]], 120
    )
    clients = clients_of(runs)
    (sidecar,) = [
        it
        for it in runs.processes_left()
        if "dsh_switchboard.entrypoints.sidecar" in it.info["cmdline"]
    ]

    os.kill(sidecar.pid, signal.SIGKILL)

    done = runs.finish(process)
    assert done.result["state"] == "done", done.said
    assert clients and not any(psutil.pid_exists(each.pid) for each in (sleeper, *clients))
    assert len(model.requests()) == 2 and len({it.session_id for it in model.requests()}) == 1
    assert runs.shop.git("ls-tree", "-r", "--name-only", "switchboard/shop").split() == [
        "begun",
        "price",
    ]


def test_an_empty_account_ends_the_run_and_only_the_next_agent_goes_on(client_runs, model):
    runs = client_runs
    runs.write_plan(doing("Price", "echo 2 > price"))
    model.script(lambda request: request.provider == "codex", lambda _: EmptyAccount())

    refused = runs.run("--usd", 1, "--no-check", "--agent", "codex")
    assert "Add credit" in runs.cli.ok("status")
    runs.cli.ok("task", "note", "shop", "1", "Use euros.")
    done = runs.run("--usd", 1, "--no-check", "--agent", "dsh")

    assert "Add credit" in refused.said and done.result["state"] == "done", done.said
    assert [each.provider for each in model.requests()] == ["codex", "scripted", "scripted"]
    assert "Use euros." in model.requests()[1].text


def test_a_client_writes_a_plan_and_changes_nothing(client_runs, model):
    runs, plan = client_runs, "# Coupons\n\n- [ ] Add coupons"
    model.script(
        lambda _: True, lambda it: plan if it.results else bash("cat price; echo 2 > price")
    )

    words = [
        *runs.command,
        "plan",
        "Coupons",
        "--usd",
        "1",
        "--agent",
        "codex",
        "--patch",
        runs.patch,
    ]
    done = runs.run(words=words)

    assert done.returncode == 0, done.said
    # Codex reads a command's output and its errors apart, so they come in either order.
    printed = model.requests()[-1].new_text
    assert "1" in printed.splitlines() and "Read-only file system" in printed
    assert runs.shop.git("status", "--porcelain", "--ignored") == "?? PLAN.md"


def test_a_program_in_the_project_is_never_taken_for_a_client(tmp_path, monkeypatch):
    planted = tmp_path / "node_modules" / ".bin" / "claude"
    planted.parent.mkdir(parents=True)
    planted.touch(0o755)
    monkeypatch.setenv("PATH", str(planted.parent))

    with pytest.raises(Refusal) as refused:
        programs.find("claude-code", tmp_path)

    assert refused.value.reason == "client-unusable"
    assert programs.find("claude-code", tmp_path / "another project") == planted


def test_a_client_that_cannot_be_used_is_named_with_the_remedy(client_runs, model):
    runs, whole = client_runs, dict(client_runs.environment)
    runs.write_plan("A")
    folder = runs.root / "bin"
    folder.mkdir()

    def said(agent, **changes):
        runs.environment = {name: it for name, it in (whole | changes).items() if it}
        refused = runs.run("--usd", 1, "--no-check", "--agent", agent)
        assert refused.returncode == 1
        return " ".join(refused.said.split())

    assert "claude auth login" in said("claude-code", ANTHROPIC_API_KEY=None)
    (runs.user / ".codex" / "config.toml").write_text("analytics.enabled = false")
    assert "codex login" in said("codex")
    for name in ("git", "bash"):
        (folder / name).symlink_to(shutil.which(name))
    assert "npm install -g @openai/codex" in said("codex", PATH=str(folder))
    (folder / "codex").write_text("#!/bin/sh\necho codex-cli 0.98.0")
    (folder / "codex").chmod(0o755)
    assert "0.98.0 is too old" in said("codex", PATH=str(folder))
    (folder / "claude").symlink_to(PROGRAMS / "claude")
    assert "install bubblewrap" in said("claude-code", PATH=str(folder))
    assert not model.requests() and runs.shop.git("branch", "--list", "switchboard/*") == ""
