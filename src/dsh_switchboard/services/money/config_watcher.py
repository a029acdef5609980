"""Watching `config.toml`, so that a running process uses changed prices without a restart."""

import logging
import sys
from pathlib import Path

import anyio
from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import CONFIG_NAME, load_settings
from dsh_switchboard.core.text import printable
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import budgets

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
# An editor may empty or remove the file before it writes the new one. So an empty or missing file
# is believed only after it has stayed so for this many looks.
_LOOKS_BEFORE_TRUSTING_EMPTY = 10

_Stamp = tuple[int, ...]


def _stamp(path: Path) -> _Stamp:
    """Return a value that changes with each save of a file, or () if it is empty or missing."""
    try:
        found = path.stat()
    except OSError:
        return ()
    if not found.st_size:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


async def _reload_prices(hub: Hub, path: Path, stamp: _Stamp) -> None:
    """Load the prices from the file. If it is broken, keep the old ones and say so once."""
    try:
        saved = await to_thread.run_sync(load_settings, hub.settings.home)
        problem = None
    except Refusal as refusal:
        saved = hub.settings
        problem = refusal.message
    if _stamp(path) != stamp:
        return  # It was saved again while it was read, and the next look sees that.
    if problem and problem != hub.config.problem:
        logger.warning("config.toml is broken, so the old prices stay")
        # dsh passes this on to the terminal in which it was started.
        sys.stderr.write(printable(f"switchboard: The old prices stay. {problem}") + "\n")
    if (saved.prices, problem) != (hub.settings.prices, hub.config.problem):
        hub.settings.replace_prices(saved.prices)
        hub.config.problem = problem
        hub.store.feed.publish([budgets.TOPIC])  # This has the new prices pushed to the gate.


async def follow(hub: Hub) -> None:
    """Reload the prices each time that the file has changed and then stayed the same briefly."""
    path = hub.settings.home / CONFIG_NAME
    last_read: _Stamp = ()
    stamp = _stamp(path)
    looks_unchanged = 0
    while True:
        await anyio.sleep(LOOK_SECONDS)
        previous = stamp
        stamp = _stamp(path)
        looks_unchanged = looks_unchanged + 1 if stamp == previous else 0
        looks_needed = 1 if stamp else _LOOKS_BEFORE_TRUSTING_EMPTY
        if stamp != last_read and looks_unchanged >= looks_needed:
            await _reload_prices(hub, path, stamp)
            last_read = stamp
