"""Runs an import: stores each item that is new, carries the settings over, and reports."""

import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from dsh_switchboard.admin.importer import config_file, forge, forge_settings
from dsh_switchboard.admin.importer.bridge import Bridge
from dsh_switchboard.admin.importer.originals import originals_in
from dsh_switchboard.admin.importer.reading import Item, Reader
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import digest
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import queue
from dsh_switchboard.store import Store, Transaction, transfer
from dsh_switchboard.store.engine import FILE_NAME, dialect_for
from dsh_switchboard.store.tables.imports import imports

# A transaction takes few enough items that a running dsh does not wait long for the lock.
_ITEMS_PER_WRITE = 25


@dataclass
class Report(Reader):
    """What an import did, besides the problems and notes of its `Reader`."""

    imported: Counter[str] = field(default_factory=Counter)
    """How many items of each kind were imported."""
    known: int = 0
    """How many items were skipped, because an earlier run imported them."""
    held: int = 0
    """How many imported messages and teams wait for `release`."""


async def run(
    hub: Hub, dsh_home: Path, begin: Callable[[int], transfer.Progress], *, dry_run: bool
) -> Report:
    """Import from a dsh home and from the bridge's folder. With `dry_run`, change nothing.

    `begin` is given the number of items, and returns the function to which progress is reported.
    """
    report = Report()
    bridge = Bridge.find(report, dsh_home)
    items = [*forge.items(report, dsh_home, hub.process.machine), *bridge.items(report)]
    advance = begin(len(items))
    with ExitStack() as scratch:
        store = hub.store
        if dry_run:  # A dry run is a real import, into a temporary copy of the store.
            home = Path(scratch.enter_context(tempfile.TemporaryDirectory(dir=hub.settings.home)))
            with store.explained():
                transfer.back_up(store.dialect, home / FILE_NAME)
            staging = dialect_for(hub.settings.model_copy(update={"home": home, "db": None}))
            store = scratch.enter_context(closing(Store(staging, hub.process.machine)))
        for start in range(0, len(items), _ITEMS_PER_WRITE):
            batch = items[start : start + _ITEMS_PER_WRITE]
            await store.write(_apply, batch, report)
            advance(len(batch))
        report.held = await store.read(_count_held)
    sections = {"domains": bridge.settings(), "models": forge_settings.settings(report, dsh_home)}
    for name, wanted in sections.items():
        config_file.add_section(
            report, hub.settings.home / "config.toml", name, wanted, dry_run=dry_run
        )
    _warn(report, dsh_home, bridge.home)
    return report


def _warn(report: Report, dsh_home: Path, bridge_home: Path) -> None:
    """Note the files that are too new to import, and where the old plugins are still loaded."""
    from_later_versions = (
        *bridge_home.glob("projects.json"),
        *dsh_home.glob("projects.json"),
        *dsh_home.glob("storages/forge_*"),
    )
    report.notes += [
        _("{path} is from a later version, and is not imported.", path=path)
        for path in from_later_versions
    ]
    for path, name in originals_in(dsh_home):
        report.notes.append(
            _("{path} still loads {name}. Remove it: the tool names collide.", path=path, name=name)
        )


def _apply(tx: Transaction, items: list[Item], report: Report) -> None:
    """Store each item that no run has imported yet, and remember that it is imported."""
    for item in items:
        key = digest(item.kind, item.key)
        if tx.execute(select(imports).where(imports.c.key == key)).first():
            report.known += 1
            continue
        try:
            remark = item.apply(tx)
        except Refusal as refusal:
            report.problems.append(f"{item.where}: {refusal.message}")
            continue
        tx.execute(imports.insert(), {"key": key})
        report.imported[item.kind] += 1
        if remark:
            report.notes.append(f"{item.where}: {remark}.")


def _count_held(tx: Transaction) -> int:
    held_teams = [team for team in teams.active(tx) if team.imported]  # `release` clears the flag.
    return queue.count(tx, ["pending"], delay="import") + len(held_teams)


def release(tx: Transaction) -> tuple[int, int]:
    """Let imported pending mail be delivered, and imported teams run. Return the two counts."""
    waiting = [team for team in teams.active(tx) if team.imported]
    for team in waiting:
        teams.release_import(tx, team)
    return queue.lift(tx, "import"), len(waiting)
