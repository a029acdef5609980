"""Times runs whose checks are slow, against the limit and a shell loop, and one whose are not."""

import http.server
import os
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import pairwise

from benchmarks.figure import Figure
from dsh_switchboard.core import launcher
from dsh_switchboard.harness.model import ScriptedModel
from tests.support.runs import Runs, bash, doing, obey, task_of

TASKS, AGENTS, WINDOW = 24, 8, 8
MODEL_SECONDS, CHECK_SECONDS = 5, 10
LIMIT_SECONDS = CHECK_SECONDS + MODEL_SECONDS + TASKS // WINDOW * CHECK_SECONDS
"""The start's check, the first agents' work, and then one window of checks after another."""
FAILING = (4, 12, 20)
FILES = 10_000
IN_ORDER = 12

_CHECK = f"sleep {CHECK_SECONDS}; if ls wrong*; then exit 1; fi"


def _slowly(script):
    """Have a script take the model's time once for each attempt, in its first request."""

    def answer(request):
        if request.inputs:
            time.sleep(MODEL_SECONDS)
        return script(request)

    return answer


def _writing(number, is_wrong_once=False):
    script = f"echo {number} > file{number}"
    if is_wrong_once:
        script = f"rm wrong{number} || test -e file{number} || touch wrong{number}; {script}"
    return doing(f"Write file {number}", script)


def _seconds_of_run(runs, *options):
    began = time.perf_counter()
    try:
        process = runs.finish(runs.start("--usd", 100, *options), seconds=600)
        seconds = time.perf_counter() - began
        assert process.returncode == 0, process.said
        assert len(runs.landed()) == len(process.result["tasks"])
    finally:
        runs.close()
    return seconds, process


def side_by_side(model, root, failing=()):
    runs = Runs(model, root)
    runs.write_plan(*(_writing(number, number in failing) for number in range(1, TASKS + 1)))
    model.reset()
    model.script(lambda request: True, _slowly(obey))
    options = ("--parallel", "--agents", AGENTS, "--window", WINDOW, "--check", _CHECK)
    seconds, process = _seconds_of_run(runs, *options)
    attempts = [each["attempts"] for each in process.result["tasks"]]
    assert attempts == [1 + (number in failing) for number in range(1, TASKS + 1)], process.said
    return seconds


def _loop(model, root):
    """Time a shell loop that gives bare dsh one task after another, and checks after each."""
    runs = Runs(model, root)

    def answer(request):
        number = request.text.rpartition("Write file ")[2].split()[0]
        return bash(f"echo {number} > file{number}") if request.inputs else "Done."

    model.reset()
    model.script(lambda request: request.body.get("tools"), _slowly(answer))
    loop = f"""
        for n in $(seq {TASKS}); do
            "$1" headless --patch "$2" "Write file $n ."
            ({_CHECK}); git add --all; git commit --quiet --message "Task $n"
        done
    """
    began = time.perf_counter()
    subprocess.run(
        ["bash", "-ec", loop, "bash", launcher.dsh_executable(), runs.patch],
        cwd=runs.shop.path,
        env=runs.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - began


@contextmanager
def _counter():
    """Yield a check that tells a server on loopback of each of its runs, and the list of those."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"/dev/tcp/127.0.0.1/{server.server_port}"
        yield f"exec 3<>{address}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3", seen
        server.shutdown()


def _runs_of_checks(model, root):
    runs = Runs(model, root)
    runs.write_plan(*map(_writing, range(1, IN_ORDER + 1)))
    model.reset()
    model.script(lambda request: True, obey)
    with _counter() as (check, seen):
        _seconds_of_run(runs, "--check", check)
    name = "Runs of the checks for each task of a plan in order, besides the start's"
    return Figure(name, (len(seen) - 1) / IN_ORDER, "runs", f"{len(seen)} for {IN_ORDER} tasks", 1)


def own_time(model, root):
    """Time a plan in order from each task's first request to the next one's."""
    runs = Runs(model, root)
    for n in range(100):
        (runs.shop.path / str(n)).mkdir()
    runs.shop.git("config", "gc.auto", "0")
    runs.shop.commit("More", {f"{n % 100}/{n}.py": f"VALUE = {n}\n" * 100 for n in range(FILES)})
    runs.shop.git("gc", "--quiet")
    os.sync()
    runs.write_plan(*map(_writing, range(1, IN_ORDER + 1)))
    first, last = {}, {}

    def answer(request):
        first.setdefault(task_of(request), request.at)
        last[task_of(request)] = request.at
        return obey(request)

    model.reset()
    model.script(lambda request: True, answer)
    seconds, _process = _seconds_of_run(runs, "--check", "true")
    whole = [later - earlier for earlier, later in pairwise(sorted(first.values()))]
    agents = statistics.median(last[task] - first[task] for task in first)
    return Figure(
        f"The time for each task of a plan in order on {FILES:,} files, with the check `true`",
        statistics.median(whole),
        "s",
        f"{agents:.2f} s of that is the agent's; the slowest {max(whole):.2f} s; "
        f"{seconds:.1f} s for all {IN_ORDER} with the start",
        1,
    )


def measure(scratch):
    with ScriptedModel() as model:
        seconds, loop = side_by_side(model, scratch / "passing"), _loop(model, scratch / "loop")
        name = f"{TASKS} independent tasks with a check of {CHECK_SECONDS} s"
        baseline = f"{seconds:.1f} s and {LIMIT_SECONDS} s"
        yield Figure(f"{name}, against the limit", seconds / LIMIT_SECONDS, "times", baseline, 1.3)
        baseline = f"{seconds:.1f} s and {loop:.0f} s"
        name = "The same, against a shell loop around bare dsh"
        yield Figure(name, loop / seconds, "times as fast", baseline, at_least=5)

        seconds = side_by_side(model, scratch / "failing", FAILING)
        name = "The same with three tasks that fail once, against the limit"
        baseline = f"{seconds:.1f} s and {LIMIT_SECONDS} s"
        yield Figure(name, seconds / LIMIT_SECONDS, "times", baseline, 2)
        yield _runs_of_checks(model, scratch / "counted")
        yield own_time(model, scratch / "large")
