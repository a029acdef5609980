"""Times making a copy and landing a task on a large repository, in real dsh and its sandbox."""

import re
import statistics
import time
from datetime import datetime

from benchmarks.figure import Figure
from dsh_switchboard.harness.driver import Dsh, eventually
from dsh_switchboard.harness.model import ScriptedModel, ToolCall
from tests.support.cli import Cli
from tests.support.code import command, write_files
from tests.support.repositories import Repository
from tests.support.teams import recruit, task

FILES = 10_000
ROUNDS = 5


def _member(request):
    """Answer as a member that writes one file for its task, and reports the task completed."""
    given = re.findall(r"Task (t\d+) is yours", "\n".join(request.inputs))
    if not given:
        return None
    report = ToolCall("team_update_task", taskId=given[0], status="completed")
    return [write_files({given[0]: "Done"}), report]


def _seconds(action, *arguments, **more):
    began = time.perf_counter()
    action(*arguments, **more)
    return time.perf_counter() - began


def _call_seconds(session):
    """Return the time from a session's last tool call to its result, by the session's own log."""
    call, result = (session.events(kind)[-1]["time"] for kind in ("tool/call", "tool/result"))
    return (result - call) / 1000


def measure(scratch):
    shop = Repository(scratch / "shop")
    for n in range(100):
        (shop.path / str(n)).mkdir()
    shop.git("config", "gc.auto", "0")
    shop.commit("Start", {f"{n % 100}/{n}.py": f"VALUE = {n}\n" * 100 for n in range(FILES)})
    shop.git("gc", "--quiet")
    with ScriptedModel() as model, Dsh(model, scratch / "home") as dsh:
        model.script(lambda request: "From the captain:" in request.text, _member)
        captain = dsh.session(shop.path)
        cli = Cli(dsh.environment())
        captain.call("team_create", name="T", isolate=True, checks=[command("true")])
        copies = []
        worktrees = []
        for n in range(ROUNDS):
            worktrees.append(_seconds(shop.git, "worktree", "add", str(scratch / f"tree{n}")))
            captain.call("team_add_member", **recruit(f"m{n}"))
            copies.append(_call_seconds(captain))
        copy = statistics.median(copies)
        worktree = statistics.median(worktrees)
        name = f"Adding a member with a copy of {FILES:,} files, against `git worktree add`"
        yield Figure(name, copy / worktree, "times", f"{copy:.2f} s and {worktree:.2f} s", 1.5)

        waits = []
        for n in range(1, ROUNDS + 2):
            captain.call("team_create_task", **task("m0", title=f"Step {n}"))
            eventually(lambda n=n: any(f"{n} completed." in text for text in captain.history()))
            history = cli.json("task", "show", "T", f"t{n}")[0]["history"]
            at = {each["event"]: datetime.fromisoformat(each["at"]) for each in history}
            waits.append((at["completed"] - at["submitted"]).total_seconds())
        # The first task is left out, since it also makes the merge queue's own copy.
        name = "From a member's report to its landing, with the check `true`"
        yield Figure(name, statistics.median(waits[1:]), "s", f"the first: {waits[0]:.2f} s", 1)
