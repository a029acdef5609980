"""Finding the journals that a dsh left behind. It imports little, so that `cost` is quick."""

import logging

from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.presence import processes
from dsh_switchboard.store import Store, Transaction

logger = logging.getLogger(__name__)

DIRECTORY = "charges"


def _running(tx: Transaction) -> set[str]:
    return {each.id for each in (*processes.alive(tx), *(each for each, _ in processes.silent(tx)))}


async def adopt(settings: Settings, store: Store, own: ProcessId | None = None) -> None:
    """Count what each dsh that has ended had yet to save."""
    paths = [each for each in (settings.home / DIRECTORY).glob("*.jsonl") if each.stem != own]
    running = await store.read(_running) if paths else set()
    for path in (each for each in paths if each.stem not in running):
        from dsh_switchboard.services.usage import journal

        try:
            await journal.adopt(settings, store, path)
        except FileNotFoundError:
            continue  # Another process was quicker.
        except OSError as error:
            logger.warning("The charges in %s may be uncounted: %s", path, error.strerror)
