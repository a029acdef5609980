"""Chooses the driver for an agent."""

from pathlib import Path

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents import dsh
from dsh_switchboard.services.agents.clients import records
from dsh_switchboard.services.agents.clients.driver import ClientDriver
from dsh_switchboard.services.agents.driver import Driver
from dsh_switchboard.services.hub import Hub


def for_route(
    hub: Hub, route: Route, parent: SessionId | None, directory: str | None = None
) -> Driver:
    """Return the driver for a model's agents, under a parent or as top-level sessions.

    `directory` is where a top-level session works if it has no copy.
    """
    if route.agent == "dsh":
        return dsh.driver(hub, parent, directory)
    return ClientDriver(hub, parent, directory)


def for_session(hub: Hub, session_id: SessionId, parent: SessionId | None) -> Driver:
    """Return the driver of a session that has been started."""
    if hub.process.home and records.find(Path(hub.process.home), session_id):
        return ClientDriver(hub, parent, directory=None)
    return dsh.driver(hub, parent)
