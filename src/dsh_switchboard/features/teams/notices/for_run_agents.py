"""What the agents of a run are told. Each gets instructions, and then one message with its task.

The instructions are the same for all agents of a duty and a role. They go into the system prompt,
which every provider can serve from its cache, so they must not depend on the task or the copy.
"""

import os

from dsh_switchboard.core.text import one_line, shorten
from dsh_switchboard.features.teams import plan_files, runs, tasks
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Duty, Member
from dsh_switchboard.features.teams.notices import for_members, phrases, setbacks
from dsh_switchboard.features.teams.tasks import Task, copies, history, notes, submissions
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.mail import envelope
from dsh_switchboard.services.workspaces.ports import ports_from

_SETBACKS_SHOWN = 4
_ALL_NOTES_CHARACTERS = 48_000

_HOW_TO_WORK: dict[Duty, str] = {
    "task": (
        "You do one task of a plan, in your own copy of the repository. Other agents do the other "
        "tasks, so leave those alone, and do not edit the plan. Nobody is watching.\n"
        "When your task is done, end your turn with a short account of what you did, for the "
        "commit message and for the tasks that depend on yours. That hands your work in: it is "
        "committed, checked and merged for you, so never push. Background jobs end with your "
        "turn.\n"
        "If the task needs no change at all, or cannot be done, say so with task_report. If only "
        "the person can decide something, call ask_person."
    ),
    "review": (
        "You review one task of a plan, which another agent has done. Approve it if it does what "
        "the task asks, correctly. Otherwise reject it, with notes that say what to change. "
        "Nothing that you change in your copy is kept."
    ),
    "final-review": (
        "Agents have done the tasks of a plan, and you read the result against that plan. Look for "
        "what the plan asks for and the branch lacks or gets wrong, also where the tasks meet. Do "
        "not ask for more than the plan does. Nothing that you change in your copy is kept."
    ),
    "plan": (
        "You write the plan by which coding agents will reach a goal in this repository. Study the "
        "repository first. You can change nothing, and nobody can answer a question.\n"
        "End your turn with the plan, in Markdown, and nothing else:\n"
        "- a title, as a heading;\n"
        "- a few lines of what every agent must know, with any assumption that you have made;\n"
        "- a checklist, with a line `- [ ] Title` for each task, and its details indented below.\n"
        "A fresh agent does each task, in the order written. Make each a small change with its "
        "tests, after which the project's checks pass, and name the files. Start a title with "
        "`[P]` if the task can be done at the same time as its neighbours that have that mark."
    ),
}


def instructions(snapshot: Snapshot, member: Member) -> str:
    """Return all that an agent shares with the others of its duty and role."""
    assert member.duty
    parts = [_HOW_TO_WORK[member.duty]]
    if snapshot.branch:
        briefing = runs.briefing_of(snapshot.tx, member.team)
        parts.append(f"The plan is called {one_line(snapshot.team.name, 64)}.\n\n{briefing}")
        if snapshot.branch.setup:
            parts.append(f"This setup has been run in your copy:\n{snapshot.branch.setup}")
        if member.duty == "task":
            parts += _rules_for_work(snapshot, snapshot.branch)
    if member.prompt:
        parts.append(f"From the person, for the role {member.role}:\n{member.prompt}")
    return envelope.defuse("\n\n".join(parts))


def _rules_for_work(snapshot: Snapshot, branch: Branch) -> list[str]:
    parts = [phrases.guard(branch.guard), phrases.commit_message(branch)]
    if commands := [each.target for each in snapshot.team.checks]:
        parts.append("\n".join(["Your work must pass these checks:", *commands]))
    if branch.guard.allow_failing:
        parts.append("Tests that fail already may go on failing, except in your task's own checks.")
    return parts


def assignment(snapshot: Snapshot, task: Task, member: Member) -> str:
    """Return the message that gives an agent the task that it was hired for."""
    if member.duty == "plan":
        parts = [f"The goal:\n{tasks.texts(snapshot.tx, task).description}"]
        parts += phrases.notes_on(snapshot.tx, task)
    elif member.duty == "final-review":
        parts = _whole_branch(snapshot, task)
    else:
        parts = _whole_task(snapshot, task, member)
    return "\n\n".join(part for part in parts if part)


