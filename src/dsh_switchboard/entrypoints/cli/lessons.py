"""`switchboard lessons`: the commands that search, show, delete and export lessons and gaps.

A gap is a session's report of something that it lacked. A lesson is stale once a file that it rests
on has changed.
"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import printable
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Limit,
    Row,
    as_json_text,
    as_person,
    as_text,
    print_json,
    print_listing,
    read,
)

if TYPE_CHECKING:
    from dsh_switchboard.features.lessons.files import Place
    from dsh_switchboard.services.hub import Call
    from dsh_switchboard.store import Transaction

commands = typer.Typer()
lessons = typer.Typer(no_args_is_help=True, help="Read and tidy what sessions have learned.")
commands.add_typer(lessons, name="lessons")

LessonId = Annotated[
    str, typer.Argument(callback=as_text, metavar="ID", help="Such as P-001 or G-001.")
]
_EXPORT_PAGE = 500


class Kind(StrEnum):
    FIX = "fix"
    GAP = "gap"


class Ending(StrEnum):
    ADOPTED = "adopted"
    REJECTED = "rejected"


@lessons.command("list")
def list_lessons(
    query: Annotated[
        str | None, typer.Argument(callback=as_text, help="Words to search for.")
    ] = None,
    kind: Annotated[Kind | None, typer.Option("--type", case_sensitive=False)] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List or search lessons and gaps."""
    from dsh_switchboard.features.lessons import matching, search_tools

    found = read(lambda tx: matching.search(tx, limit, query, place=_here(tx), kind=kind))
    # A score is stored as a percentage, and shown as a fraction.
    rows = [
        search_tools.summary(lesson, found.stale[lesson.id]) | {"score": lesson.score / 100}
        for lesson, _rank in found.hits
    ]
    if not as_json:
        rows = [row | {"stale": ", ".join(found.stale[str(row["id"])])} for row in rows]
    columns_if_used = [name for name in ("project", "stale") if any(row.get(name) for row in rows)]
    columns = ("id", "status", "score", *columns_if_used, "when", "worked")
    print_listing(rows, columns, as_json, _("No lessons."))
    if found.total > len(rows):
        typer.echo(
            _(
                "Only {count} of {total} are shown. Raise --limit.",
                count=f"{len(rows):,}",
                total=f"{found.total:,}",
            ),
            err=True,
        )


def _here(tx: "Transaction") -> "Place":
    """Return the present directory's project and checkout, which show if a lesson is stale."""
    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.features.lessons import files

    try:
        return files.place_of(tx, load_settings(), str(Path.cwd()))
    except FileNotFoundError:  # The shell's directory has been removed.
        return files.Place()


def _with_earlier_versions(tx: "Transaction", lesson_id: str) -> Row:
    """Return all that is stored of a lesson, with its earlier versions."""
    from dsh_switchboard.features.lessons import records

    lesson = records.get(tx, lesson_id)
    return records.entry(tx, lesson) | {"earlierVersions": records.earlier_versions(tx, lesson)}


@lessons.command()
def show(lesson_id: LessonId, as_json: AsJson = False) -> None:
    """Show a lesson, with its earlier versions."""
    import yaml

    from dsh_switchboard.features.lessons import files, records, search_tools

    def look(tx: "Transaction") -> Row:
        changed = files.changed(tx, records.get(tx, lesson_id).files, _here(tx))
        return {**_with_earlier_versions(tx, lesson_id), **search_tools.staleness(changed)}

    entry = read(look)
    if as_json:
        print_json([entry])
    else:
        typer.echo(printable(yaml.safe_dump(entry, allow_unicode=True, sort_keys=False)), nl=False)


@lessons.command()
def delete(lesson_id: LessonId) -> None:
    """Delete a lesson or a gap, with all its versions."""
    from dsh_switchboard.admin.lessons import delete as remove

    typer.echo(as_person(lambda call: call.store.write(remove, lesson_id)))


@lessons.command()
def close(
    lesson_id: LessonId,
    ending: Annotated[Ending, typer.Option("--as", case_sensitive=False)] = Ending.ADOPTED,
) -> None:
    """Close a gap."""
    from dsh_switchboard.features.lessons import records

    def end(tx: "Transaction") -> str:
        gap = records.get(tx, lesson_id)
        if gap.type != "gap":
            raise Refusal("not-a-gap", _("{id} is a lesson. Only a gap can be closed.", id=gap.id))
        return records.change(tx, gap, status=ending.value, updated_at=tx.now).id

    closed = as_person(lambda call: call.store.write(end))
    # The catalogue's "rejected" is a task that is sent back, so each ending has a text of its own.
    said = _("{id} is adopted.") if ending == Ending.ADOPTED else _("{id} is rejected.")
    typer.echo(said.format(id=closed))


@lessons.command()
def export(as_json: AsJson = True) -> None:  # `--json` is accepted, and changes nothing.
    """Print every lesson and gap whole, as one JSON array."""
    from dsh_switchboard.features.lessons import records

    def page(tx: "Transaction", after: int) -> list[tuple[int, Row]]:
        """Return the next lessons, each with its slot, which is its position in the store."""
        return [
            (each.slot, _with_earlier_versions(tx, each.id))
            for each in records.after(tx, after, _EXPORT_PAGE)
        ]

    async def write(call: "Call") -> None:
        last_slot = 0
        separator = ""
        typer.echo("[", nl=False)
        while rows := await call.store.read(page, last_slot):
            typer.echo(separator + ",\n".join(as_json_text(row) for _slot, row in rows), nl=False)
            last_slot, _last_row = rows[-1]
            separator = ",\n"
        typer.echo("]")

    as_person(write)
