"""The lines of news that a captain is sent about its team. `outbox` decides when."""

from dsh_switchboard.core.language import speaking
from dsh_switchboard.core.money import Unit, in_words
from dsh_switchboard.features.teams import branches
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.causes import Cause
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices.phrases import label, quoted
from dsh_switchboard.features.teams.records import Team, tally
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.features.teams.tasks.transitions import Move
from dsh_switchboard.services.landing.findings import Start
from dsh_switchboard.store import Transaction

# Any other event is a verb as it stands, as in "t1 completed".
_VERBS = {"given-back": "was given back", "retried": "is retried", "replanned": "is pending"}


def digest(team: Team, lines: list[str]) -> str:
    """Put lines of news together as one message."""
    return "\n".join([f"Team {quoted(team.label, 90)}:", *(f"- {line}" for line in lines)])


def task_moved(move: Move, blocked_ids: list[str]) -> str:
    """Report a change to a task. `blocked_ids` are the tasks that cannot start because of it."""
    verb = _VERBS.get(move.event, move.event)
    if move.event in ("retried", "replanned") and move.task.assignee:
        verb += f" for {move.task.assignee}"
    text = f"{label(move.task)} {verb} ({move.actor.name})"
    if move.text:
        text += f": {quoted(move.text, 200)}"
    if blocked_ids:
        text += f" It blocks {', '.join(blocked_ids)}."
    return text


def all_done(tx: Transaction, team: Team) -> str:
    return _with_branch(tx, team, f"All tasks are done: {tally(team)}.")


def ended_by_the_person(tx: Transaction, team: Team) -> str:
    text = f"The person has ended your team {team.label}: {tally(team) or 'it had no tasks'}."
    return _with_branch(tx, team, text)


def _with_branch(tx: Transaction, team: Team, text: str) -> str:
    with speaking("en"):  # Notices to models are in English, whatever the person's language.
        summary = branch_summary.in_words(tx, branches.of(tx, team.id))
    return f"{text} {summary}" if summary else text


START_UNDER_WAY = (
    "The checks are running on the starting commit. The members start once those pass, and you "
    "are woken if they fail. End your turn."
)


def red_start(found: Start) -> str:
    why = quoted(found.obstacle or found.failure or "", 5000)
    return (
        f"The checks do not pass on the starting commit, so no member has started: {why} The "
        "members start when you end your turn or wait, and each task must then make these checks "
        "pass. If that is not what the tasks are for, first correct the checks or the setup, by "
        "repeating team_create with only the name and those, or call team_delete."
    )


def stalled(task: Task | None, cause: Cause) -> str:
    """Report a stalled task or, if `task` is None, a member's stall, whose cause names it."""
    said = quoted(cause.text, 400)
    return f"{label(task)} is not moving: {said}" if task else said


def member_gone(member: Member, actor: Actor) -> str:
    if actor.key == member.key:
        return f"{member.name} has left the team. Its tasks are free for others."
    return f"{actor.title} has removed {member.name}. Its tasks are free for others."


def budget_set(team: Team, limit: int, unit: Unit) -> str:
    with speaking("en"):
        return f"The person has set the budget of the team {team.label} to {in_words(limit, unit)}."


def not_started(member: Member, why: str) -> str:
    return f"{member.name} was not started: {why}"


def lost_history(member: Member) -> str:
    return f"{member.name}'s history is not in this dsh, so it knows only its prompt and its tasks."


def outage(error: str) -> str:
    return f"The provider is failing: {quoted(error, 200)}. Turns are retried, so you need not act."
