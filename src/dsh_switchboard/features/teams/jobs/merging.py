"""The merge queue: merge in a scratch copy, check the result, and only then move the branch."""

import anyio

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, shorten, some_of, without_escape_codes
from dsh_switchboard.features.teams import branches, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import stages
from dsh_switchboard.features.teams.jobs import checks, contents, copies, due
from dsh_switchboard.features.teams.jobs.checking import turn_down
from dsh_switchboard.features.teams.jobs.due import TaskJob
from dsh_switchboard.features.teams.tasks import history, submissions
from dsh_switchboard.services.domains import edit_rules
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.workspaces import changes, installation
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.git import readable_name
from dsh_switchboard.store import Transaction

CHECKOUT_POLL_SECONDS = 2.0
_BODY_CHARACTERS = 2000


class _Unfit(Exception):
    """The task cannot land as it was handed in. The text is the evidence for its holder."""


def _message(job: TaskJob) -> str:
    body = shorten(without_escape_codes(job.output or "").strip(), _BODY_CHARACTERS)
    subject = f"{one_line(without_escape_codes(job.task.title), 160)} ({job.task.id})"
    return "\n\n".join(filter(None, (subject, body, contents.trailers(job.team.name, job.task.id))))


async def _free_head(job: TaskJob, branch: Branch) -> str:
    """Wait until the person is not using the branch, and return its head.

    A move would show in their checkout as changes undone, and an aborted rebase would undo it.
    """
    store, said = job.hub.store, None
    while (found := await copies.current_head(job.hub, branch))[1]:
        said = f"{branch.name} is {found[1]}, and cannot move until that changes"
        await store.write(teams.note_trouble, branch.team, job.task.id, said)
        await anyio.sleep(CHECKOUT_POLL_SECONDS)
    if said:
        await store.write(teams.note_trouble, branch.team, job.task.id, None)
    return found[0]


async def land(job: TaskJob) -> None:
    if await settle_landing(job.hub, job.team.id):
        if loaded := await job.hub.store.read(due.load, job.hub, job.job):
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
        f"It changes {some_of(paths)}. That {edit_rules.whose(tx, domain)} Take the change out."
        for domain, paths in edit_rules.foreign(tx, captain.project or "", lineage, changed)
    )


async def _merged_and_checked(job: TaskJob, branch: Branch, head: str) -> str | None:
    """Return the commit that may land. With None, the task has been completed or turned down."""
    scratch = branch.scratch_copy(job.hub.host)
    try:
        candidate = await _merge(job, branch, scratch, head) if job.submission.commit else head
        await _check(job, branch, scratch, head, candidate)
    except _Unfit as unfit:
        await _send_back(job, branch, head, str(unfit))
        return None
    if candidate != head:
        return candidate
    why = "It changed nothing, so there is no commit."
    await job.conclude(lambda now, task: stages.go_on(now, THE_SCHEDULER, task, "landed", why))
    return None


async def _merge(job: TaskJob, branch: Branch, scratch: Copy, head: str) -> str:
    """Make the task's commit on top of the head, in the scratch copy, and return it."""

    async def commit_change() -> str:
        base, commit = str(job.submission.base), str(job.submission.commit)
        if conflicts := await changes.apply(scratch, base, commit):
            raise _Unfit(f"It conflicts with {branch.name} in: {some_of(conflicts)}.")
        return await changes.commit_staged(scratch, _message(job))

    await copies.move_to(scratch, head)
    for is_last_try in (False, True):
        try:
            candidate = await commit_change()
            break
        except Refusal as refusal:
            if refusal.reason != "git-failed":
                raise
            if is_last_try:
                raise _Unfit(f"It cannot be merged. {refusal.message}") from refusal
        # An earlier task's checks may have damaged the copy, which is not this task's fault.
        await copies.make_anew(scratch, head)
    if candidate != head:
        changed = await scratch.git.paths("diff", "--name-only", "--no-renames", head, candidate)
        if trespass := await job.hub.store.read(_trespass, job, list(map(readable_name, changed))):
            raise _Unfit(trespass)
        # This comes before the setup and the checks, which run the members' code in this copy.
        await changes.hand_in(scratch, candidate, branch.landing_ref, head)
    return candidate


async def _check(job: TaskJob, branch: Branch, scratch: Copy, head: str, candidate: str) -> None:
    """Set the candidate up and check it, as someone would who had just cloned it."""
    hub, submission = job.hub, job.submission
    about_files = [each for each in job.checks if not checks.is_about_commits(each)]
    if candidate == head:
        # The checks may have passed in the holder's copy only for files that git ignores.
        if not about_files:
            return
        await copies.move_to(scratch, head)
    if broken := await installation.ensure(scratch, branch.setup, as_new=True):
        # If it fails without the task too, as when a registry is down, the holder is not to blame.
        await copies.move_to(scratch, head)
        if candidate == head or await installation.ensure(scratch, branch.setup, as_new=True):
            raise Refusal("check-failed", branch_summary.setup_stall(broken))
        raise _Unfit(branch_summary.setup_broken(broken))
    results = await checks.run_all(hub, about_files, scratch, job.task.created_at)
    own = [each for each in submission.results if not each.get("merged")]
    submission.results = own + [each | {"merged": True} for each in results]
    if failure := checks.first_failure(results):
        opening = f"It fails once merged with {branch.name}, in a clean copy."
        raise _Unfit(f"{opening} {branch_summary.check_failed(failure, branch)}")


async def _send_back(job: TaskJob, branch: Branch, head: str, evidence: str) -> None:
    def returns(tx: Transaction) -> bool:
        return stages.returns_to_holder(Snapshot(tx, teams.get(tx, branch.team)), job.task)

    if await job.hub.store.read(returns):
        try:
            job.submission.conflicts = await _bring_up_to_date(job, branch, head)
            marks = ", with conflict markers to remove" if job.submission.conflicts else ""
            evidence += f"\n\nThe branch's head is now merged into your copy{marks}."
        except Refusal as refusal:
            if refusal.reason != "git-failed":
                raise
            evidence += (
                f"\n\nRun `git merge {head}` in your copy. It failed here: {refusal.message}"
            )
    await turn_down(job, "merge-failed", evidence)


async def _bring_up_to_date(job: TaskJob, branch: Branch, head: str) -> list[str]:
    """Combine the head with the work in the holder's copy, and return the files that conflict."""
    copy, submission = branch.copy_of(job.hub.host, job.holder), job.submission
    if not copy.exists:
        await copies.make_ready(job.hub, branch, copy, submission.commit or head)
    if not submission.base or await copy.refs.contains(head, submission.base):
        return await changes.catch_up(copy, head, one_line(job.task.title, 160))
    # The person has rewritten the branch, and a merge would bring back what they took off it.
    await copies.clear(branch, copy)
    await copies.make_ready(job.hub, branch, copy, head)
    return await changes.apply(copy, submission.base, submission.commit or submission.base)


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
