"""The commands about spending: `cost`, `cap` and `report`."""

import re
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dsh_switchboard.core.clock import DAY_MS, HOUR_MS, MINUTE_MS
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import NANOS_PER_DOLLAR, dollars
from dsh_switchboard.core.text import compact_json, fold, one_line
from dsh_switchboard.entrypoints.cli import completion
from dsh_switchboard.entrypoints.cli.authority import speaking_to_the_caller
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Row,
    T,
    as_person,
    as_text,
    print_json,
    print_listing,
    say,
    show,
    table_of,
    with_store,
)

if TYPE_CHECKING:
    from dsh_switchboard.admin.report import Report
    from dsh_switchboard.core.settings import Settings
    from dsh_switchboard.services.hub import Call
    from dsh_switchboard.services.money.totals import Amount
    from dsh_switchboard.store import Store, Transaction

commands = typer.Typer()
cap = typer.Typer(no_args_is_help=True, help="Limit what sessions spend, in dollars or tokens.")
commands.add_typer(cap, name="cap")

_UNITS = {"m": MINUTE_MS, "min": MINUTE_MS, "h": HOUR_MS, "d": DAY_MS, "w": 7 * DAY_MS}
_LONGEST_MS = 10_000 * DAY_MS
_ROWS_SHOWN = 40

By = StrEnum("By", ["session", "team", "task", "model", "project", "day"])
Per = StrEnum("Per", ["day", "week", "month"])


