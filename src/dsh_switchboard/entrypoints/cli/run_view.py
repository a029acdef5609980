"""A run in the terminal: a table that stays up to date or, in a pipe, a line for each event."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.runs import result, result_text
from dsh_switchboard.admin.runs.progress import Event, Progress, Row
from dsh_switchboard.core.clock import SECOND_MS, local
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, printable

_FINISHED_KEPT = 40
# These lines of the terminal are left for the table's heading, the total and the cursor.
_LINES_AROUND = 5
_WIDTH_OF_FIGURES = 42
_PIPE_WIDTH = 10_000
_TITLE_CHARACTERS = 70
_STYLES = {
    "done": "green",
    "no change": "green",
    "failed": "red",
    "waiting": "dim",
    "cancelled": "dim",
    "asks you": "yellow",
    "paused": "yellow",
    "outage": "yellow",
    "usage limit": "yellow",
    "at the cap": "yellow",
}


def _time(span_ms: int) -> str:
    minutes, seconds = divmod(max(span_ms, 0) // SECOND_MS, 60)
    return f"{minutes}:{seconds:02}"


def _table(rows: Sequence[Row], title_width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("", justify="right", no_wrap=True)
    table.add_column(_("task"), no_wrap=True, overflow="ellipsis", max_width=title_width)
    table.add_column(_("stage"), no_wrap=True)
    for heading in (_("attempt"), _("time"), _("cost")):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        figures = [str(row.attempts), _time(row.time_ms), cost.in_words(row.spent)]
        table.add_row(
            Text(one_line(row.id, 20)),
            Text(one_line(row.title, 160)),
            Text(_(row.stage), _STYLES.get(row.stage, "cyan")),
            *(map(Text, figures) if row.attempts else ()),
        )
    return table


def _total(now: Progress) -> str:
    said = _("{done} of {all} done", done=now.done, all=now.total)
    if now.cap:
        said += ", " + _(
            "{spent} of {budget}", spent=now.cap.amount(now.cap.spent), budget=now.cap.size
        )
    return said


class View:
    """Shows a run, as a `launching.Watcher`. If its output has gone, the run goes on unseen."""

    def __init__(self, *, to_stderr: bool) -> None:
        self._stream = sys.stderr if to_stderr else sys.stdout
        self._is_terminal = self._stream.isatty()
        self._console = Console(
            file=self._stream,
            force_terminal=self._is_terminal,
            width=None if self._is_terminal else _PIPE_WIDTH,
            markup=False,
            emoji=False,
            highlight=False,
        )
        self._live: Live | None = None
        self._finished: deque[Row] = deque(maxlen=_FINISHED_KEPT)
        self._notes: list[str] = []

    @property
    def _title_width(self) -> int:
        return max(min(self._console.width - _WIDTH_OF_FIGURES, _TITLE_CHARACTERS), 4)

    def say(self, text: str, style: str = "") -> None:
        with suppress(OSError):
            if self._is_terminal:
                self._console.print(Text(printable(text), style), soft_wrap=True)
            else:
                print(printable(text), file=self._stream, flush=True)

    @contextmanager
    def live(self) -> Iterator[None]:
        if not self._is_terminal or self._console.is_dumb_terminal:
            yield
            return
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._live.start()
        try:
            self._draw(Text(_("Starting dsh…"), "dim"))
            yield
        finally:
            with suppress(OSError):
                self._live.stop()
            self._live = None

    def _draw(self, picture: RenderableType) -> None:
        assert self._live
        with suppress(OSError):
            self._live.update(picture, refresh=True)

    def show_board(self, url: str, file: Path) -> None:
        """Show the board's address. `url` signs in as the person, and is also in a private `file`.

        Only a terminal gets it, since other output may end in a log that an agent can read.
        """
        if self._is_terminal:
            self.say(_("Board: {url}", url=url))
        else:
            self.say(
                _(
                    "Board: {url} (the link that signs in is in {file})",
                    url=url.partition("?")[0],
                    file=file,
                )
            )

    def show(self, now: Progress) -> None:
        for event in now.events:
            self._show_event(event, now)
        for note in now.notes:
            if note not in self._notes:
                self.say(note, "yellow")
        self._notes = now.notes
        if self._live and now.is_started:
            self._draw(
                Group(
                    _table(self._rows_that_fit(now), self._title_width), Text(_total(now), "bold")
                )
            )

    def _show_event(self, event: Event, now: Progress) -> None:
        row = event.row
        for earlier in [each for each in self._finished if each.number == row.number]:
            self._finished.remove(earlier)
        if row.stage in ("done", "no change", "failed", "cancelled"):
            self._finished.append(row)
        line = f"{local(event.at):%H:%M:%S} {row.id} {one_line(row.title, 60)}: {event.text}"
        if not self._live:
            if event.ends_task and row.attempts:
                attempt = _("attempt {number}", number=row.attempts)
                about = f"{attempt}, {_time(row.time_ms)}, {cost.in_words(row.spent)}"
                line += f" ({about}; {_total(now)})"
            self.say(line)
        elif event.is_setback:
            self.say(line, "dim")

    def _rows_that_fit(self, now: Progress) -> list[Row]:
        """Choose the rows for the screen: all that are under way, then the latest and the next."""
        under_way = [row for row in now.rows if row.stage != "waiting"]
        waiting = [row for row in now.rows if row.stage == "waiting"]
        room = max(self._console.height - _LINES_AROUND - len(under_way), 0)
        waiting = waiting[: max(room // 2, room - len(self._finished))]
        finished = list(self._finished)[::-1][: room - len(waiting)]
        return sorted([*finished, *under_way, *waiting], key=lambda row: row.number)

    def report(self, found: result.Result, *, was_fresh: bool) -> None:
        self.say(f"\n{result_text.headline(found)}\n", "bold")
        if changed := result_text.changed_tests(found):
            self.say(f"{changed}\n")
        rows = [each.row for each in found.tasks]
        with self._console.capture() as captured:
            self._console.print(_table(rows, self._title_width))
        with suppress(OSError):
            print(*map(str.rstrip, captured.get().splitlines()), sep="\n", file=self._stream)
        self.say("\n" + _("Its page: {command}", command=f"switchboard board {found.team.id}"))
        for paragraph in result_text.paragraphs(found, was_fresh=was_fresh):
            self.say(f"\n{paragraph}")
