"""Reads and writes the tables of lessons, and keeps the search index in step with every change."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import select

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.lessons import index
from dsh_switchboard.features.lessons.files import File, Place
from dsh_switchboard.features.lessons.tokens import characters, tokens
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.lessons import (
    lesson_counters,
    lesson_hints,
    lesson_reports,
    lesson_versions,
    lessons,
)

Kind = Literal["fix", "gap"]
Status = Literal["active", "idea", "open", "adopted", "rejected"]
"""A fix is `active`, or an `idea` once reports have demoted it. The others are states of a gap."""
Outcome = Literal["worked", "failed"]

PREFIXES: dict[Kind, str] = {"fix": "P", "gap": "G"}
WINDOW = 20
"""How many of a lesson's latest reports make up its score."""
_DEMOTED_BELOW = 30
_REPORTS_TO_DEMOTE = 3


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """The current version of a fix, or of a gap, which is a report of a missing tool or step."""

    slot: int = -1
    """The lesson's bit position in the search index. `add` sets this and `id`."""
    id: str = ""
    type: Kind
    status: Status
    confidence: str
    scope: str
    source: str
    """The session that wrote this version."""
    version: int = 1
    worked: int = 0
    """How many sessions report that it helped. `failed` counts those that report the opposite."""
    failed: int = 0
    seen: int = 0
    """How many times a search has returned it."""
    score: int = 50
    """The percentage of recent reports that say that the lesson worked."""
    created_at: int
    updated_at: int
    outlet: str | None = None
    """Where a gap's author thinks that it should go, such as the backlog."""
    texts: dict[str, str]
    """What it says, by field, such as `when` for the symptom and `worked` for the fix."""
    evidence: list[dict[str, str]]
    """The events that the lesson cites.

    Each has a `handle` (`sessionId:seq`) and, unless it was imported, the event's `type` and
    `hash`.
    """
    project: str | None = None
    """The project in which the lesson was learned, if its scope is `project`."""
    files: list[File] = field(default_factory=list)

    def is_foreign_to(self, place: Place) -> bool:
        """Return whether the lesson belongs to a project other than the reader's."""
        return self.project not in (None, place.project)

    @property
    def text(self) -> str:
        return "\n".join(self.texts.values())

    def terms(self) -> set[str]:
        """Return every term under which the index holds this lesson."""
        words = tokens(self.text)
        properties = {f"#type={self.type}", f"#status={self.status}", f"#scope={fold(self.scope)}"}
        if self.project:
            properties |= {"#project", f"#project={self.project}"}
        size = index.terms_of_number("size", len(words))
        return (
            words
            | characters(self.text)
            | properties
            | size
            | index.terms_of_number("score", self.score)
        )


def hundredths(part: int, whole: int) -> int:
    """Return `part / whole` as a whole percentage, rounding halves up."""
    return (200 * part + whole) // (2 * whole)


def canonical(lesson_id: str) -> str | None:
    """Return an id in its usual form, such as `P-001` for `p-1`, or None if it is malformed."""
    match = re.fullmatch(r"([pg])-?([0-9]{1,9})", fold(lesson_id))
    return f"{match[1].upper()}-{int(match[2]):03}" if match else None


def find(tx: Transaction, lesson_id: str) -> Lesson | None:
    row = tx.execute(select(lessons).where(lessons.c.id == canonical(lesson_id))).mappings().first()
    return Lesson(**row) if row else None


def get(tx: Transaction, lesson_id: str) -> Lesson:
    lesson = find(tx, lesson_id)
    if lesson is None:
        # Only a well-formed id is repeated: anything else may be a pasted secret.
        raise Refusal(
            "not-found", _("There is no lesson {id}.", id=canonical(lesson_id) or _("by that id"))
        )
    return lesson


def at(tx: Transaction, slots: list[int]) -> list[Lesson]:
    """Return the lessons in these slots, in the order given."""
    rows = tx.execute(select(lessons).where(lessons.c.slot.in_(slots))).mappings()
    found = {row["slot"]: Lesson(**row) for row in rows}
    return [found[slot] for slot in slots]


def texts_at(tx: Transaction, slots: list[int]) -> list[str]:
    """Return the `text` of the lessons in these slots, without the cost of reading the rest."""
    query = select(lessons.c.slot, lessons.c.texts).where(lessons.c.slot.in_(slots))
    found = {row.slot: "\n".join(row.texts.values()) for row in tx.execute(query)}
    return [found[slot] for slot in slots]


def after(tx: Transaction, slot: int, most: int) -> list[Lesson]:
    query = select(lessons).where(lessons.c.slot > slot).order_by(lessons.c.slot).limit(most)
    return [Lesson(**row) for row in tx.execute(query).mappings()]


def last(tx: Transaction, counter: str) -> int:
    """Return the highest number given out by a counter: `slot`, `fix` or `gap`."""
    query = select(lesson_counters.c.value).where(lesson_counters.c.name == counter)
    return tx.execute(query).scalar() or 0


def add(tx: Transaction, new: Iterable[Lesson]) -> list[Lesson]:
    """Store new lessons, and return them with their slots and, if they had none, their ids."""
    counters = {name: last(tx, name) for name in ("slot", *PREFIXES)}
    added = []
    for lesson in new:
        # An imported lesson already has an id, such as `P-012`, and keeps its number.
        number = int(lesson.id[2:]) if lesson.id else counters[lesson.type] + 1
        counters[lesson.type] = max(counters[lesson.type], number)
        counters["slot"] += 1
        lesson_id = f"{PREFIXES[lesson.type]}-{number:03}"
        added.append(replace(lesson, slot=counters["slot"], id=lesson_id))
    if added:
        tx.execute(lessons.insert(), [vars(lesson) for lesson in added])
        index.flip(tx, {lesson.slot: lesson.terms() for lesson in added})
        for name, value in counters.items():
            tx.upsert(lesson_counters, {"name": name}, {"value": value})
        tx.notify("lessons")
    return added


