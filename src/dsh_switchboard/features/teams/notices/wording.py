"""What members and captains are told."""

from dsh_switchboard.core.text import compact_json, one_line
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.causes import Cause
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task, dependencies
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.services.delivery import envelope, queue
from dsh_switchboard.store import Transaction

# With the description, this leaves an assignment about as long as the longest message.
_OUTPUTS_CHARACTERS = 48_000
_TASKS_IN_A_BRIEF = 12
_HOW = (
    "Tasks come to you as mail. Report each with team_update_task: completed with the result as "
    "output, or failed with the reason. Reach the captain or a member with team_send_message. "
    "When you have nothing to do, end your turn: mail starts the next one."
)


def quoted(text: str, length: int) -> str:
    """An agent's words inside ours."""
    return compact_json(one_line(text[: length * 4], length))


def label(task: Task) -> str:
    return f"{task.id} {quoted(task.title, 80)}"


def welcome(team: Team, member: Member) -> str:
    goal = f" Its goal: {team.goal}" if team.goal else ""
    opening = f"You are {member.name} ({member.role}) in the team {team.name}.{goal}"
    return envelope.defuse(f"{opening}\n{_HOW}\n\nFrom the captain:\n{member.prompt}")


def _task(tx: Transaction, team: Team, task: Task) -> str:
    texts = tasks.texts(tx, task)
    parts = [texts.description] if texts.description else []
    if texts.checks:
        parts.append(f"Completing it runs these checks: {compact_json(texts.checks)}")
    numbers = dependencies.direct(tx, team, [task.number])[task.number]
    share = _OUTPUTS_CHARACTERS // max(len(numbers), 1)
    starts = tasks.previews(tx, team, numbers, share + 1) if numbers else {}
    for each in tasks.numbered(tx, team, numbers).values():
        output = starts[each.number].output or "(none)"
        if len(output) > share:
            output = f"{output[:share]}… (team_status with taskId {each.id} has the rest)"
        parts.append(f"Output of {label(each)}:\n{output}")
    return "".join(f"\n\n{part}" for part in parts)


def assignment(tx: Transaction, team: Team, task: Task) -> str:
    closing = "When it is done or has failed, call team_update_task."
    return f"Task {task.id} is yours: {task.title}{_task(tx, team, task)}\n\n{closing}"


def offer(tx: Transaction, team: Team, task: Task) -> str:
    closing = (
        "If it suits your role, do it and report with team_update_task. Before long work, make it "
        "yours with team_claim_task. If it does not suit you, end your turn."
    )
    return f"Task {task.id} is on offer: {task.title}{_task(tx, team, task)}\n\n{closing}"


def after_crash(snapshot: Snapshot, member: Member) -> str:
    lines = ["Your last turn was cut off. Check what you had done, and carry on."]
    lines += [f"Task {task.id} is yours: {task.title}" for task in snapshot.tasks_of(member)]
    return "\n".join(lines)


def taken_away(change: Change) -> str:
    task = change.task
    return f"{change.actor.title} has set {task.id} to {task.status}. Stop working on it."


def reported(change: Change, blocks: list[str]) -> str:
    event = "was given back" if change.event == "given-back" else change.event
    text = f"{label(change.task)} {event} ({change.actor.name})"
    text += f": {quoted(change.text, 200)}" if change.text else ""
    return text + (f" It blocks {', '.join(blocks)}." if blocks else "")


def all_done(team: Team) -> str:
    return f"All tasks are done: {tally(team)}."


def stalled(task: Task | None, cause: Cause) -> str:
    said = quoted(cause.text, 400)
    return f"{label(task)} is not moving: {said}" if task else said


def ended(team: Team) -> str:
    return f"The team {team.name} has ended. Stop working on its tasks."


def digest(team: Team, lines: list[str]) -> str:
    return "\n".join([f"Team {quoted(team.name, 64)}:", *(f"- {line}" for line in lines)])


def tally(team: Team) -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(team.counts.items()))


def briefs(snapshot: Snapshot) -> dict[str, str]:
    """For each session of the team, what it must still know after its context is compacted."""
    tx, team = snapshot.tx, snapshot.team
    statuses = (*tasks.TAKEN, "failed", "pending")
    listed = [
        f"- {label(task)}: {task.status}, {snapshot.name_of(task.assignee) or 'unassigned'}"
        for task in tasks.in_status(tx, team, statuses, _TASKS_IN_A_BRIEF)
    ]
    names = ", ".join(f"{each.name} ({one_line(each.role, 40)})" for each in snapshot.workers)
    shared = [
        f"Goal: {quoted(team.goal, 300)}. Members: {names or 'none'}.",
        f"Tasks: {tally(team) or 'none'}. team_status has more.",
        *listed,
    ]

    def brief(member: Member) -> str:
        is_captain = member.kind == "captain"
        who = "the captain" if is_captain else f"{member.name} ({member.role})"
        holds = ", ".join(task.id for task in snapshot.tasks_of(member)) or "no task"
        opening = f"You are {who} in the team {team.name}. You hold {holds}."
        how = "You are woken when you are needed, so do not poll." if is_captain else _HOW
        lines = [opening, *shared, f"Unread mail: {queue.unread_count(tx, member.session)}.", how]
        return "Team brief, since your context was compacted.\n" + envelope.defuse("\n".join(lines))

    return {member.session: brief(member) for member in snapshot.members.values()}
