"""The `installed_clients` fixture: Claude Code and Codex seem installed, and are never started."""

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents import drivers, dsh, installed

_FULL_IDS = {
    ("claude-code", None): "claude-sonnet-5-5",
    ("claude-code", "opus"): "claude-opus-5",
    ("codex", None): "gpt-6.1-sol",
}


@pytest.fixture
def installed_clients(monkeypatch):
    """Return the set of the clients that are there, from which a test can take one."""
    present, programs = {"claude-code", "codex"}, {}

    def route(client, model):
        if client not in present:
            raise Refusal("client-missing", f"Install {client}.")
        return Route(provider=client, model=_FULL_IDS.get((client, model), model))

    class PlayedByDsh:
        def __init__(self, hub, parent, directory):
            self.driver = dsh.driver(hub, parent, directory)

        def __getattr__(self, name):
            return getattr(self.driver, name)

        async def start(self, agent):
            programs[agent.id] = agent.rights.route.agent
            await self.driver.start(agent)

    monkeypatch.setattr(installed, "route", route)
    monkeypatch.setattr(drivers, "ClientDriver", PlayedByDsh)
    monkeypatch.setattr(drivers, "agent_of", lambda _hub, session: programs.get(session, "dsh"))
    return present


async def reach_limit(agent, resets_at=None):
    """End an agent's turn at its usage limit, in words that also suggest other failures."""
    error = "API Error: 429 Your credit balance is too low"
    await agent.end_turn("error", error=error, error_code="USAGE_LIMIT", resets_at=resets_at)