def change(tx: Transaction, lesson: Lesson, **values: Any) -> Lesson:
    changed = replace(lesson, **values)
    tx.execute(lessons.update().where(lessons.c.slot == lesson.slot), values)
    # Toggling the terms that only one version has removes the old ones and adds the new.
    index.flip(tx, {lesson.slot: lesson.terms() ^ changed.terms()})
    tx.notify("lessons")
    return changed


def revise(tx: Transaction, old: Lesson, new: Lesson) -> Lesson:
    """Replace a lesson's content with a new version, and keep the old version."""
    kept = {"lesson": old.id, "version": old.version, "entry": _version_as_json(old)}
    tx.execute(lesson_versions.insert(), kept)
    names = ("confidence", "scope", "project", "source", "texts", "evidence", "files", "updated_at")
    return change(tx, old, version=old.version + 1, **{name: getattr(new, name) for name in names})


def delete(tx: Transaction, lesson: Lesson) -> None:
    tx.execute(lessons.delete().where(lessons.c.slot == lesson.slot))
    for table in (lesson_versions, lesson_reports, lesson_hints):
        tx.execute(table.delete().where(table.c.lesson == lesson.id))
    index.flip(tx, {lesson.slot: lesson.terms()})
    tx.notify("lessons")


def mark_seen(tx: Transaction, slots: list[int]) -> None:
    tx.execute(lessons.update().where(lessons.c.slot.in_(slots)).values(seen=lessons.c.seen + 1))


def was_hinted(tx: Transaction, lesson_id: str, session: str) -> bool:
    given = (lesson_hints.c.lesson == lesson_id, lesson_hints.c.session == session)
    return tx.execute(select(lesson_hints).where(*given)).first() is not None


def mark_hinted(tx: Transaction, lesson_id: str, session: str) -> bool:
    """Record that a session gets a hint. Return False if it has had it, or the lesson is gone."""
    if was_hinted(tx, lesson_id, session) or find(tx, lesson_id) is None:
        return False
    tx.execute(lesson_hints.insert(), {"lesson": lesson_id, "session": session})
    return True


def add_report(
    tx: Transaction, lesson_id: str, session: str, outcome: str, note: str | None, at_ms: int
) -> None:
    row = {"lesson": lesson_id, "session": session, "outcome": outcome, "note": note, "at": at_ms}
    tx.execute(lesson_reports.insert(), row)


def report(
    tx: Transaction, lesson: Lesson, session: str, outcome: Outcome, note: str | None
) -> Lesson:
    """Record whether a lesson worked for a session, and return it with its new score and status.

    A session's report replaces its earlier one, so that nobody can vote twice.
    """
    own = (lesson_reports.c.lesson == lesson.id, lesson_reports.c.session == session)
    totals = {"worked": lesson.worked, "failed": lesson.failed}
    for earlier in tx.execute(select(lesson_reports.c.outcome).where(*own)).scalars():
        totals[earlier] -= 1
    totals[outcome] += 1
    tx.execute(lesson_reports.delete().where(*own))
    add_report(tx, lesson.id, session, outcome, note, tx.now)
    recent = [each["outcome"] for each in recent_reports(tx, lesson)]
    score = hundredths(recent.count("worked"), len(recent))
    # A low score demotes a lesson only after several reports, but keeps a demoted one down.
    can_be_demoted = len(recent) >= _REPORTS_TO_DEMOTE or lesson.status == "idea"
    status = "idea" if score < _DEMOTED_BELOW and can_be_demoted else "active"
    return change(tx, lesson, score=score, status=status, **totals)


def recent_reports(tx: Transaction, lesson: Lesson) -> list[dict[str, Any]]:
    query = select(lesson_reports).where(lesson_reports.c.lesson == lesson.id)
    rows = tx.execute(query.order_by(lesson_reports.c.id.desc()).limit(WINDOW)).all()
    return [
        {"at": iso(row.at), "outcome": row.outcome} | ({"note": row.note} if row.note else {})
        for row in reversed(rows)
    ]


def _version_as_json(lesson: Lesson) -> dict[str, Any]:
    return {
        "version": lesson.version,
        "confidence": lesson.confidence,
        "scope": lesson.scope,
        **({"project": lesson.project} if lesson.project else {}),
        **({"files": [each["path"] for each in lesson.files]} if lesson.files else {}),
        "source": lesson.source,
        **lesson.texts,
        **({"outlet": lesson.outlet} if lesson.outlet else {}),
        "evidence": [each["handle"] for each in lesson.evidence],
        "proofs": lesson.evidence,
        "updatedAt": iso(lesson.updated_at),
    }


def fitness(lesson: Lesson) -> dict[str, Any]:
    """Return a lesson's score and counts, as receipts show them."""
    counts = {"seen": lesson.seen, "worked": lesson.worked, "failed": lesson.failed}
    return {"score": lesson.score / 100, **counts}


def entry(tx: Transaction, lesson: Lesson) -> dict[str, Any]:
    """Return the whole of a lesson's current version, as receipts show it."""
    return {
        "id": lesson.id,
        "type": lesson.type,
        "status": lesson.status,
        **_version_as_json(lesson),
        "createdAt": iso(lesson.created_at),
        "fitness": fitness(lesson) | {"recent": recent_reports(tx, lesson)},
    }


def earlier_versions(tx: Transaction, lesson: Lesson) -> list[dict[str, Any]]:
    query = select(lesson_versions.c.entry).where(lesson_versions.c.lesson == lesson.id)
    return list(tx.execute(query.order_by(lesson_versions.c.version)).scalars())
