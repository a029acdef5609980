"""Pricing the requests that a dsh reports, and counting those that a killed dsh left in files.

The shim writes each finished request, a `Charge`, to a journal file, and keeps it there until the
store has it. Each has a serial number, and the store remembers the highest that it has saved for
each process, so none is counted twice. `orphaned_journals` finds the files of ended processes.
"""

from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from pydantic import ValidationError

from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.holds import Charge
from dsh_switchboard.services.money import meter, prices
from dsh_switchboard.services.money.meter import Priced
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Store, Transaction

# A request that is still in flight has an `.open` file of its own, with an estimate. Its serial is
# raised by this much, to come after every finished request's. The highest saved serial then says,
# for both kinds, whether a request has been counted.
_IN_FLIGHT_SERIAL_OFFSET = 10**12


async def priced(settings: Settings, charges: list[Charge]) -> list[Priced]:
    """Work out what each request cost. This uses a thread, as loading the price data is slow."""

    def look_up() -> list[Priced]:
        return [
            Priced(each, prices.nanos_for(settings, each.route, each.tokens, each.at))
            for each in charges
        ]

    return await to_thread.run_sync(look_up) if charges else []


def _read(path: Path) -> list[Charge]:
    """Read the requests in a journal, or in the `.open` file of a request that was in flight."""
    charges = []
    for line in path.read_bytes().splitlines():
        with suppress(ValidationError):  # A kill can leave half a line.
            charges.append(Charge.model_validate_json(line))
    if path.suffix == ".open":
        return [
            each.model_copy(update={"serial": each.serial + _IN_FLIGHT_SERIAL_OFFSET})
            for each in charges
        ]
    return charges


def _save(tx: Transaction, process: ProcessId, charges: list[Priced]) -> None:
    """Record those of a process's requests that the store does not have yet."""
    saved = processes.saved_journal(tx, process)
    if unsaved := [each for each in charges if each.charge.serial > saved]:
        for each in unsaved:
            meter.record(tx, each)
        # `confirm` saves the journal's position together with the halts, which stay as they are.
        halts = processes.confirmed_halts(tx).get(process, [])
        processes.confirm(tx, process, halts, max(each.charge.serial for each in unsaved))


async def adopt(settings: Settings, store: Store, process: ProcessId, paths: list[Path]) -> None:
    """Record the unsaved requests in an ended process's files, and then delete the files."""
    charges = [charge for path in paths for charge in _read(path)]
    await store.write(_save, process, await priced(settings, charges))
    for path in paths:
        path.unlink(missing_ok=True)
