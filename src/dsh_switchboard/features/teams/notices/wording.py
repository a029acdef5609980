"""What members and captains are told."""

from dsh_switchboard.core.text import compact_json, one_line
from dsh_switchboard.features.teams.diagnosis import Snapshot
from dsh_switchboard.features.teams.members.member_records import Member, Team
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tasks.task_records import Task
from dsh_switchboard.services.delivery import envelope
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
    texts = task_records.texts(tx, task)
    parts = [texts.description] if texts.description else []
    if texts.checks:
        parts.append(f"Completing it runs these checks: {compact_json(texts.checks)}")
    needed = task_records.numbered(
        tx, team, task_records.needs(tx, team, [task.number])[task.number]
    )
    for each in needed.values():
        output, share = (
            task_records.texts(tx, each).output or "(none)",
            _OUTPUTS_CHARACTERS // len(needed),
        )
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


def tally(team: Team) -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(team.counts.items()))


def briefs(snapshot: Snapshot, unread: dict[str, int]) -> dict[str, str]:
    """For each session of the team, what it must still know after its context is compacted."""
    tx, team = snapshot.tx, snapshot.team
    statuses = (*task_records.TAKEN, "failed", "pending")
    tasks = [
        f"- {label(task)}: {task.status}, {snapshot.name_of(task.assignee) or 'unassigned'}"
        for task in task_records.in_status(tx, team, statuses, _TASKS_IN_A_BRIEF)
    ]
    members = ", ".join(f"{each.name} ({one_line(each.role, 40)})" for each in snapshot.workers)
    shared = [
        f"Goal: {quoted(team.goal, 300)}. Members: {members or 'none'}.",
        f"Tasks: {tally(team) or 'none'}. team_status has more.",
        *tasks,
    ]

    def brief(member: Member) -> str:
        is_captain = member.kind == "captain"
        who = "the captain" if is_captain else f"{member.name} ({member.role})"
        holds = ", ".join(task.id for task in snapshot.tasks_of(member)) or "no task"
        opening = f"You are {who} in the team {team.name}. You hold {holds}."
        how = "You are woken when you are needed, so do not poll." if is_captain else _HOW
        lines = [opening, *shared, f"Unread mail: {unread[member.session]}.", how]
        return "Team brief, since your context was compacted.\n" + envelope.defuse("\n".join(lines))

    return {member.session: brief(member) for member in snapshot.members.values()}
