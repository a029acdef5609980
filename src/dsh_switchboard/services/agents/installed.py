"""Finds the person's Claude Code or Codex, and checks that it can be used, with no model request."""

from dsh_switchboard.core.agents import Client
from dsh_switchboard.host.models import Route


def route(client: Client, model: str | None) -> Route:
    """Return the route to one of a client's models, or with None to its default model."""
    raise NotImplementedError
