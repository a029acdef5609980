"""What a member is told: that it has joined, what its task is, and that it must go on or stop.

Text that includes an agent's words goes through `envelope.defuse`, here or when it is delivered, so
that those words cannot pass for the lines with which Switchboard frames mail.
"""

import os
from pathlib import Path

from dsh_switchboard.core.arguments import BODY_LIMIT_BYTES
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.features.teams import plan_files, tasks
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import phrases, setbacks
from dsh_switchboard.features.teams.notices.phrases import label, quoted
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, copies, dependencies, history, submissions
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.mail import envelope
from dsh_switchboard.services.plans import Plan
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.services.workspaces.ports import ports_from

# The outputs of a task's dependencies share this many characters. With the description, that keeps
# an assignment about as long as the longest message.
_OUTPUTS_CHARACTERS = 48_000
_OPENING_CHARACTERS = 8000
_SETBACKS_SHOWN = 4

RUN_NEW_SETUP = " It runs before your next task. If you need it in mid-task, run it yourself."
FROM_A_PLAN = "The team's tasks come from a plan. Do only those that you are given."
NO_TASK_YET = "There is no task for you yet. Go by what the captain has told you."


def how_to_work() -> str:
    return (
        "Tasks come to you as mail. Report each with team_update_task: completed with the result "
        "as output, or failed with the reason. That can end your turn, so do it last. Reach the "
        "captain or a member with team_send_message. When you have nothing to do, end your turn: "
        "mail starts the next one."
    )


def _directory_of(branch: Branch, member: Member) -> str:
    """Return the folder in a member's copy that matches the one where the team was formed."""
    return os.path.normpath(copies.path_of(branch, member) / branch.repository.subfolder)


def your_copy(snapshot: Snapshot, member: Member) -> str:
    """Return a line about a member's copy, which starts with a line break, if it has a copy."""
    if snapshot.branch is None:
        return ""
    directory = _directory_of(snapshot.branch, member)
    text = f"\nWork only in your own copy of the repository, {directory}."
    if not member.has_driver:
        text += " Nothing confines you to it, so take care to change no other checkout."
    text += (
        " It is reset to the team's branch before each task. When you report a task completed, "
        "what you left there is committed, checked and merged for you, so never push."
    )
    if first_port := snapshot.copy_of(member).ports:
        text += f" Listen only on the ports {ports_from(first_port)}."
    return text


def setup_and_checks(snapshot: Snapshot) -> str:
    """Return a line, after a line break, on each of a team's setup, checks and commits."""
    text = ""
    if snapshot.branch and snapshot.branch.setup:
        text += f"\nEach copy has been set up with: {phrases.setup(snapshot.branch.setup)}"
    if snapshot.team.checks:
        text += f"\nEvery task must pass these checks: {phrases.checks(snapshot.team.checks)}"
    if snapshot.branch:
        text += f"\n{phrases.guard(snapshot.branch.guard)}"
        text += f"\n{phrases.commit_message(snapshot.branch)}"
    return text


def welcome(snapshot: Snapshot, member: Member) -> str:
    """Return a member's first prompt. What the members share comes first, for providers' caches."""
    team = snapshot.team
    goal = f" Its goal: {team.goal}" if team.goal else ""
    rules = f"You work in a team.{goal}\n{how_to_work()}{setup_and_checks(snapshot)}"
    instructions = f"\n\nFrom the captain:\n{member.prompt}" if member.prompt else ""
    who = f"You are {member.name} ({member.role}) in the team {team.name}."
    return envelope.defuse(f"{rules}{instructions}\n\n{who}{your_copy(snapshot, member)}")


def about_plan(plan: Plan, branch: Branch | None) -> str:
    """Return the prose of the plan that a team's tasks come from, and say where its files are."""
    if branch:
        return f"{FROM_A_PLAN}\n\n{plan_files.briefing(branch, plan)}"
    # With no copies, members read the plan where it is.
    prose = _opening_of(plan.prose, "The plan's file has the rest.")
    places = f"The whole plan is in {plan.path}. Never edit it."
    if plan.siblings:
        places += f" These documents belong to it: {', '.join(map(str, plan.siblings))}."
    return "\n\n".join(part for part in (FROM_A_PLAN, prose, places) if part)


def source_of_task(plan: Plan, branch: Branch | None) -> str:
    """Name a task's plan, for a member that has joined later or whose context was compacted."""
    assert plan.path
    path = plan_files.folder_of(branch) / plan.path.name if branch else plan.path
    names = "".join(f", with {each.name}" for each in plan.siblings)
    return f"If you do not know the plan that this task is from, read {path}{names}."


def _opening_of(text: str, where: str) -> str:
    """Return a text or, if it is too long for a prompt, its start and `where` the rest is."""
    if len(text) <= BODY_LIMIT_BYTES and len(text.encode()) <= BODY_LIMIT_BYTES:
        return text
    return f"{text[:_OPENING_CHARACTERS]}…\n\nThat is only the start. {where}"


