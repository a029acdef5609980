"""The job that merges in the branch which the work started from, once no task is left to do."""

from anyio import to_thread

from dsh_switchboard.features.teams import branches, runs
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.jobs.branch_log import git_for
from dsh_switchboard.features.teams.jobs.due import Job
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.run_rules import new_tasks
from dsh_switchboard.features.teams.tasks import Task, Texts
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing import contents, upstream
from dsh_switchboard.services.landing.upstream import Merged, Unfinished
from dsh_switchboard.services.workspaces import repository
from dsh_switchboard.store import Transaction


async def merge_upstream(hub: Hub, job: Job) -> None:
    async def note_wait(reason: str | None) -> None:
        await hub.store.write(teams.note_trouble, job.team, job.subject, reason)

    team = await hub.store.read(teams.get, job.team)
    branch = await hub.store.read(branches.get, job.team)
    outcome = None
    if tip := await to_thread.run_sync(contents.upstream_tip, branch):
        runner = hub.host.commands
        branch.repository = await repository.with_submodules_of(runner, branch.repository, tip)
        await hub.store.write(branches.set_repository, job.team, branch.repository)
        git = git_for(hub, branch)
        outcome = await upstream.merge_in(Checker.of(hub), git, tip, team.checks, note_wait)
    await hub.store.write(_record, job.team, outcome)


def _record(tx: Transaction, team_id: str, outcome: Merged | Unfinished | None) -> None:
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    team, branch = snapshot.team, snapshot.branch
    assert branch
    name = branch.upstream.name
    if isinstance(outcome, Merged):
        branches.set_head(tx, team_id, outcome.head)
        branches.note_merged(tx, team_id, outcome.commit)
        news = f"{name} has moved, and is now merged into {branch.name}."
        outbox.add(tx, team, news, urgent=True)
    elif team.ended_at or not snapshot.is_upstream_due:
        return  # There is new work, after which this job is done again.
    elif outcome is None:
        branches.note_upstream_seen(tx, team_id, left_open=None)
    else:
        task = _add_task(snapshot, name, outcome)
        left_open = outcome.merge.model_copy(update={"task": task.number})
        branches.note_upstream_seen(tx, team_id, left_open)
        news = f"{name} has moved, and does not merge cleanly. The new task {task.id} is for that."
        outbox.add(tx, team, news, urgent=True)


def _add_task(snapshot: Snapshot, name: str, unfinished: Unfinished) -> Task:
    tx, team = snapshot.tx, snapshot.team
    draft = unfinished.merge.draft
    title = f"Finish the merge of {name}"
    description = (
        f"The person's branch {name} has gained commits since this work began. The commit {draft} "
        f"merges them in as far as git could. If your copy lacks it, run `git merge {draft}`. Then "
        "remove any conflict markers and mend what fails, so that what each side set out to do "
        f"still holds. Change nothing else. Their side is {unfinished.merge.commit}, and not the "
        f"{name} in your copy, which is older. If the setup's own files conflict, run it again "
        f"once you have mended them.\n\n{unfinished.evidence}"
    )
    if snapshot.run is None:
        return new_tasks.add_to_team(
            tx, team, THE_SCHEDULER, team.next_task, title, Texts(description)
        )
    earlier = sum(each.kind == "merge" for each in runs.tasks_with_dropped(tx, team.id))
    planned = runs.RunTask(
        team=team.id, number=team.next_task, kind="merge", plan_id=f"M{earlier + 1}"
    )
    return new_tasks.add(tx, team, THE_SCHEDULER, planned, title, Texts(description), needed=[])
