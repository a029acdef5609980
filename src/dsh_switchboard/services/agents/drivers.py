"""Chooses the driver for an agent."""

from pathlib import Path

from dsh_switchboard.core.agents import Agent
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
    if agent_of(hub, session_id) == "dsh":
        return dsh.driver(hub, parent)
    return ClientDriver(hub, parent, directory=None)


def agent_of(hub: Hub, session_id: SessionId) -> Agent:
    """Return the program that has a started session's conversation."""
    file = records.find(Path(hub.process.home), session_id) if hub.process.home else None
    return file.record.client if file else "dsh"
