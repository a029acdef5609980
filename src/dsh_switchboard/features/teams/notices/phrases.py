"""Pieces of text that several kinds of notice share."""

from collections.abc import Sequence

from dsh_switchboard.core.text import compact_json, one_line
from dsh_switchboard.features.teams.tasks import Task, notes
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.landing import messages
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.store import Transaction


def quoted(text: str, length: int) -> str:
    """Put an agent's words on one line and in quotes, so that they cannot pass for ours."""
    # The first cut saves work on a huge text, and leaves room for the white space that is removed.
    return compact_json(one_line(text[: length * 4], length))


def label(task: Task) -> str:
    return f"{task.id} {quoted(task.title, 80)}"


def checks(required: Sequence[Check]) -> str:
    """Give checks whole, as they would be asked for."""
    return compact_json([each.arguments() for each in required]) if required else "none"


def setup(script: str | None) -> str:
    return compact_json(script) if script else "none"


def guard(rules: GuardRules) -> str:
    """Say what a holder must know of the guard, so as not to lose an attempt to it."""
    return (
        "The existing tests must still run and pass. Change one only where your task asks for "
        "other behaviour: somebody else then judges that. You may not change these paths: "
        f"{compact_json(rules.all_protected)}."
    )


def commit_message(branch: Branch) -> str:
    """Say how a holder proposes its commit's message, with examples of the project's style."""
    text = f"Start the account of your work with a line `{messages.LABEL} SUBJECT`"
    if subjects := branch.repository.subjects:
        return f"{text}, in the style of the project's last commits: {compact_json(subjects)}."
    return f"{text}."


def note(task_id: str, text: str) -> str:
    return f"The person has added a note to {task_id}, which is part of that task:\n{text}"


def notes_on(tx: Transaction, task: Task) -> list[str]:
    """Return a paragraph for each of the person's notes on a task."""
    return [note(task.id, text) for text in notes.of(tx, task)]


def new_note(task: Task, text: str) -> str:
    """Return the mail with a note, for the agent that is at work on its task."""
    # A note can start a second turn, whose last words replace those of the first as the account.
    what = "your review" if task.stage else "the task. Your account must cover all your work on it"
    return f"{note(task.id, text)}\n\nTake that into account, and carry on with {what}."
