"""Audits a run that the soak has taken to its end. Each function yields its faults."""

import subprocess
from collections import Counter

import anyio
from sqlalchemy import select

from benchmarks.soak import run_project
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import open_store
from dsh_switchboard.store.tables.usage import usage_records
from tests.support.repositories import Checkout
from tests.support.runs import reviewed_in, task_of

BRANCH = "switchboard/shop"
# dsh notes a request on disk once it has been in flight for 0.1 s. The rest is for a busy machine.
UNNOTED_SECONDS = 0.5


def checkout_state(shop):
    """Return all of the person's checkout that a run must not change, byte for byte."""
    files = [each for each in shop.path.iterdir() if each.name != ".git"]
    files += [shop.path / ".git" / name for name in ("index", "HEAD", "config", "refs/heads/main")]
    return {each: each.is_file() and each.read_bytes() for each in files}


def of_branch(runs, result):
    shop = runs.shop
    branches = shop.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()
    if branches != ["main", BRANCH]:
        yield f"the branches are {branches}"
    landed = runs.landed()
    if Counter(landed) != Counter(f"Add part {n} (t{n})" for n in run_project.NEEDS):
        yield f"not each task has landed once: {landed}"
    commits = shop.git("rev-list", f"main..{BRANCH}").split()
    if {task["commit"] for task in result["tasks"]} != set(commits):
        yield "the result names other commits than the branch has"
    clone = Checkout(runs.root / "clone")
    shop.git("clone", ".", clone.path)
    for commit in commits:
        clone.git("checkout", commit)
        script = f"{run_project.SETUP} && {run_project.CHECK}"
        if subprocess.run(["bash", "-c", script], cwd=clone.path, capture_output=True).returncode:
            yield f"{commit} fails the tests"
        added = clone.git("show", "--format=", "--name-only", commit).split()
        if len(set(added) - {"CHANGES"}) != 2:
            yield f"{commit} has other files than one task's: {added}"
    changes = sorted(shop.git("show", f"{BRANCH}:CHANGES").splitlines())
    if changes != [*(f"Part {n}" for n in run_project.CONFLICT), "Start"]:
        yield f"the file with the conflict has {changes}"


def of_attempts(result, *, review):
    """Yield the tasks that were sent back for anything but the mistakes in their scripts."""
    attempts = {int(task["id"]): task["attempts"] for task in result["tasks"]}
    sent_back = [*run_project.FAILS_ITS_CHECK, *([run_project.IS_REJECTED] if review else [])]
    sent_back.append(max(run_project.CONFLICT, key=attempts.get))  # The later of the two to land.
    for number, count in attempts.items():
        if count > 1 + (number in sent_back):
            yield f"task {number} took {count} attempts"


def of_remains(runs):
    """Yield what a finished run should not have left: copies, refs, locks and errors."""
    if copies := list(runs.root.glob("data/*/copies/*")):
        yield f"copies are left: {copies}"
    if refs := runs.shop.git("for-each-ref", "--format=%(refname)", "refs/switchboard"):
        yield f"refs are left: {refs.split()}"
    if locks := list((runs.shop.path / ".git").rglob("*.lock")):
        yield f"locks are left: {locks}"
    if "Traceback" in (runs.root / "home" / "switchboard.log").read_text(encoding="utf-8"):
        yield "switchboard.log has a traceback"


async def _read_store(home):
    store = await open_store(Settings(home=home))
    try:
        return await store.read(lambda tx: (tx.execute(select(usage_records)).all(), tx.damage()))
    finally:
        store.close()


def of_bill(runs, result, cuts, totals):
    """Compare the ledger with what the provider has served, request by request.

    Each reply has a number of input tokens of its own, which pairs it with its record. A request
    with no such record must have been cut off: `cuts` has the time of each kill, with the time by
    which it had taken effect. It is then billed as an estimate, unless it had only just been sent.
    """
    records, damage = anyio.run(_read_store, runs.root / "home")
    yield from damage
    exact = Counter((r.session, r.input, r.output) for r in records if not r.estimated)
    estimates = Counter(record.session for record in records if record.estimated)
    totals.update({"requests": len(runs.model.ledger), "billed exactly": exact.total()})
    unbilled = []
    for request, reply in runs.model.ledger:
        key = (request.session_id, reply.input_tokens, reply.output_tokens)
        if not (task_of(request) or reviewed_in(request)):
            yield "a request was neither a task's nor a review's"
        if exact[key]:
            exact[key] -= 1
        else:
            unbilled.append((request, reply))
    if exact.total():
        yield f"billed twice, or never served: {list(+exact)}"

    def age_at_kill(request):
        """Return for how long a request had been sent when the next kill came."""
        return next((at - request.at for at, over in cuts if request.at < over), float("inf"))

    for request, reply in sorted(unbilled, key=lambda pair: -age_at_kill(pair[0])):
        age = age_at_kill(request)
        if age > reply.seconds + UNNOTED_SECONDS:
            yield f"a reply that no kill cut off is not billed exactly: {reply.input_tokens}"
        elif estimates[request.session_id]:
            estimates[request.session_id] -= 1
            totals["cut off, and estimated"] += 1
        elif age < UNNOTED_SECONDS:
            totals["cut off as it was sent, and free"] += 1
        else:
            yield f"a request that was in flight for {age:.1f} s is not billed"
    # A kill can also come between the note of a request and its arrival. That is rare.
    totals["estimated, and never served"] += estimates.total()
    if estimates.total() > len(cuts):
        yield f"there are estimates for requests that no kill cut off: {+estimates}"
    tokens = sum(record.input + record.output for record in records)
    usd = sum(record.input + 2 * record.output for record in records) / 10**6
    if result["tokens"] != tokens or abs(result["usd"] - usd) > 1e-9:
        yield f"the result does not have the ledger's {tokens} tokens and ${usd}"
