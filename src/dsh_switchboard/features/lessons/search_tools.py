"""The tools that search for lessons, read one, and report whether it helped."""

from typing import Annotated, Any

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt, page_of
from dsh_switchboard.core.text import shorten
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.lessons import files, matching, records
from dsh_switchboard.features.lessons.records import Kind, Lesson, Outcome, Status
from dsh_switchboard.services import secrets
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

_SUMMARY_LENGTH = 140
_NOTE_LENGTH = 500


def staleness(changed: list[str]) -> dict[str, Any]:
    """Return the receipt's keys that mark a lesson as stale, if any of its files changed."""
    return {"stale": True, "staleFiles": changed} if changed else {}


def summary(lesson: Lesson, changed: list[str]) -> dict[str, Any]:
    """Return the short form of a lesson that a search result shows."""
    texts = {name: shorten(text, _SUMMARY_LENGTH) for name, text in lesson.texts.items()}
    if lesson.type == "fix":
        shown_texts = {"when": texts["when"], "worked": texts["worked"]}
    else:
        # A gap also gets `when` and `worked`, so that every result has those two keys.
        shown_texts = {
            "what": texts["what"],
            "when": texts["what"],
            "worked": "",
            "outlet": str(lesson.outlet),
        }
    return {
        "id": lesson.id,
        "type": lesson.type,
        "status": lesson.status,
        "confidence": lesson.confidence,
        "scope": lesson.scope,
        **({"project": lesson.project} if lesson.project else {}),
        **staleness(changed),
        "version": lesson.version,
        **shown_texts,
        "evidenceCount": len(lesson.evidence),
        "fitness": records.fitness(lesson),
        "createdAt": iso(lesson.created_at),
        "updatedAt": iso(lesson.updated_at),
        "source": lesson.source,
    }


class Search(Arguments):
    query: Name | None = None
    type: Kind | None = None
    scope: Name | None = Field(None, description="project or global")
    status: Status | None = None
    limit: Annotated[int, clamped(20, 100)] = 20


class Results(Receipt):
    count: int
    total: int
    results: list[dict[str, Any]]


@tool(EVERYONE, concurrent=True)
async def plasmid_search(call: Call, args: Search) -> Results:
    """ "Has anyone solved this error?" Searches lessons, not sessions. Doubt a stale one."""

    def search(tx: Transaction) -> matching.Found:
        place = files.place_of(tx, call.settings, call.cwd)
        return matching.search(
            tx,
            args.limit,
            args.query,
            place=place,
            kind=args.type,
            scope=args.scope,
            status=args.status,
        )

    found = await call.store.read(search)
    rows = []
    for lesson, relevance in found.hits:
        row = summary(lesson, found.stale[lesson.id])
        if args.query:
            row["relevance"] = relevance / 100
        rows.append(row)
    results = page_of(rows)
    if results:
        shown = [lesson.slot for lesson, _ in found.hits[: len(results)]]
        await call.store.write(records.mark_seen, shown)
    return Results(count=len(results), total=found.total, results=results)


class Which(Arguments):
    id: Name


class Entry(Receipt):
    entry: dict[str, Any]


@tool(EVERYONE, concurrent=True)
async def plasmid_get(call: Call, args: Which) -> Entry:
    """ "Show that lesson whole." """

    def read(tx: Transaction) -> Entry:
        lesson = records.get(tx, args.id)
        place = files.place_of(tx, call.settings, call.cwd)
        changed = files.changed(tx, lesson.files, place)
        return Entry(entry=records.entry(tx, lesson) | staleness(changed))

    return await call.store.read(read)


class Report(Which):
    outcome: Outcome
    note: Name | None = None


class Reported(Receipt):
    id: str
    outcome: Outcome
    score: float
    recent_window: int
    status: Status


@tool(EVERYONE)
async def plasmid_report(call: Call, args: Report) -> Reported:
    """ "That lesson helped, or not." worked makes it fresh."""
    await secrets.refuse_any([args.note])

    def confirm(tx: Transaction) -> tuple[int, list[files.File]]:
        lesson = records.get(tx, args.id)
        place = files.place_of(tx, call.settings, call.cwd)
        return lesson.version, files.confirmed(tx, lesson.files, place)

    # A lesson that worked holds for its files as they are now. They are hashed in a read, so as
    # not to hold the write lock meanwhile.
    version = 0
    confirmed: list[files.File] = []
    if args.outcome == "worked":
        version, confirmed = await call.store.read(confirm)

    def report(tx: Transaction) -> Reported:
        lesson = records.get(tx, args.id)
        if lesson.type != "fix":
            raise Refusal("not-a-fix", f"{lesson.id} is a gap. Only the person closes those.")
        note = shorten(args.note, _NOTE_LENGTH) if args.note else None
        lesson = records.report(tx, lesson, call.session_id, args.outcome, note)
        if confirmed and lesson.version == version:
            lesson = records.change(tx, lesson, files=confirmed)
        return Reported(
            id=lesson.id,
            outcome=args.outcome,
            score=lesson.score / 100,
            recent_window=len(records.recent_reports(tx, lesson)),
            status=lesson.status,
        )

    return await call.store.write(report)
