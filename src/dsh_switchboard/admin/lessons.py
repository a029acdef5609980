"""Deleting a lesson for the person, from the command line or the board."""

from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.language import _
from dsh_switchboard.features.lessons import records
from dsh_switchboard.services import audit
from dsh_switchboard.store import Transaction


def delete(tx: Transaction, lesson_id: str) -> str:
    lesson = records.get(tx, lesson_id)
    records.delete(tx, lesson)
    audit.record(tx, PERSON, "deleted lesson", lesson.id)
    return _("Deleted {id}.", id=lesson.id)
