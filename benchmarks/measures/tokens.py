"""Measures what tasks cost in input, how much of that a cache can serve, and the idle requests.

The bytes of a request stand for its tokens. The model is scripted, and bare dsh is the same dsh
with its default tools and without Switchboard.
"""

import re
import statistics
from collections import defaultdict
from contextlib import closing

from benchmarks.figure import Figure
from dsh_switchboard.core.agents import TITLES
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.harness.driver import Dsh, eventually
from dsh_switchboard.harness.model import ScriptedModel, ToolCall
from tests.support.clients import PROGRAMS
from tests.support.launched import MODELS, Bridge, inherited_logins, set_up_user
from tests.support.prefixes import as_read, first_requests, shared_bytes, standing_part
from tests.support.repositories import Repository
from tests.support.runs import Runs, bash, reviewed_in, task_of
from tests.support.teams import recruit, task

TASKS = 50
FEW = 4
TEAM_TASKS = 6

_INSTRUCTIONS = "".join(f"- Rule {n}: prices are whole cents, never floats.\n" for n in range(120))
_PROSE = "".join(f"Decision {n}: coupons apply before tax, once each.\n" for n in range(160))
_JOB = "Job {0:02}: write {0:02} into the file job{0:02}"
_WITHOUT_SWITCHBOARD = [{"id": "switchboard", "disabled": True}]


def _work(request):
    """Read a file, write one, look at it and answer, whoever has given the task."""
    if reviewed := reviewed_in(request):
        return ToolCall("team_review_task", taskId=reviewed, verdict="approve")
    number = re.search(r"(?:is yours: |^)Job (\d+):", request.text, re.MULTILINE)[1]
    steps = ["cat price", f"echo {number} > job{number}", f"cat job{number}"]
    done = sum(message["role"] == "tool" for message in request.body["messages"])
    return bash(steps[done]) if done < len(steps) else f"Wrote job{number}."


def _run(model, runs, count, *options, is_long=True):
    """Run a plan, and return its requests. A long one has much prose, and an AGENTS.md."""
    with closing(runs):
        if is_long:
            runs.shop.commit("Instruct", {"AGENTS.md": _INSTRUCTIONS})
        titles = (_JOB.format(n + 1) for n in range(count))
        runs.write_plan(*titles, prose=_PROSE if is_long else "Keep it simple.")
        model.reset()
        model.script(lambda request: True, _work)
        process = runs.start("--usd", 100, "--check", "true", *options)
        assert runs.finish(process, 900).returncode == 0, process.said
    return model.requests()


def _bytes_of_each_session(requests):
    sizes = defaultdict(list)
    for request in requests:
        sizes[request.session_id].append(len(as_read(request)))
    assert {len(each) for each in sizes.values()} == {4}, sizes
    return [sum(each) for each in sizes.values()]


def _bare_bytes(model, root):
    shop = Repository(root / "shop")
    shop.commit("Start", {"price": "1\n", "AGENTS.md": _INSTRUCTIONS})
    model.reset()
    model.script(lambda request: True, _work)
    with Dsh(model, root / "home", patch=_WITHOUT_SWITCHBOARD) as dsh:
        dsh.session(shop.path).prompt(f"{_PROSE}\n{_JOB.format(1)}")
    assert "team_create" not in model.requests()[0].tools
    return _bytes_of_each_session(model.requests())[0]


def _own_text(request):
    """Return a request's task as the plan words it or, for a reviewer, the work to be reviewed."""
    pattern = r"^Review t.*(?=\n\n\S+ is a copy)" if reviewed_in(request) else r"^Task t[^\n]*"
    return re.search(pattern, request.text, re.MULTILINE | re.DOTALL)[0]


def _prefix(subject, requests, at_least=90):
    """Compare each agent's first request with that of the first agent, and give the worst."""
    first, *later = first_requests(requests)
    shares, standing = [], []
    for request in later:
        size = len(as_read(request)) - len(compact_json(_own_text(request)).encode())
        is_same = standing_part(request) == standing_part(first)
        shares.append(100 * shared_bytes(first, request) / size)
        standing.append(100 * is_same * len(standing_part(request)) / size)
    name = f"{subject}: the share of a first request that an earlier one begins with"
    baseline = f"of {size:,} B; {min(standing):.1f}% are the same tools and system prompt"
    return Figure(name, min(shares), "%", baseline, at_least=at_least)


