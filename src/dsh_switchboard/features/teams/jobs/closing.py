"""The job that removes an ended team's copies, and waiting for that job."""

from pathlib import Path

from dsh_switchboard.core.errors import OutcomeUnknown
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import some_of
from dsh_switchboard.features.teams import branches, runs
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.jobs.branch_log import git_for
from dsh_switchboard.features.teams.tasks import submissions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing import closing
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction

REMOVAL_SECONDS = 30


def landed_work(tx: Transaction, branch: Branch) -> list[str]:
    """Return the commits, as they were handed in, of the tasks that are on the branch now."""
    on_branch = branch_summary.contents_of(tx, branch).present
    return submissions.completing_commits(tx, branch.id, on_branch)


async def remove_copies(hub: Hub, team_id: str) -> None:
    git = git_for(hub, await hub.store.read(branches.get, team_id))
    kept = await closing.close(git, lambda: hub.store.read(landed_work, git.branch))
    await hub.store.write(branches.close, team_id, kept)


async def wait_until_removed(hub: Hub, team_id: str) -> str | None:
    """Return what to say of an ended team's branch and copies, or None if it had none.

    The removal first saves each copy's unfinished work as git refs. This raises `OutcomeUnknown`
    if some work could not be saved, or if a running dsh has not finished the removal in time.
    """

    def has_nothing_to_wait_for(tx: Transaction) -> bool | None:
        """Return None, which means to wait on, while a dsh has yet to remove the copies."""
        branch = branches.of(tx, team_id)
        if branch and not branch.closed_at and _has_dsh(tx, branch):
            return None
        return True

    def describe(tx: Transaction) -> str | None:
        branch = branches.of(tx, team_id)
        if branch is None:
            return None
        summary = branch_summary.in_words(tx, branch)
        # `kept` lists refs and folders. A folder called "work" is a member's copy that has stayed.
        if unsaved := [each for each in branch.kept if Path(each).name == "work"]:
            said = _(
                "Git could not save the work in {folders}, so those files are left there.",
                folders=some_of(unsaved),
            )
            raise OutcomeUnknown("work-not-kept", f"{summary} {said}")
        if branch.closed_at:
            return summary
        later = _("Its copies are removed as soon as a running dsh has kept their unfinished work.")
        if not _has_dsh(tx, branch):
            return f"{summary} {later}"
        trouble = teams.get(tx, team_id).troubles.get("end", "")
        raise OutcomeUnknown("work-not-kept", f"{summary} {later} {trouble}".strip())

    topic = teams.topic_of(team_id)
    await hub.store.wait_for(has_nothing_to_wait_for, topic, seconds=REMOVAL_SECONDS)
    return await hub.store.read(describe)


def _has_dsh(tx: Transaction, branch: Branch) -> bool:
    """Return whether a dsh is running on the machine that has a branch's copies."""
    # Only a dsh has a `home`. The other processes are MCP servers.
    alive = processes.alive(tx) if runs.of(tx, branch.id) else teams.processes_for_chats(tx)
    return any(each.home and each.machine == branch.machine for each in alive)
