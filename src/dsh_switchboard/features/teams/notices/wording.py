"""What members and captains are told."""

from dsh_switchboard.core.language import speaking
from dsh_switchboard.core.text import compact_json, one_line, shorten
from dsh_switchboard.features.teams import branches, tasks
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.causes import Cause
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.jobs import checks
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import TAKEN, Task, dependencies, history, submissions
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.services.mail import envelope, queue
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# With the description, this leaves an assignment about as long as the longest message.
_OUTPUTS_CHARACTERS = 48_000
_REVIEW_CHARACTERS = 8000
_SETBACKS = 4
_SETBACK_CHARACTERS = 4000
_TASKS_IN_A_BRIEF = 12
_SAID = {"given-back": "was given back", "retried": "is retried", "replanned": "is pending"}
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


def welcome(tx: Transaction, team: Team, member: Member) -> str:
    goal = f" Its goal: {team.goal}" if team.goal else ""
    opening = f"You are {member.name} ({member.role}) in the team {team.name}.{goal}"
    copy = branch_summary.your_copy(branches.of(tx, team.id), member)
    return envelope.defuse(f"{opening}\n{_HOW}{copy}\n\nFrom the captain:\n{member.prompt}")


def enlisted(tx: Transaction, team: Team, member: Member, captain: Session) -> str:
    by = f"The session {quoted(captain.name, 80)} ({captain.id}) has enlisted you."
    leaving = (
        f"To leave the team, call team_remove_member with memberId {compact_json(member.name)}."
    )
    return f"{envelope.defuse(by)} {leaving}\n{welcome(tx, team, member)}"


def moved(snapshot: Snapshot, member: Member) -> str:
    lines = ["The team has a new captain. Your place in it is the same, and is repeated here."]
    lines.append(welcome(snapshot.tx, snapshot.team, member))
    if snapshot.owes_work(member) or member.turn == "open":
        lines.append(envelope.defuse(after_crash(snapshot, member)))
    return "\n\n".join(lines)


def _setback(entry: history.Entry) -> str:
    text = shorten(entry.text or "", _SETBACK_CHARACTERS)
    if entry.event == "failed":
        return f"An earlier attempt by {entry.actor} failed:\n{text}"
    if entry.event in history.TURNED_DOWN:
        return f"An earlier attempt was turned down ({entry.event}):\n{text}"
    return f"Note from {entry.actor}:\n{text}"


def _task(tx: Transaction, team: Team, task: Task) -> str:
    texts = tasks.texts(tx, task)
    parts = [texts.description] if texts.description else []
    if required := checks.shown([*texts.checks, *team.checks]):
        parts.append(f"Completing it runs these checks: {compact_json(required)}")
    numbers = dependencies.direct(tx, team, [task.number])[task.number]
    share = _OUTPUTS_CHARACTERS // max(len(numbers), 1)
    starts = tasks.previews(tx, team, numbers, share + 1) if numbers else {}
    for each in tasks.numbered(tx, team, numbers).values():
        output = starts[each.number].output or "(none)"
        if len(output) > share:
            output = f"{output[:share]}… (team_status with taskId {each.id} has the rest)"
        parts.append(f"Output of {label(each)}:\n{output}")
    parts += map(_setback, history.setbacks(tx, task, _SETBACKS))
    return "".join(f"\n\n{part}" for part in parts)


def _task_for(snapshot: Snapshot, task: Task, member: Member) -> str:
    tx, branch = snapshot.tx, snapshot.branch
    place = branch_summary.starting(branch, member, submissions.of(tx, task)) if branch else ""
    return f"{task.title}{_task(tx, snapshot.team, task)}{place}"


def assignment(snapshot: Snapshot, task: Task, member: Member) -> str:
    closing = "When it is done or has failed, call team_update_task."
    return f"Task {task.id} is yours: {_task_for(snapshot, task, member)}\n\n{closing}"


def sent_back(task: Task, evidence: str, tries_left: int) -> str:
    last = " If it fails again, it goes to the captain." if tries_left == 1 else ""
    return (
        f"Task {task.id} is back with you: {task.title}\n\n{evidence}\n\n"
        f"Put that right and report it completed again, or report it failed.{last}"
    )


def copy_made_again(task: Task, directory: str) -> str:
    return (
        f"Task {task.id} is back with you: {task.title}\n\nYour copy was removed, with what you "
        f"had not handed in. It has been made again. Go to {directory}, and work only there."
    )


def review_request(snapshot: Snapshot, task: Task, place: str) -> str:
    tx, submission = snapshot.tx, submissions.get(snapshot.tx, task)
    texts = tasks.texts(tx, task)
    parts = [
        f"Review {task.id}, by {snapshot.name_of(task.assignee)}: {task.title}",
        shorten(texts.description, _REVIEW_CHARACTERS),
        f"Its output:\n{shorten(texts.output or '(none)', _REVIEW_CHARACTERS)}",
        *map(_setback, history.setbacks(tx, task, 1)),
        "\n".join(f"Passed: {each['evidence']}" for each in submission.results),
        f"Its diff:\n{submission.diff or '(no change was found)'}",
        f"{place} Then call team_review_task with approve, or with reject and notes.",
    ]
    return "\n\n".join(filter(None, parts))


def offer(snapshot: Snapshot, task: Task, member: Member) -> str:
    closing = (
        "If it suits your role, do it and report with team_update_task. Before long work, make it "
        "yours with team_claim_task. If it does not suit you, end your turn."
    )
    return f"Task {task.id} is on offer: {_task_for(snapshot, task, member)}\n\n{closing}"


