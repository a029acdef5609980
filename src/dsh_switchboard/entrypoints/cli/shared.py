"""What the subcommands share: opening the store, reading arguments, and printing results."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, one_line, printable, well_formed
from dsh_switchboard.entrypoints.cli.authority import speaking_to_the_caller

if TYPE_CHECKING:
    from rich.table import Table

    from dsh_switchboard.core.settings import Settings
    from dsh_switchboard.services.hub import Call
    from dsh_switchboard.store import Store, Transaction

T = TypeVar("T")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="How many to show.")]
Row = Mapping[str, Any]

# Only these columns' values are translated. The others may hold what a person or an agent wrote.
_COLUMNS_OF_OUR_WORDS = ("status", "state", "per")

# This is how often the event loop looks for finished threads, where they cannot wake it.
_WAKE_SECONDS = 0.002


def _can_wake_the_loop() -> bool:
    """Return whether a worker thread can wake the event loop.

    It does so through a socket, which Codex's sandbox forbids.
    """
    import socket

    try:
        one, other = socket.socketpair()
        with one, other:
            one.send(b"0")  # A sandbox may allow the pair, and forbid only the sending.
    except PermissionError:
        return False
    return True


def _run(work: Callable[[], Awaitable[T]]) -> T:
    """Run an asynchronous function to its end, with a timer if threads cannot wake the loop."""
    import anyio

    async def keep_waking() -> None:
        while True:  # noqa: ASYNC110 - the timer itself is what wakes the loop
            await anyio.sleep(_WAKE_SECONDS)

    async def with_a_timer() -> T:
        from dsh_switchboard.services.hub.supervision import ungrouped

        with ungrouped():  # The caller gets the work's own exception, and not an exception group.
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
            # If the store fails after a part of the work, this reports the outcome as unknown.
            with effects.tracked():
                return await work(Call(hub, cwd=str(Path.cwd())))

    return _run(run)


def read(look: Callable[["Transaction"], T]) -> T:
    """Run `look` in a reading transaction, and return its result."""
    return with_store(lambda _settings, store: store.read(look))


def with_store(work: Callable[["Settings", "Store"], Awaitable[T]]) -> T:
    """Open only the store and run `work`. That loads in half the time of `as_person`."""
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
    """Return an argument as valid text. Every argument that is text has this as its callback.

    Bytes that the locale could not decode are read as UTF-8.
    """
    if not argument:
        return argument
    if sys.platform == "win32":  # On Windows, arguments are Unicode from the start.
        return well_formed(argument)
    return decoded(argument.encode(errors="surrogateescape"))


def as_texts(arguments: list[str] | None) -> list[str]:
    """Return the values of a repeatable option as valid text, as `as_text` does for one."""
    return [as_text(each) or "" for each in arguments or []]


def decoded(raw: bytes) -> str:
    # Windows programs write to a pipe in the system's code page, such as GBK.
    encodings = ("utf-8-sig", "oem") if sys.platform == "win32" else ("utf-8-sig",)
    for encoding in encodings:
        with suppress(UnicodeDecodeError):
            return raw.decode(encoding)
    with speaking_to_the_caller():
        raise Refusal("invalid-argument", _("The text is not UTF-8."))


def table_of(rows: Sequence[Row], columns: Sequence[str], title: str | None = None) -> "Table":
    """Return a table in which no value can act as markup or as a terminal's escape code."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, title=title, title_justify="left", title_style="bold", pad_edge=False)
    for column in columns:
        table.add_column(_(column), header_style="dim", overflow="fold", no_wrap=column == "id")
    for row in rows:
        table.add_row(*(Text(one_line(_cell(row, column), 2000)) for column in columns))
    return table


def _cell(row: Row, column: str) -> str:
    text = "" if row.get(column) is None else str(row[column])
    return _(text) if text and column in _COLUMNS_OF_OUR_WORDS else text


def as_json_text(value: object) -> str:
    # JSON does not escape the control characters U+007F to U+009F, and a terminal would obey them.
    controls = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}
    return compact_json(value).translate(controls)


def say(text: str) -> None:
    """Print text, without the characters that a terminal would obey."""
    typer.echo(printable(text))


def print_json(rows: Sequence[Row]) -> None:
    typer.echo(as_json_text(list(rows)))


def print_listing(
    rows: Sequence[Row], columns: Sequence[str], as_json: bool, empty: str, limit: int | None = None
) -> None:
    """Print the rows whole as JSON, or the chosen columns as a table.

    `empty` is printed in place of a table with no rows. With a `limit`, pass one row more than that
    if there is one, so that the cut can be reported.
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
        typer.echo(
            _("Only {limit} are shown, and there are more. Raise --limit.", limit=f"{limit:,}"),
            err=True,
        )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int], Callable[[int], None]]]:
    """Show a progress bar on standard error, if that is a terminal.

    The block gets a function `begin(total)`, which returns a function `advance(steps)`.
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield lambda total: partial(bar.advance, bar.add_task(label, total=total))


def show(*renderables: object) -> None:
    """Print Rich's tables and texts."""
    from rich.console import Console

    # In a pipe there is no width to fit, and a folded id would be of no use to grep.
    console = Console(width=None if sys.stdout.isatty() else 10_000, markup=False, highlight=False)
    for renderable in renderables:
        console.print(renderable)
