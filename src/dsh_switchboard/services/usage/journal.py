"""The file in which each dsh notes its charges until the store has them, in case it is killed."""

from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from pydantic import ValidationError

from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.holds import Charge
from dsh_switchboard.services.presence import processes
from dsh_switchboard.services.usage import meter, prices
from dsh_switchboard.services.usage.meter import Priced
from dsh_switchboard.store import Store, Transaction

DIRECTORY = "charges"


async def priced(settings: Settings, charges: list[Charge]) -> list[Priced]:
    def look_up() -> list[Priced]:
        return [
            Priced(each, prices.nanos_for(settings, each.route, each.tokens)) for each in charges
        ]

    return await to_thread.run_sync(look_up) if charges else []


def _read(path: Path) -> list[Charge]:
    charges = []
    for line in path.read_bytes().splitlines():
        with suppress(ValidationError):  # A kill can leave half a line.
            charges.append(Charge.model_validate_json(line))
    return charges


def _save(tx: Transaction, process: ProcessId, charges: list[Priced]) -> None:
    saved = processes.saved_journal(tx, process)
    for each in charges:
        if each.charge.serial > saved:
            meter.record(tx, each)
    processes.confirm(tx, process, [], max((saved, *(each.charge.serial for each in charges))))


def _has_ended(tx: Transaction, process: ProcessId) -> bool:
    running = (*processes.alive(tx), *(each for each, _ in processes.silent(tx)))
    return all(each.id != process for each in running)


async def adopt_orphans(settings: Settings, store: Store) -> None:
    """Count what a dsh that has ended had yet to save."""
    for path in (settings.home / DIRECTORY).glob("*.jsonl"):
        process = ProcessId(path.stem)
        if await store.read(_has_ended, process):
            with suppress(FileNotFoundError):  # Another process was quicker.
                await store.write(_save, process, await priced(settings, _read(path)))
                path.unlink()
