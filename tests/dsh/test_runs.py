"""`switchboard run` and `switchboard plan` as a person uses them, in real dsh with real git."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from dsh_switchboard.harness.client import Client
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import KEY_VARIABLE, HttpFailure, ToolCall
from tests.support.prefixes import standing_part
from tests.support.runs import (
    SUITE,
    TEST_ALL,
    bash,
    billed,
    costing,
    doing,
    obey,
    reviewed_in,
    task_of,
)


def checkout_state(shop):
    index = (shop.path / ".git" / "index").read_bytes()
    return shop.git("rev-parse", "HEAD"), index, sorted(each.name for each in shop.path.iterdir())


def test_twelve_tasks_land_under_a_cap_that_is_too_small_at_first(runs, model, tmp_path):
    runs.shop.commit("Test", {"test_all.py": TEST_ALL, "AGENTS.md": "Prices are in cents."})
    parts = [
        doing(f"{'[P] ' if n > 2 else ''}Part {n}", f"echo NUMBER = {n} > part{n}.py")
        for n in range(1, 13)
    ]
    # This task's first try fails the suite.
    parts[2] = doing("[P] Part 3", "test -f part3.py && n=3; echo NUMBER = ${n:-0} > part3.py")
    runs.write_plan(*parts)
    model.script(task_of, costing(0.01, obey))
    before = checkout_state(runs.shop)

    capped = runs.run("--usd", "0.03", "--check", SUITE)

    assert (capped.returncode, capped.result["state"]) == (1, "capped"), capped.said
    assert (capped.result["usd"], len(model.requests())) == (0.03, 3)
    assert runs.landed() == ["Part 1 (t1)"] and not runs.processes_left()

    done = runs.run("--usd", "1", "--check", SUITE)

    assert (done.returncode, done.result["state"]) == (0, "done"), done.said
    assert not runs.processes_left() and checkout_state(runs.shop) == before
    assert (done.result["usd"], done.result["tokens"]) == billed(model)
    assert sum(each["usd"] for each in done.result["tasks"]) == pytest.approx(done.result["usd"])
    sessions = {(task_of(each), each.session_id) for each in model.requests()}
    assert sorted(task for task, _session in sessions) == sorted(f"t{n}" for n in range(1, 13))
    (shared,) = {standing_part(each).decode() for each in model.requests()}
    assert all(each in shared for each in ("Prices are in cents.", "Keep it simple.", SUITE))
    commits = runs.shop.git("rev-list", "main..switchboard/shop").split()
    assert sorted(commits) == sorted(each["commit"] for each in done.result["tasks"])
    runs.shop.git("clone", "--quiet", ".", tmp_path / "clone")
    for commit in commits:
        subprocess.run(
            f"git checkout -q {commit} && {SUITE}", shell=True, cwd=tmp_path / "clone", check=True
        )
    assert done.result["tasks"][2] | {"commit": ""} == {
        "id": "3",
        "title": "Part 3",
        "status": "completed",
        "commit": "",
        "attempts": 2,
        "agent": "dsh",
        "model": "scripted/deepseek-flash",
        "usd": 0.04,
        "changedTests": [],
        "tests": {
            "before": 1,
            "after": 1,
            "added": [],
            "addedThatFailWithout": 0,
            "changed": [],
            "allowedBy": None,
            "flaky": [],
            "heldBack": None,
        },
        "failure": None,
    }
    assert done.said.rstrip().endswith(f"git -C {runs.shop.path} merge switchboard/shop")
    assert not list((runs.root / "data").rglob("work"))


def test_a_task_moves_up_to_the_dearer_model_and_the_next_run_gets_an_estimate(runs, model):
    flash, pro = "scripted/deepseek-flash", "scripted/deepseek-pro"
    runs.environment["DSH_SWITCHBOARD_PRICES"] = json.dumps(
        {flash: {"input": 1, "output": 2}, pro: {"input": 10, "output": 20}}
    )
    runs.write_plan(doing("Hard", "rm wrong || touch wrong hard"), doing("Easy", "touch easy"))
    model.script(task_of, costing(0.01, obey))
    options = ("--usd", 5, "--check", "test ! -e wrong", "--model", flash, "--model", pro)

    done = runs.run(*options)

    assert runs.landed() == ["Hard (t1)", "Easy (t2)"], done.said
    asked = [
        (task_of(each), each.body["model"].removeprefix("deepseek-")) for each in model.requests()
    ]
    assert asked == [("t1", "flash")] * 2 + [("t1", "pro")] * 2 + [("t2", "flash")] * 2
    assert "exited with 1" in model.requests()[2].text
    assert [(each["model"], each["usd"]) for each in done.result["tasks"]] == [
        (pro, 0.22),
        (flash, 0.02),
    ]
    assert done.result["models"] == [
        {"id": pro, "tried": 1, "landed": 1, "usd": 0.2, "tokens": 20_000},
        {"id": flash, "tried": 2, "landed": 1, "usd": 0.04, "tokens": 40_000},
    ]
    assert f"{flash}: landed 1 of the 2 that it tried, for $0.04" in done.said
    assert "Estimate" not in done.said

    runs.write_plan("One", "Two", "Three")
    shown = runs.run(words=runs.words("--dry-run", *options)).printed
    assert "Estimate: about $0.36 and 90,000 tokens, going by 2 tasks of an earlier run" in shown


def test_it_goes_on_after_ctrl_c_a_kill_and_a_crash_of_dsh_while_a_second_copy_watches(runs, model):
    runs.write_plan(doing("Slow", "echo step >> steps"))
    options = ("--tokens", "1,000,000", "--no-check")

    def is_back_from_its_work(request):
        return not request.inputs

    with model.block(is_back_from_its_work) as held:
        first = runs.start(*options)
        held.wait(90)
        stopped = runs.kill(first, signal.SIGINT)
        assert (stopped.returncode, stopped.result["state"]) == (1, "stopped"), stopped.said
        assert "Traceback" not in stopped.said and not runs.processes_left()
        assert "has stopped before it was done" in runs.cli.ok("status")

        second = runs.start(*options)
        eventually(lambda: len(held.requests) == 2, 90)
        runs.kill(second)
        eventually(lambda: not runs.processes_left())

        third = runs.start(*options)
        eventually(lambda: len(held.requests) == 3, 90)
        watcher = runs.start(*options)
        assert "only watches" in watcher.stderr.readline()
        (dsh,) = [each for each in runs.processes_left() if "--no-open" in each.info["cmdline"]]
        dsh.kill()
        eventually(lambda: len(held.requests) == 4, 90)

    assert runs.finish(third).returncode == runs.finish(watcher).returncode == 0, third.said
    assert third.result == watcher.result and runs.landed() == ["Slow (t1)"]
    assert runs.shop.git("show", "switchboard/shop:steps").split() == ["step"] * 4
    assert len({each.session_id for each in model.requests()}) == 1

    requests = len(model.requests())
    assert runs.run(*options).result == third.result and len(model.requests()) == requests


def test_a_detached_run_stops_a_loop_asks_the_person_and_is_reviewed(runs, model):
    notified = runs.root / "notified"
    command = [
        sys.executable,
        "-c",
        f"import sys; open({str(notified)!r}, 'a').write(sys.stdin.read())",
    ]
    runs.environment["DSH_SWITCHBOARD_NOTIFY__COMMAND"] = json.dumps(command)
    runs.shop.write("design.md", "Round down.")
    peek = f"cat ../../plan/design.md {runs.shop.path}/price > found; touch ../../plan/new; true"
    runs.write_plan(doing("Ask", peek), "Loop")

    def agent(request):
        if task_of(request) == "t2":
            return bash("ls")
        if "The person answers" not in request.text:
            return ToolCall("ask_person", question="Euros or <b>dollars</b>?")
        return None

    model.script(task_of, agent)
    words = runs.words("--yes", "--usd", 1, "--no-check", "--parallel", "--review", "--detach")
    started = runs.run(words=words)
    assert started.returncode == 0, started.said
    detached = psutil.Process(int(re.search(r"as process (\d+)", started.printed)[1]))
    try:
        eventually(lambda: notified.exists() and "has a question" in notified.read_text(), 90)
        eventually(lambda: runs.cli.json("task", "show", "shop", "2")[0]["status"] == "failed", 90)
        assert "token=" not in started.printed
        board = Client(Path(re.search(r"signs in is in (.*)\)", started.printed)[1]).read_text())
        assert "Euros or &lt;b&gt;dollars" in board.request("GET", "/api/switchboard").text
        runs.cli.ok("task", "note", "shop", "1", "Mind the cents.")
        press = {"action": "answer", "key": "shop", "task": "t1", "text": "Euros."}
        assert board.request("POST", "/api/switchboard", press).status == 200
        eventually(lambda: not runs.processes_left(), 90)
    finally:
        with suppress(psutil.NoSuchProcess):
            detached.kill()

    assert runs.landed() == ["Ask (t1)"]
    assert runs.shop.git("show", "switchboard/shop:found") == "Round down."
    assert not list((runs.root / "data").rglob("plan/new"))
    assert "in a loop" in runs.cli.json("task", "show", "shop", "2")[0]["failure"]
    assert len(model.requests(lambda request: task_of(request) == "t2")) < 30
    (review,) = model.requests(reviewed_in)
    assert "Mind the cents." in review.text
    lines = runs.cli.json("task", "log", "shop", "1")
    assert [(each["agent"], each["kind"], each["tool"]) for each in lines if each["tool"]] == [
        ("t1-developer", "call", "ask_person"),
        ("t1-developer", "call", "bash"),
        ("review-t1", "call", "team_review_task"),
    ]
    said = [each["text"] for each in lines if each["agent"] == "t1-developer"]
    assert said[-1] == "Did t1." and any("Mind the cents." in each for each in said)
    assert set(review.tools) == {"bash", "glob", "grep", "read", "read_image", "team_review_task"}
    assert {"task_report", "edit"} < set(model.requests(task_of)[0].tools)
    assert "The run Shop has ended (failed), with 1 of 2 tasks" in notified.read_text()


def test_a_halt_holds_its_agents_and_a_cancelled_tasks_commands_are_ended(runs, model):
    runs.write_plan("Sleep", doing("Work", "touch a"), "Sleep on")
    sleep = ToolCall("bash", command="sleep 600", description="Job", run_in_background=True)
    model.script(
        lambda request: task_of(request) != "t2", lambda request: [sleep, bash("sleep 600")]
    )

    def sleepers():
        return [each for each in runs.processes_left() if each.info["name"] == "sleep"]

    def cause_of(task_id):
        return runs.cli.json("task", "show", "shop", task_id)[0].get("cause")

    process = runs.start("--usd", 1, "--no-check", "--parallel", "--agents", 1)
    eventually(lambda: len(sleepers()) == 2, 90)
    assert "Halted team Shop." in runs.cli.ok("pause", "shop", "--scope", "team", "--halt")
    runs.cli.ok("task", "cancel", "shop", "1")
    eventually(lambda: cause_of("2") == "paused" and not sleepers())
    assert len(model.requests()) == 1

    runs.cli.ok("resume", "shop", "--scope", "team")
    eventually(lambda: len(sleepers()) == 2, 90)
    assert "Merge it with" in runs.cli.ok("team", "end", "shop")

    assert runs.finish(process).result["state"] == "stopped" and runs.landed() == ["Work (t2)"]
    assert not runs.processes_left()
    assert {each["kind"] for each in runs.cli.json("status")}.isdisjoint({"session", "waiting"})


def test_in_a_terminal_it_asks_once_and_shows_the_tasks_live(runs):
    runs.shop.commit("Test", {"test_price.py": "old\n"})
    runs.write_plan(doing("Price \x1b[31m[bold]", "echo new > test_price.py"))
    runs.environment |= {"TERM": "xterm", "COLUMNS": "100"}

    def answer(key):
        ours, theirs = pty.openpty()
        words = runs.words("--usd", 1, "--check", "true")
        process = runs.start(words=words, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.write(ours, key)
        screen = b""
        with suppress(OSError):  # Reading fails once the command has closed the terminal.
            while chunk := os.read(ours, 65536):
                screen += chunk
        os.close(ours)
        return process.wait(), screen.decode()

    status, screen = answer(b"\n")
    assert status == 1 and "Nothing was started" in screen
    assert runs.shop.git("branch", "--list", "switchboard/*") == ""

    status, screen = answer(b"y\n")
    assert status == 0 and screen.count("Start? [y/N]") == 1 and "?token=" in screen
    assert "0 of 1 done, $0.00 of $1.00" in screen and "[bold]" in screen
    assert "Price \x1b[31m" not in screen
    assert re.search(r"Changed tests that were there before:\s+1 Price .*: test_price.py", screen)


def test_what_is_missing_ends_it_at_once_with_the_remedy(runs, model):
    runs.write_plan(doing("A", "touch a"))
    options, whole = ("--usd", 1, "--no-check"), dict(runs.environment)

    del runs.environment[KEY_VARIABLE]
    no_key = runs.run(*options)
    assert no_key.returncode == 1 and KEY_VARIABLE in no_key.said

    programs = runs.root / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    runs.environment = whole | {"PATH": str(programs)}
    no_sandbox = runs.run(*options)
    assert no_sandbox.returncode == 1 and "install bubblewrap" in no_sandbox.said
    assert runs.shop.git("branch", "--list", "switchboard/*") == "" and not model.requests()

    runs.environment = whole
    model.script(task_of, lambda request: HttpFailure(401, "Incorrect API key"))
    wrong_key = runs.run(*options)
    assert (wrong_key.returncode, wrong_key.result["state"]) == (1, "waiting")
    assert "Incorrect API key" in wrong_key.said and "Correct its key" in wrong_key.said
    assert len(model.requests()) == 1 and not runs.processes_left()


def test_a_read_only_agent_writes_a_plan_and_overwrites_no_file(runs, model):
    runs.shop.write("PLAN.md", "Mine.")
    plan = "# Coupons\n\n- [ ] Add coupons\n  In `price`."
    (runs.root / "holdout").mkdir()
    (runs.root / "holdout" / "cases").write_text("The answers")
    runs.shop.write("switchboard.toml", 'holdout = "../holdout"')

    def planner(request):
        if "Add coupons" in request.new_text:
            return bash("cat price ../holdout/cases; echo 2 > price")
        return f"```markdown\n{plan}\n```" if request.inputs else "I have read it."

    model.script(lambda request: True, planner)
    words = [*runs.command, "plan", "Add coupons", "--usd", "1", "--patch", str(runs.patch)]

    done = runs.run(words=words)

    assert done.returncode == 0 and "switchboard run PLAN-2.md" in done.printed, done.said
    assert "The answers" not in str([each.results for each in model.requests()])
    (runs.shop.path / "switchboard.toml").unlink()
    files = {each.name: each.read_text() for each in runs.shop.path.iterdir() if each.is_file()}
    assert files == {"PLAN.md": "Mine.", "PLAN-2.md": f"{plan}\n", "price": "1\n"}
    assert runs.shop.git("branch", "--format=%(refname:short)") == "main"
    assert not {"write", "edit"} & set(model.requests()[0].tools)
    assert runs.cli.json("team", "list") == runs.cli.json("cap", "list") == []
    assert not runs.processes_left() and not list((runs.root / "home" / "runs").iterdir())