def enlisted(snapshot: Snapshot, member: Member, captain: Session | None) -> str:
    """Return the first mail to a session that already existed when it was made a member."""
    who = f"The session {quoted(captain.name, 80)} ({captain.id})" if captain else "The person"
    leaving = (
        f"To leave the team, call team_remove_member with memberId {compact_json(member.name)}."
    )
    return f"{envelope.defuse(who)} has enlisted you. {leaving}\n{welcome(snapshot, member)}"


def moved(snapshot: Snapshot, member: Member) -> str:
    """Return the first prompt of the new session that a member gets under a new captain."""
    lines = ["The team has a new captain. Your place in it is the same, and is repeated here."]
    lines.append(welcome(snapshot, member))
    if snapshot.owes_work(member) or member.turn == "open":
        lines.append(envelope.defuse(after_crash(snapshot, member)))
    return "\n\n".join(lines)


def assignment(snapshot: Snapshot, task: Task, member: Member) -> str:
    closing = "When it is done or has failed, call team_update_task."
    return f"Task {task.id} is yours: {_whole_task(snapshot, task, member)}\n\n{closing}"


def offer(snapshot: Snapshot, task: Task, member: Member) -> str:
    closing = (
        "If it suits your role, do it and report with team_update_task. Before long work, make it "
        "yours with team_claim_task. If it does not suit you, end your turn."
    )
    return f"Task {task.id} is on offer: {_whole_task(snapshot, task, member)}\n\n{closing}"


def _whole_task(snapshot: Snapshot, task: Task, member: Member) -> str:
    """Return all that a member needs for a task, including what went wrong in earlier attempts."""
    tx, team, branch = snapshot.tx, snapshot.team, snapshot.branch
    texts = tasks.texts(tx, task)
    parts = [task.title]
    if texts.description:
        where = (
            f"Read all of it first: call team_status with taskId {task.id}, and each nextOffset."
        )
        parts.append(_opening_of(texts.description, where))
    parts += phrases.notes_on(tx, task)
    if required := tasks.checks_of(team, texts):
        parts.append(f"Completing it runs these checks: {phrases.checks(required)}")
    parts += outputs_of_dependencies(snapshot, task)
    parts += setbacks.describe(history.setbacks(tx, task, _SETBACKS_SHOWN))
    if branch:
        place = f"Work in {_directory_of(branch, member)}, which is at the head of {branch.name}."
        if earlier := submissions.latest_commit(tx, task):
            place += f" `git merge {earlier}` brings back the last attempt."
        parts.append(place)
    return "\n\n".join(parts)


def outputs_of_dependencies(snapshot: Snapshot, task: Task) -> list[str]:
    tx, team = snapshot.tx, snapshot.team
    numbers = dependencies.direct(tx, team, [task.number])[task.number]
    if not numbers:
        return []
    share = _OUTPUTS_CHARACTERS // len(numbers)
    # The extra character shows whether an output is longer than its share.
    previews = tasks.previews(tx, team, numbers, share + 1)
    parts = []
    for needed in tasks.numbered(tx, team, numbers).values():
        output = previews[needed.number].output or "(none)"
        if len(output) > share:
            rest = "" if snapshot.run else f" (team_status with taskId {needed.id} has the rest)"
            output = f"{output[:share]}…{rest}"
        parts.append(f"Output of {label(needed)}:\n{output}")
    return parts


def sent_back(task: Task, evidence: str, tries_left: int) -> str:
    text = (
        f"Task {task.id} is back with you: {task.title}\n\n{evidence}\n\n"
        "Put that right and report it completed again, or report it failed."
    )
    if tries_left == 1:
        text += " If it fails again, it goes to the captain."
    return text


def copy_made_again(task: Task, directory: Path) -> str:
    return (
        f"Task {task.id} is back with you: {task.title}\n\nYour copy was removed, with what you "
        f"had not handed in. It has been made again. Go to {directory}, and work only there."
    )


def after_crash(snapshot: Snapshot, member: Member) -> str:
    return _carry_on(snapshot, member, "Your last turn was cut off.")


def after_outage(snapshot: Snapshot, member: Member) -> str:
    return _carry_on(snapshot, member, "The provider failed your last turn.")


def after_correction(snapshot: Snapshot, member: Member, change: str) -> str:
    return _carry_on(snapshot, member, change)


def _carry_on(snapshot: Snapshot, member: Member, why: str) -> str:
    lines = [f"{why} Check what you had done, and carry on."]
    lines += [f"Task {task.id} is yours: {task.title}" for task in snapshot.work_of(member)]
    asked = (task for task in snapshot.reviews_of(member) if task.review_message)
    lines += [f"Review {task.id}, and call team_review_task." for task in asked]
    return "\n".join(lines)


def taken_away(actor: Actor, task: Task) -> str:
    return f"{actor.title} has set {task.id} to {task.status}. Stop working on it."


def accepted(task: Task) -> str:
    return f"The person has accepted {task.id} as you last handed it in. Stop working on it."


def team_ended(team: Team) -> str:
    return f"The team {team.label} has ended. Stop working on its tasks."


def removed(team: Team, actor: Actor) -> str:
    return f"{actor.title} has removed you from the team {team.label}. Stop working on its tasks."


def new_captain(team: Team) -> str:
    return f"The captain of the team {team.label} is now {team.captain}."
