"""Records which of Switchboard's tools are hidden by another plugin's tools of the same name.

`switchboard doctor` reports them. The record is a file for each dsh home and profile, so that it
can be read after dsh has exited.
"""

import logging
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.text import digest
from dsh_switchboard.features.plugins.registry import Place
from dsh_switchboard.host.plugins import ToolsShadowed
from dsh_switchboard.services.hub import Hub

logger = logging.getLogger(__name__)


def _path(home: Path, process: Process) -> Path:
    return home / "shadowed" / f"{digest(vars(Place.of(process)))[:16]}.json"


async def note(hub: Hub, event: ToolsShadowed) -> None:
    path = _path(hub.settings.home, hub.process)
    if event.names:
        logger.warning("shadowed tools=%s", ",".join(event.names))
    await to_thread.run_sync(write_json, path, event.model_dump())


def noted(home: Path, process: Process) -> ToolsShadowed:
    try:
        return ToolsShadowed.model_validate_json(_path(home, process).read_bytes())
    except (OSError, ValueError):
        return ToolsShadowed(names=[])
