"""What commands share: acting as the person, and printing a listing."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import compact_json, one_line, printable, well_formed

if TYPE_CHECKING:
    from rich.table import Table

    from dsh_switchboard.core.settings import Settings
    from dsh_switchboard.services.hub import Call
    from dsh_switchboard.store import Store, Transaction

T = TypeVar("T")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="How many to show.")]
Row = Mapping[str, Any]

_WAKE_SECONDS = 0.002


def _can_wake_the_loop() -> bool:
    """A worker thread wakes the event loop through a socket, and Codex's sandbox forbids that."""
    import socket

    try:
        one, other = socket.socketpair()
        with one, other:
            one.send(b"0")
    except PermissionError:
        return False
    return True


def _run(work: Callable[[], Awaitable[T]]) -> T:
    import anyio

    from dsh_switchboard.services.hub.supervision import ungrouped

    async def keep_waking() -> None:
        while True:  # noqa: ASYNC110 - the timer itself is what wakes the loop
            await anyio.sleep(_WAKE_SECONDS)

    async def with_a_timer() -> T:
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(keep_waking)
                result = await work()
                tasks.cancel_scope.cancel()
        return result

    return anyio.run(work if _can_wake_the_loop() else with_a_timer)


def as_person(work: Callable[["Call"], Awaitable[T]]) -> T:
    """Open the store and run `work` with the person's authority."""
    from dsh_switchboard import app
    from dsh_switchboard.core import effects
    from dsh_switchboard.core.logs import start_logging
    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.services.hub import Call

    async def run() -> T:
        settings = load_settings()
        start_logging(settings.home)
        async with app.open_hub(settings) as hub:
            with effects.tracked():
                return await work(Call(hub, cwd=str(Path.cwd())))

    return _run(run)


def read(look: Callable[["Transaction"], T]) -> T:
    return with_store(lambda _, store: store.read(look))


def with_store(work: Callable[["Settings", "Store"], Awaitable[T]]) -> T:
    """With only the store, which takes half the time to load."""
    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.services.sessions import store_users
    from dsh_switchboard.store import open_store

    async def run() -> T:
        settings = load_settings()
        store_users.require_same_file(settings)
        with closing(await open_store(settings)) as store:
            return await work(settings, store)

    return _run(run)


def as_text(argument: str | None) -> str | None:
    """The callback of every argument that is text. What the locale could not read is UTF-8."""
    if sys.platform == "win32":  # There arguments are Unicode from the start.
        return argument and well_formed(argument)
    return argument and decoded(argument.encode(errors="surrogateescape"))


def decoded(raw: bytes) -> str:
    # Windows programs write to a pipe in the system's code page, such as GBK.
    for encoding in ("utf-8-sig", *(["oem"] if sys.platform == "win32" else [])):
        with suppress(UnicodeDecodeError):
            return raw.decode(encoding)
    raise Refusal("invalid-argument", "The text is not UTF-8.")


def table_of(rows: Sequence[Row], columns: Sequence[str], title: str | None = None) -> "Table":
    """A table in which no value can act as markup or as an escape code."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, title=title, title_justify="left", title_style="bold", pad_edge=False)
    for column in columns:
        table.add_column(column, header_style="dim", overflow="fold", no_wrap=column == "id")
    for row in rows:
        cells = ("" if row.get(column) is None else str(row[column]) for column in columns)
        table.add_row(*(Text(one_line(cell, 2000)) for cell in cells))
    return table


def as_json_text(value: object) -> str:
    # JSON leaves the upper control characters raw, and a terminal would obey them.
    controls = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}
    return compact_json(value).translate(controls)


def say(text: str) -> None:
    typer.echo(printable(text))


def print_json(rows: Sequence[Row]) -> None:
    typer.echo(as_json_text(list(rows)))


def print_listing(
    rows: Sequence[Row], columns: Sequence[str], as_json: bool, empty: str, limit: int | None = None
) -> None:
    """Print all of each row as JSON, or the chosen columns as a table.

    With a `limit`, pass one row more than that if there is one, so that the cut can be reported.
    """
    shown = rows[:limit]
    if as_json:
        print_json(shown)
    elif shown:
        show(table_of(shown, columns))
    else:
        typer.echo(empty)
    if len(rows) > len(shown):
        # On standard error, so that --json still prints one array and nothing else.
        typer.echo(f"Only {limit:,} are shown, and there are more. Raise --limit.", err=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int], Callable[[int], None]]]:
    """Gives `begin(total)`, which returns `advance(steps)`. Only a terminal shows the bar."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield lambda total: partial(bar.advance, bar.add_task(label, total=total))


def show(*renderables: object) -> None:
    from rich.console import Console

    # In a pipe there is no width to fit, and a folded id would be of no use to grep.
    console = Console(width=None if sys.stdout.isatty() else 10_000, markup=False, highlight=False)
    for renderable in renderables:
        console.print(renderable)
