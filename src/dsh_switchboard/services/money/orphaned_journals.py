"""Finding the journals of unsaved requests that a dsh left behind when it ended.

`journal` explains those files and counts them. This module is apart from it and imports little, so
that `switchboard cost` starts quickly when there are none.
"""

import logging
from collections import defaultdict
from pathlib import Path

from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Store

logger = logging.getLogger(__name__)

DIRECTORY = "charges"


async def adopt(settings: Settings, store: Store, own: ProcessId | None = None) -> None:
    """Count the unsaved requests of each dsh that has ended. `own` is this process."""
    files: defaultdict[ProcessId, list[Path]] = defaultdict(list)
    for pattern in ("*.jsonl", "*.open"):
        for path in (settings.home / DIRECTORY).glob(pattern):
            writer = ProcessId(path.name.partition(".")[0])  # A name starts with its process's id.
            files[writer].append(path)
    others = [each for each in files if each != own]
    living = await store.read(processes.not_known_to_have_ended) if others else set()
    for process in (each for each in others if each not in living):
        from dsh_switchboard.services.money import journal  # This is slow to import.

        try:
            await journal.adopt(settings, store, process, files[process])
        except FileNotFoundError:
            continue  # Another process has counted and deleted the files meanwhile.
        except OSError as error:
            logger.warning("The charges of %s may be uncounted: %s", process, error.strerror)
