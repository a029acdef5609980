"""Keeps an agent from reporting on a task before it has seen the person's latest note on it.

A note that comes during a model request is read only after that request's tool calls. If one of
them hands the work in or gives the verdict, the note would come too late. So that call is refused
once, with the note.
"""

from collections.abc import Callable
from typing import TypeVar

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks import Task, notes
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import envelope
from dsh_switchboard.store import Transaction

T = TypeVar("T")


class _UnreadNotesError(Exception):
    def __init__(self, task: Task, text: str) -> None:
        self.task = task
        self.text = text


def require_none(tx: Transaction, task: Task, caller: Member) -> None:
    """Leave a report that `write` runs, if a note waits. Call this before changing anything."""
    if waiting := notes.unread(tx, task, caller.session):
        raise _UnreadNotesError(task, "\n\n".join(each.body for each in waiting))


async def write(call: Call, report: Callable[[Transaction], T]) -> T:
    """Run a report as one transaction, or refuse with the notes that `require_none` has found."""

    def unless_unread(tx: Transaction) -> T | _UnreadNotesError:
        try:
            return report(tx)
        except _UnreadNotesError as unread:
            notes.call_off(tx, unread.task, call.session_id)
            return unread

    outcome = await call.store.write(unless_unread)
    if isinstance(outcome, _UnreadNotesError):
        message = "Nothing was recorded, since a note has just come. Weigh it, and then call again."
        raise Refusal("unread-note", f"{message}\n\n{envelope.defuse(outcome.text)}")
    return outcome