def _span(text: str) -> int:
    """Parse a length of time such as `12h`, and return it in milliseconds."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(min|m|h|d|w)", fold(text))
    if not found:
        with speaking_to_the_caller():
            raise typer.BadParameter(_("It is a number and a unit, such as 30m, 12h, 7d or 2w."))
    return int(min(float(found[1]) * _UNITS[found[2]], _LONGEST_MS))


Since = typer.Option(parser=_span, metavar="SPAN", help="How far back, such as 12h or 7d.")
Target = Annotated[
    str,
    typer.Argument(
        callback=as_text,
        autocompletion=completion.targets,
        help="`all`, a project, a domain, a session or a team.",
    ),
]
Scope = Annotated[str | None, typer.Option(help="Which kind, if the name could be several.")]


async def _record_unsaved_charges(settings: "Settings", store: "Store") -> None:
    """Record the last charges of any dsh that was killed before it could save them.

    A running sidecar would do this, but the dsh that was killed may have been the only one.
    """
    from dsh_switchboard.services.money import orphaned_journals

    try:
        await orphaned_journals.adopt(settings, store)
    except SwitchboardError as error:  # A store that takes no writes can still be read.
        problem = one_line(error.message, 500)
        typer.echo(
            _("The last charges of a dsh that was killed are left out. {problem}", problem=problem),
            err=True,
        )


def _read_with_all_charges(look: Callable[["Transaction"], T]) -> T:
    """Run `look` in a reading transaction, once the charges of a killed dsh are recorded."""

    async def work(settings: "Settings", store: "Store") -> T:
        await _record_unsaved_charges(settings, store)
        return await store.read(look)

    return with_store(work)


def _cost_row(row_id: str, name: str | None, amount: "Amount") -> Row:
    """Return one row of the table of costs."""
    from dsh_switchboard.admin.cost import in_words

    kinds = ("input", "output", "cache_read", "cache_write")
    counts = {kind.replace("_", " "): f"{amount[kind]:,}" for kind in kinds}
    shown_name = one_line(name, 40) if name else None
    return {"id": row_id, "name": shown_name, **counts, "cost": in_words(amount)}


@commands.command("cost")
def show_cost(
    by: Annotated[By, typer.Option(case_sensitive=False, help="How to group it.")] = By.session,
    since: Annotated[int | None, Since] = None,
    as_json: AsJson = False,
) -> None:
    """Show what model requests have cost."""
    from dsh_switchboard.admin import cost
    from dsh_switchboard.services.money.totals import added

    def look(tx: "Transaction") -> tuple[dict[str, "Amount"], dict[str, str], list[str]]:
        start = None if since is None else tx.now - since
        grouping = cost.grouping_named(by)
        amounts = cost.grouped(tx, grouping, start)
        lacks_price = not as_json and any(each["unpriced"] for each in amounts.values())
        unpriced = cost.unpriced_routes(tx, start) if lacks_price else []
        return amounts, cost.names(tx, grouping), unpriced

    amounts, names, unpriced = _read_with_all_charges(look)
    # Each item is an id, a name and an amount. A task's id is `team/task`, and it is shown with its
    # team's name.
    found = [(id_, names.get(id_.partition("/")[0]), amount) for id_, amount in amounts.items()]
    if as_json:
        print_json([{"id": id_, "name": name, **cost.row_of(each)} for id_, name, each in found])
        return
    if not found:
        say(
            _("Nothing has been spent yet.")
            if since is None
            else _("Nothing has been spent in that time.")
        )
        return
    if by == By.day:
        found.reverse()  # The latest day comes first.
    rows = [_cost_row(*each) for each in found[:_ROWS_SHOWN]]
    if rest := found[_ROWS_SHOWN:]:
        of_the_rest = added(amount for _id, _name, amount in rest)
        rows.append(_cost_row(_("{count} more", count=f"{len(rest):,}"), None, of_the_rest))
    total = added(amounts.values())
    rows.append(_cost_row(_("total"), None, total))
    columns = list(rows[0])
    if not names:
        columns.remove("name")
    show(table_of(rows, columns))
    if total["estimated"]:
        say("\n" + _("~ is partly estimated, since the provider reported no usage."))
    if unpriced:
        say(
            "\n"
            + _(
                "These had no price: {models}. For later requests, add to config.toml:",
                models=", ".join(unpriced),
            )
        )
        unit = _("Dollars for a million tokens")
        say(f"\n[prices.{compact_json(unpriced[0])}]\ninput = 0.5  # {unit}")
        say("output = 2")


@cap.command("set")
def set_cap(
    target: Target,
    usd: Annotated[str | None, typer.Option(metavar="N", help="In dollars.")] = None,
    tokens: Annotated[str | None, typer.Option(metavar="N", help="In tokens of all kinds.")] = None,
    per: Annotated[
        Per | None, typer.Option(case_sensitive=False, help="Start afresh each one.")
    ] = None,
    scope: Scope = None,
) -> None:
    """Set or raise a cap. At the cap, each session under it is held."""
    from dsh_switchboard.admin import caps

    if (usd is None) == (tokens is None):
        raise typer.BadParameter(_("Give either --usd or --tokens."))
    unit: Any = "tokens" if usd is None else "usd"
    period: Any = per.value if per else None
    try:
        limit = caps.limit_of(unit, usd or tokens or "")
    except Refusal as refusal:
        raise typer.BadParameter(refusal.message) from None

    async def put(call: "Call") -> str:
        await _record_unsaved_charges(call.settings, call.store)
        return await caps.put(call, target, scope, unit, limit, period)

    say(as_person(put))


@cap.command("list")
def list_caps(as_json: AsJson = False) -> None:
    """List the caps, and how much of each is left."""
    from dsh_switchboard.admin import caps

    def in_words(row: Row) -> Row:
        def amount(value: float) -> str:
            is_money = row["unit"] == "usd"
            return (
                dollars(round(value * NANOS_PER_DOLLAR))
                if is_money
                else _("{count} tokens", count=f"{value:,}")
            )

        return {**row, **{key: amount(row[key]) for key in ("limit", "spent", "left")}}

    rows = _read_with_all_charges(caps.listed)
    columns = ("on", "limit", "per", "spent", "left", "since", "id")
    print_listing(rows if as_json else list(map(in_words, rows)), columns, as_json, _("No caps."))


@cap.command("remove")
def remove_cap(target: Target, scope: Scope = None) -> None:
    """Remove a cap, and let its sessions go on."""
    from dsh_switchboard.admin import caps

    say(as_person(lambda call: caps.remove(call, target, scope)))


@commands.command("report")
def show_report(
    run: Annotated[
        str | None,
        typer.Argument(
            callback=as_text,
            autocompletion=completion.teams,
            help="For --html. Default: the latest run.",
        ),
    ] = None,
    since: Annotated[int | None, Since] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Write one run as a page to share."),
    ] = None,
) -> None:
    """Show what waits for you, what finished, what is stuck and what it cost, in the last 12 h."""
    if html:
        if since is not None:
            raise typer.BadParameter(_("--html writes a whole run, so leave out --since."))
        say(with_store(partial(_write_page, run=run, path=html)))
        return
    if run is not None:
        raise typer.BadParameter(
            _("A run goes with --html FILE. `switchboard board RUN` opens one.")
        )
    from dsh_switchboard.admin import report
    from dsh_switchboard.core.logs import start_logging

    async def look(settings: "Settings", store: "Store") -> report.Report:
        start_logging(settings.home)
        await _record_unsaved_charges(settings, store)
        return await store.read(report.read, 12 * HOUR_MS if since is None else since)

    page = with_store(look)
    if sys.stdout.isatty():
        _show_in_colour(page)
    else:
        say(report.as_markdown(page))


async def _write_page(settings: "Settings", store: "Store", run: str | None, path: Path) -> str:
    from dsh_switchboard.entrypoints.board import export

    await _record_unsaved_charges(settings, store)
    return await export.write(store, run, path)


def _show_in_colour(page: "Report") -> None:
    from rich.text import Text

    show(Text(page.title, "dim"))
    for heading, lines in page.sections.items():
        show(Text(f"\n{heading}", "bold"))
        for line in lines:
            command = Text(f"\n    {one_line(line.command, 1000)}" if line.command else "", "cyan")
            indent = "    " if line.is_detail else "  "
            show(Text(f"{indent}{one_line(line.text, 1000)}") + command)