def _in_dsh(model, scratch):
    # Each of these tasks depends on the one before, and is told what that one has reported.
    in_order = _run(model, Runs(model, scratch / "in-order"), TASKS)
    sizes, bare = _bytes_of_each_session(in_order), _bare_bytes(model, scratch / "bare")
    for which, size in (("first", sizes[0]), (f"{TASKS}th", sizes[-1])):
        name = f"Input for the {which} task of a run, against bare dsh"
        yield Figure(name, size / bare, "times", f"{size:,} B, and {bare:,} B bare", 1.1)
    baseline = f"the median task has {statistics.median(sizes):,.0f} B"
    name = f"Input for the {TASKS}th task, against the first"
    yield Figure(name, sizes[-1] / sizes[0], "times", baseline, 1.01)
    yield _prefix(f"{TASKS} tasks in order", in_order)
    reviewed = _run(model, Runs(model, scratch / "reviewed"), FEW, "--parallel", "--review")
    yield _prefix("Tasks side by side", filter(task_of, reviewed))
    of_tasks = (each for each in reviewed if re.search(r"^Review t\d+,", each.text, re.MULTILINE))
    yield _prefix("Their reviewers", of_tasks)
    short = _run(model, Runs(model, scratch / "short"), FEW, "--parallel", is_long=False)
    yield _prefix("Tasks with no AGENTS.md and one line of prose", short)


def _in_clients(model, scratch):
    """What a client puts after its system prompt is its own affair, so these have no target."""
    with Bridge(model) as bridge:
        try:
            for client in ("claude-code", "codex"):
                runs = Runs(model, scratch / client)
                for name in inherited_logins():
                    runs.environment.pop(name, None)
                runs.environment |= set_up_user(runs.root / "user", bridge, runs.shop.path)
                options = ("--parallel", "--agent", client, "--model", MODELS[client])
                yield _prefix(TITLES[client], _run(model, runs, FEW, *options), at_least=None)
        finally:
            bridge.shutdown()


def _serve(request):
    """Do, hand in or approve what has come. Any other request is idle, and is answered in words."""
    mail = "\n".join(request.inputs)
    if asked := re.search(r"^Review (t\d+),", mail, re.MULTILINE):
        return ToolCall("team_review_task", taskId=asked[1], verdict="approve")
    if given := re.search(r"^Task (t\d+) is", mail, re.MULTILINE):
        return bash(f"touch {given[1]}; echo Made {given[1]}")
    if made := re.search(r"^Made (t\d+)", request.new_text, re.MULTILINE):
        return ToolCall("team_update_task", taskId=made[1], status="completed")
    return "Nothing to do."


def _in_a_team(model, root):
    shop = Repository(root / "shop")
    shop.commit("Start", {"AGENTS.md": _INSTRUCTIONS})
    model.reset()
    with Dsh(model, root / "home", env={"XDG_DATA_HOME": str(root / "data")}) as dsh:
        captain = dsh.session(shop.path)

        def is_members(request):
            return request.session_id != captain.id

        model.script(is_members, _serve)
        # One member has a task assigned, and the other two get theirs by offer.
        plan = [task("a", reviewer="qa"), *[task(reviewer="qa")] * (TEAM_TASKS - 1)]
        plan = [each | {"title": f"Job {n}"} for n, each in enumerate(plan)]
        members = [recruit(name) for name in ("a", "b", "c", "qa")]
        captain.call("team_create", name="T", isolate=True, members=members, tasks=plan)
        eventually(lambda: "All tasks are done" in str(captain.history()), 300)
    replies = [reply for request, reply in model.ledger if is_members(request)]
    idle = sum(isinstance(reply.content, str) for reply in replies)
    name = f"Idle requests of three members and a reviewer, for {TEAM_TASKS} tasks"
    yield Figure(name, idle, "requests", f"of {len(replies)} in all", 0)
    first, *later = first_requests(model.requests(is_members))
    share = min(100 * shared_bytes(first, each) / len(as_read(each)) for each in later)
    name = "The share of a member's first request that another's begins with"
    yield Figure(name, share, "%", f"of {len(as_read(first)):,} B, with its task")


def measure(scratch):
    with ScriptedModel() as model:
        yield from _in_dsh(model, scratch)
        yield from _in_a_team(model, scratch / "team")
        if (PROGRAMS / "codex").exists():
            yield from _in_clients(model, scratch)