def after_crash(snapshot: Snapshot, member: Member) -> str:
    return _carry_on(snapshot, member, "Your last turn was cut off.")


def after_outage(snapshot: Snapshot, member: Member) -> str:
    return _carry_on(snapshot, member, "The provider failed your last turn.")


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


def reported(change: Change, blocks: list[str]) -> str:
    event = _SAID.get(change.event, change.event)
    if change.event in ("retried", "replanned") and change.task.assignee:
        event += f" for {change.task.assignee}"
    text = f"{label(change.task)} {event} ({change.actor.name})"
    text += f": {quoted(change.text, 200)}" if change.text else ""
    return text + (f" It blocks {', '.join(blocks)}." if blocks else "")


def all_done(tx: Transaction, team: Team) -> str:
    return _with_branch(tx, team, f"All tasks are done: {tally(team)}.")


def _with_branch(tx: Transaction, team: Team, text: str) -> str:
    with speaking("en"):
        return " ".join(filter(None, (text, branch_summary.summary(tx, branches.of(tx, team.id)))))


def stalled(task: Task | None, cause: Cause) -> str:
    said = quoted(cause.text, 400)
    return f"{label(task)} is not moving: {said}" if task else said


def ended(team: Team) -> str:
    return f"The team {team.label} has ended. Stop working on its tasks."


def ended_by_the_person(tx: Transaction, team: Team) -> str:
    text = f"The person has ended your team {team.label}: {tally(team) or 'it had no tasks'}."
    return _with_branch(tx, team, text)


def removed(team: Team, actor: Actor) -> str:
    return f"{actor.title} has removed you from the team {team.label}. Stop working on its tasks."


def member_gone(member: Member, actor: Actor) -> str:
    if actor.key == member.key:
        return f"{member.name} has left the team. Its tasks are free for others."
    return f"{actor.title} has removed {member.name}. Its tasks are free for others."


def take_over_request(snapshot: Snapshot, captain: str) -> str:
    """The members keep their rights, which may be wider than those of whoever asks."""
    team, rights = snapshot.team, (each.rights for each in snapshot.workers if each.rights)
    kinds = sorted({f"{each['route']['model']} with {each['sandbox']}" for each in rights})
    members = f", and direct its members on {', '.join(kinds)}" if kinds else ""
    return f"take over the team {team.name} ({team.id}) from {captain}{members}"


def new_captain(team: Team) -> str:
    return f"The captain of the team {team.label} is now {team.captain}."


def budget_set(team: Team, tokens: int) -> str:
    return f"The person has set the budget of the team {team.label} to {tokens:,} tokens."


def not_started(member: Member, why: str) -> str:
    return f"{member.name} was not started: {why}"


def lost_history(member: Member) -> str:
    return f"{member.name}'s history is not in this dsh, so it knows only its prompt and its tasks."


def outage(error: str) -> str:
    return f"The provider is failing: {quoted(error, 200)}. Turns are retried, so you need not act."


def already_leading(team: Team, member_count: int) -> str:
    return (
        f"You already lead the team {team.label}. Add to it with team_add_members and "
        f"team_create_task. team_delete would stop its {member_count} members, with all that they "
        f"know, cancel its {team.open_count} open tasks, and put their outputs out of your reach."
    )


def digest(team: Team, lines: list[str]) -> str:
    return "\n".join([f"Team {quoted(team.label, 90)}:", *(f"- {line}" for line in lines)])


def tally(team: Team) -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(team.counts.items()))


def _summary(snapshot: Snapshot) -> list[str]:
    tx, team = snapshot.tx, snapshot.team
    listed = [
        f"- {label(task)}: {task.status}, {snapshot.name_of(task.assignee) or 'unassigned'}"
        for task in tasks.in_status(tx, team, (*TAKEN, "failed", "pending"), _TASKS_IN_A_BRIEF)
    ]
    names = ", ".join(f"{each.name} ({one_line(each.role, 40)})" for each in snapshot.workers)
    return [
        f"Goal: {quoted(team.goal, 300)}. Members: {names or 'none'}.",
        f"Tasks: {tally(team) or 'none'}. team_status has more.",
        *listed,
    ]


def _brief(snapshot: Snapshot, member: Member, summary: list[str]) -> str:
    is_captain = member.kind == "captain"
    who = "the captain" if is_captain else f"{member.name} ({member.role})"
    holds = ", ".join(task.id for task in snapshot.tasks_of(member)) or "no task"
    opening = f"You are {who} in the team {snapshot.team.label}. You hold {holds}."
    unread = f"Unread mail: {queue.unread_count(snapshot.tx, member.session)}."
    how = "You are woken when you are needed, so do not poll." if is_captain else _HOW
    how += "" if is_captain else branch_summary.your_copy(snapshot.branch, member)
    how += "".join(f" {task.id} waits for your review." for task in snapshot.reviews_of(member))
    return envelope.defuse("\n".join([opening, *summary, unread, how]))


def briefs(snapshot: Snapshot) -> dict[str, str]:
    """For each session of the team, what it must still know after its context is compacted."""
    summary, heading = _summary(snapshot), "Team brief, since your context was compacted."
    everyone = snapshot.members.values()
    return {each.session: f"{heading}\n{_brief(snapshot, each, summary)}" for each in everyone}


def taking_over(snapshot: Snapshot) -> str:
    brief = _brief(snapshot, snapshot.captain, _summary(snapshot))
    return f"Team brief, since you have taken over. See the agent-teamwork skill.\n{brief}"
