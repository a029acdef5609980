"""The board."""

from typing import Any

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.hub import Hub


async def respond(hub: Hub, request: dict[str, Any]) -> object:
    raise Refusal("not-found", "There is no board yet.")
