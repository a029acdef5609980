"""Briefs: what a session must know of its team after a compaction, or when it takes one over."""

from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.notices.phrases import label, notes_on, quoted
from dsh_switchboard.features.teams.records import tally
from dsh_switchboard.services.mail import envelope, queue

_TASKS_LISTED = 12


def after_compaction(snapshot: Snapshot) -> dict[str, str]:
    """Return the brief for each of a team's sessions, by the session's id."""
    heading = "Team brief, since your context was compacted."
    about_team = _about_team(snapshot)
    return {
        member.session: f"{heading}\n{_brief(snapshot, member, about_team)}"
        for member in snapshot.members.values()
    }


def for_new_captain(snapshot: Snapshot) -> str:
    assert snapshot.captain
    brief = _brief(snapshot, snapshot.captain, _about_team(snapshot))
    return f"Team brief, since you have taken over. See the agent-teamwork skill.\n{brief}"


def _about_team(snapshot: Snapshot) -> list[str]:
    """Return the lines that are the same in everyone's brief."""
    tx, team = snapshot.tx, snapshot.team
    names = ", ".join(f"{each.name} ({one_line(each.role, 40)})" for each in snapshot.workers)
    lines = [
        f"Goal: {quoted(team.goal, 300)}. Members: {names or 'none'}.",
        f"Tasks: {tally(team) or 'none'}. team_status has more.",
    ]
    for task in tasks.in_status(tx, team, (*tasks.TAKEN, "failed", "pending"), _TASKS_LISTED):
        assignee = snapshot.name_of(task.assignee) or "unassigned"
        lines.append(f"- {label(task)}: {task.status}, {assignee}")
    return lines


def _brief(snapshot: Snapshot, member: Member, about_team: list[str]) -> str:
    if member.is_captain:
        who = "the captain"
        how = "You are woken when you are needed, so do not poll."
    else:
        who = f"{member.name} ({member.role})"
        how = for_members.how_to_work() + for_members.your_copy(snapshot, member)
    for task in snapshot.reviews_of(member):
        how += f" {task.id} waits for your review."
    how += for_members.setup_and_checks(snapshot)
    held = ", ".join(task.id for task in snapshot.tasks_of(member)) or "no task"
    opening = f"You are {who} in the team {snapshot.team.label}. You hold {held}."
    unread = f"Unread mail: {queue.unread_count(snapshot.tx, member.session)}."
    in_hand = snapshot.work_of(member) + snapshot.reviews_of(member)
    notes = [note for task in in_hand for note in notes_on(snapshot.tx, task)]
    # Agents wrote the names and titles, which must not pass for the lines that frame our mail.
    return envelope.defuse("\n".join([opening, *about_team, unread, how, *notes]))