def _whole_task(snapshot: Snapshot, task: Task, member: Member) -> list[str]:
    tx, branch = snapshot.tx, snapshot.branch
    assert branch
    texts = tasks.texts(tx, task)
    parts = [
        f"Task {task.id} is yours: {task.title}",
        plan_files.for_prompt(branch, texts.description),
        *phrases.notes_on(tx, task),
    ]
    if commands := [each.target for each in texts.checks]:
        parts.append("\n".join(["It must pass these checks of its own:", *commands]))
    parts += for_members.outputs_of_dependencies(snapshot, task)
    parts += _answers(snapshot, task)
    parts += setbacks.describe(history.setbacks(tx, task, _SETBACKS_SHOWN))
    place = f"Your copy is {os.path.normpath(copies.path_of(branch, member))}."
    # An agent that takes over in mid-task finds that work in its copy.
    if not snapshot.work_of(member) and (earlier := submissions.latest_commit(tx, task)):
        place += f" `git merge {earlier}` brings back the work of the last attempt."
    if first_port := snapshot.copy_of(member).ports:
        place += f" Listen only on the ports {ports_from(first_port)}."
    return [*parts, place]


def _answers(snapshot: Snapshot, task: Task) -> list[str]:
    return [
        f"An agent has asked about {task.id}:\n{question}\nThe person has answered:\n{answer}"
        for question, answer in history.answers(snapshot.tx, task)
    ]


def _whole_branch(snapshot: Snapshot, review: Task) -> list[str]:
    tx, team, branch = snapshot.tx, snapshot.team, snapshot.branch
    assert branch
    done = tasks.in_status(tx, team, ["completed"], team.task_count)
    all_notes = (phrases.note(f"t{number}", text) for number, text in notes.of_team(tx, team.id))
    return [
        f"Review {review.id}: the whole branch, which is checked out in your copy. "
        f"`git diff {branch.persons_last}` shows all that it changes, and `git log` each agent's "
        "account.",
        "\n".join(["These tasks are done:", *(f"{each.id} {each.title}" for each in done)]),
        shorten("\n\n".join(all_notes), _ALL_NOTES_CHARACTERS),
        f"Then call team_review_task with taskId {review.id}. Approve if nothing is missing. "
        "Otherwise reject, and give as notes a checklist of what is missing: a line `- [ ] Title` "
        "for each task, with its details indented below. Fresh agents will do those tasks.",
    ]


def review(snapshot: Snapshot, reviewer: Member, request: str) -> str:
    """Put what the person has answered about a task before the request for its review."""
    answers = _answers(snapshot, snapshot.task_of(reviewer))
    return "\n\n".join([*answers, request])


def after_compaction(snapshot: Snapshot) -> dict[str, str]:
    """Return what each agent is reminded of once its context is compacted, by its session."""
    briefs = {}
    for member in snapshot.workers:
        task = snapshot.task_of(member)
        text = f"You are here for {task.id}: {task.title}"
        if snapshot.branch:
            text += f"\nThe plan is in {plan_files.folder_of(snapshot.branch)}."
        text = "\n".join([text, *phrases.notes_on(snapshot.tx, task)])
        briefs[str(member.session)] = envelope.defuse(text)
    return briefs


def sent_back(task: Task, evidence: str, tries_left: int) -> str:
    text = (
        f"Task {task.id} is back with you: {task.title}\n\n{evidence}\n\n"
        "Put that right, and end your turn. If you cannot, say why with task_report."
    )
    return f"{text} This is your last try." if tries_left == 1 else text


def in_new_session(snapshot: Snapshot, member: Member) -> str:
    """Return the message for an agent that takes over a copy in mid-task, with no conversation."""
    whole = assignment(snapshot, snapshot.task_of(member), member)
    return f"{whole}\n\nAnother session began this. See what is done already, and carry on."


def answer(text: str) -> str:
    return f"The person answers:\n{text}\n\nCarry on with your task."


def verdict_missing(task: Task) -> str:
    return f"You have given no verdict. Review {task.id}, and call team_review_task."


def plan_unreadable(why: str) -> str:
    return f"{why}\nEnd your turn with the whole plan, as a Markdown checklist."


def turn_failed(error: str) -> str:
    return f"Your last turn ended in an error: {error}\nCheck what you had done, and carry on."
