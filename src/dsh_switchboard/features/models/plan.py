"""Plan routing: requests for a series go to the provider whose plan the user pays for."""

from dsh_switchboard.services.agents.delegation import rights
from dsh_switchboard.services.hub import Hub


async def routes(hub: Hub) -> dict[str, str]:
    if hub.settings.models.plan is None:
        return {}
    return rights.plan_routes(hub.settings.models, await hub.host.models.providers())


async def apply(hub: Hub, event: object) -> None:
    """Runs whenever a session loads too, since providers can be added while dsh runs."""
    await hub.host.models.reroute(await routes(hub))
