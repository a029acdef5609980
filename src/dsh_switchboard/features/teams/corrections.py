"""Correcting the checks or the setup of a live team, for the captain and the person alike.

A job that is running or stuck on the old commands is replaced by itself, since the commands are
part of what identifies a job: see `jobs.due`. Each function returns whether it changed anything.
"""

from collections.abc import Iterable

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import branches, start_checks, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, summons
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import for_members, outbox, phrases
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, copies, transitions
from dsh_switchboard.services import audit
from dsh_switchboard.services.checks.definitions import Check, are_same
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.mail import posting
from dsh_switchboard.store import Transaction


def set_checks(tx: Transaction, team: Team, actor: Actor, checks: list[Check]) -> bool:
    """Replace the checks that every task must pass."""
    if are_same(team.checks, checks):
        return False
    teams.set_checks(tx, team, checks)
    start_checks.renew(tx, team)
    snapshot = Snapshot(tx, team)
    _check_again(snapshot, actor, snapshot.taken)
    change = f"the team's checks to {phrases.checks(checks)}"
    _announce(snapshot, actor, change, snapshot.workers)
    return True


def set_task_checks(
    tx: Transaction, team: Team, actor: Actor, task: Task, checks: list[Check]
) -> bool:
    """Replace the checks that one task has besides the team's."""
    if are_same(tasks.texts(tx, task).checks, checks):
        return False
    require_unfinished(task)
    transitions.set_checks(tx, team, task, checks)
    _check_again(Snapshot(tx, team), actor, [task])
    snapshot = Snapshot(tx, team)
    at_work = {key for key, offer in snapshot.offers.items() if offer.task == task.number}
    if task.status in tasks.TAKEN:
        at_work.add(task.assignee)
    readers = [member for member in snapshot.workers if member.key in at_work]
    _announce(snapshot, actor, f"{task.id}'s own checks to {phrases.checks(checks)}", readers)
    return True


def set_setup(tx: Transaction, team: Team, actor: Actor, setup: str | None) -> bool:
    """Replace the command that installs what a copy needs.

    A copy that a member is working in is left alone until its next task, since a setup resets the
    copy's files. The merge queue checks that work with the new setup.
    """
    if setup == require_branch(tx, team).setup:
        return False
    branches.set_setup(tx, team.id, setup)
    start_checks.renew(tx, team)
    for copy in copies.of_team(tx, team.id).values():
        copies.mark_outdated(tx, copy)
    snapshot = Snapshot(tx, team)
    change = f"the team's setup to {phrases.setup(setup)}"
    advice = for_members.RUN_NEW_SETUP if setup else ""
    _announce(snapshot, actor, change, snapshot.workers, advice)
    return True


def require_unfinished(task: Task) -> None:
    if task.status == "completed":
        message = _("{id} is completed, so its checks cannot change.", id=task.id)
        raise Refusal("invalid-transition", message, status=task.status)


def require_branch(tx: Transaction, team: Team) -> Branch:
    branch = branches.of(tx, team.id)
    if branch is None:
        message = _("A setup is run in copies, and this team is not isolated.")
        raise Refusal("invalid-argument", message)
    return branch


def _check_again(snapshot: Snapshot, actor: Actor, affected: Iterable[Task]) -> None:
    """Take back to `checking` the tasks that a verdict alone would now complete.

    In an isolated team there are none, since the merge queue runs the checks after the review.
    """
    if snapshot.branch:
        return
    for task in affected:
        if task.stage == "in-review":
            summons.recall(snapshot.tx, task.review_message)
            transitions.check_again(snapshot.tx, snapshot.team, actor, task)


def _announce(
    snapshot: Snapshot, actor: Actor, change: str, readers: list[Member], advice: str = ""
) -> None:
    """Tell members and the captain of a change, audit it, and let the team go on."""
    tx, team = snapshot.tx, snapshot.team
    news = f"{actor.title} has changed {change}."
    for member in readers:
        if member.reserved_by:
            continue  # It has yet to start, and its first prompt has the new commands.
        text = news + advice
        # A holder that has come to rest may have given up because of the old command.
        if snapshot.work_of(member) and member_causes.of(snapshot, member).code == "idle":
            summons.send(snapshot, member, for_members.after_correction(snapshot, member, text))
        else:
            posting.notify(tx, member.session, text, wakes=False, tag=team.topic)
    if actor.kind != "captain":
        outbox.mention(tx, team, news)
    audit.record(tx, actor.session, "corrected", f"team {team.label}: {change}")
    if team.open_count:
        assignments.bring_online(tx, team)
