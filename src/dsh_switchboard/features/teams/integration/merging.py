"""The merge queue: merge in a scratch copy, check the result, and only then move the branch."""

import anyio

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, shorten, some_of
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.integration import (
    branches,
    checks,
    copies,
    jobs,
    stages,
    submissions,
)
from dsh_switchboard.features.teams.integration.branches import Branch
from dsh_switchboard.features.teams.integration.checking import turn_down
from dsh_switchboard.features.teams.integration.jobs import TaskJob
from dsh_switchboard.features.teams.notices import branch_words
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import history
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.owned_files import rules
from dsh_switchboard.services.presence import roster
from dsh_switchboard.store import Transaction

CHECKOUT_POLL_SECONDS = 2.0
_BODY_CHARACTERS = 2000


def _message(job: TaskJob) -> str:
    trailers = f"Switchboard-Team: {one_line(job.team.name, 64)}\nSwitchboard-Task: {job.task.id}"
    body = shorten((job.output or "").strip(), _BODY_CHARACTERS)
    subject = f"{one_line(job.task.title, 160)} ({job.task.id})"
    return "\n\n".join(filter(None, (subject, body, trailers)))


async def _free_head(job: TaskJob, branch: Branch) -> str:
    """Moving a branch that is checked out would show in that checkout as changes undone."""
    store, said = job.hub.store, None
    while (found := await copies.current_head(job.hub, branch))[1]:
        said = f"{branch.name} is checked out in {found[1]}, and cannot move until that changes"
        await store.write(teams.note_trouble, branch.team, job.task.id, said)
        await anyio.sleep(CHECKOUT_POLL_SECONDS)
    if said:
        await store.write(teams.note_trouble, branch.team, job.task.id, None)
    return found[0]


async def land(job: TaskJob) -> None:
    if await settle_landing(job.hub, job.team.id):
        if loaded := await job.hub.store.read(jobs.load, job.hub, job.job):
            await land(loaded)
        return
    branch = await job.hub.store.read(branches.get, job.team.id)
    head = await _free_head(job, branch) if job.submission.commit else branch.head
    while candidate := await _merged_and_checked(job, branch, head):
        if head == (head := await _free_head(job, branch)):
            await _move_branch(job, branch, head, candidate)
            return


def _trespass(tx: Transaction, job: TaskJob, changed: list[str]) -> str:
    """Says which of these files belong to a domain that the holder may not edit."""
    holder, captain = roster.get(tx, job.holder.session), roster.get(tx, job.team.captain)
    lineage = [each.id for each in roster.lineage(tx, holder)]
    return "\n".join(
        f"It changes {some_of(paths)}. That {rules.whose(tx, domain)} Take the change out."
        for domain, paths in rules.foreign(tx, captain.project or "", lineage, changed)
    )


async def _merged_and_checked(job: TaskJob, branch: Branch, head: str) -> str | None:
    """The commit that may land. With None, the task has been completed or turned down."""
    hub, submission, scratch = job.hub, job.submission, branch.scratch_copy(job.hub.host)
    candidate = head
    if submission.commit:
        await copies.make_ready(hub, branch, scratch, head)
        await scratch.drop_build_output()
        if conflicts := await scratch.apply(str(submission.base), submission.commit):
            names = some_of(conflicts)
            await _send_back(job, branch, head, f"It conflicts with {branch.name} in: {names}.")
            return None
        candidate = await scratch.commit_staged(_message(job))
    if candidate == head:
        why = "It changed nothing, so there is no commit."
        await job.conclude(lambda now, task: stages.go_on(now, THE_SCHEDULER, task, "landed", why))
        return None
    changed = await scratch.git.paths("diff", "--name-only", "--no-renames", head, candidate)
    if trespass := await hub.store.read(_trespass, job, changed):
        await _send_back(job, branch, head, trespass)
        return None
    # Before the checks, which run the members' code in this copy.
    await scratch.hand_in(f"{branch.own_refs}/landing", head)
    about_files = [each for each in job.checks if not checks.is_about_commits(each)]
    results = await checks.run_all(hub, about_files, scratch, job.task.created_at)
    if branch.setup and checks.first_failure(results):
        # The task may have added a dependency, which only the setup installs.
        await scratch.reset(candidate)
        await scratch.drop_build_output()
        if await copies.set_up(hub, branch, scratch) is None:
            results = await checks.run_all(hub, about_files, scratch, job.task.created_at)
    own = [each for each in submission.results if not each.get("merged")]
    submission.results = own + [each | {"merged": True} for each in results]
    if failure := checks.first_failure(results):
        evidence = f"It fails once merged with {branch.name}. {branch_words.check_failed(failure)}"
        await _send_back(job, branch, head, evidence)
        return None
    return candidate


async def _send_back(job: TaskJob, branch: Branch, head: str, evidence: str) -> None:
    def returns(tx: Transaction) -> bool:
        return stages.returns_to_holder(Snapshot(tx, teams.get(tx, branch.team)), job.task)

    if await job.hub.store.read(returns):
        copy = branch.copy_of(job.hub.host, job.holder)
        try:
            if not copy.exists:
                await copies.make_ready(job.hub, branch, copy, job.submission.commit or head)
            job.submission.conflicts = await copy.catch_up(head, job.task.title)
            marks = ", with conflict markers to remove" if job.submission.conflicts else ""
            evidence += f"\n\nThe branch's head is now merged into your copy{marks}."
        except Refusal as refusal:
            if refusal.reason != "git-failed":
                raise
            evidence += (
                f"\n\nRun `git merge {head}` in your copy. It failed here: {refusal.message}"
            )
    await turn_down(job, "merge-failed", evidence)


async def _move_branch(job: TaskJob, branch: Branch, head: str, candidate: str) -> None:
    hub = job.hub

    # A halt or a cancellation must not part the move from its record.
    with anyio.CancelScope(shield=True):
        if await job.conclude(
            lambda now, task: branches.reserve_landing(
                now.tx, branch, task.number, job.job.attempt, candidate
            )
        ):
            await branch.refs(hub.host).move(branch.ref, candidate, head, f"Land {job.task.id}")
            await hub.store.write(_record_landing, branch)


async def settle_landing(hub: Hub, team_id: str) -> bool:
    """Find out what became of a move that was cut off. Returns whether one had landed."""
    branch = await hub.store.read(branches.get, team_id)
    number, commit, refs = branch.landing_task, branch.landing_commit, branch.refs(hub.host)
    if number is None or commit is None:
        return False
    tip, _ = await refs.branch(branch.name)
    has_landed = bool(tip and await refs.contains(tip, commit))
    await hub.store.write(_record_landing if has_landed else branches.settle_landing, branch)
    return has_landed


def _record_landing(tx: Transaction, branch: Branch) -> None:
    team, commit = teams.get(tx, branch.team), str(branch.landing_commit)
    task = tasks.get(tx, team, str(branch.landing_task))
    submission = submissions.get(tx, task)
    is_current = task.stage == "merging" and submission.attempt == branch.landing_attempt
    submission.landed = commit
    submissions.save(tx, submission)
    branches.set_head(tx, branch, commit)
    branches.settle_landing(tx, branch)
    if is_current:
        stages.go_on(Snapshot(tx, team), THE_SCHEDULER, task, "landed", commit)
    else:
        history.add(tx, task, "landed", THE_SCHEDULER, commit)
