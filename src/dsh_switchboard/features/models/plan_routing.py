"""Sends model requests through the provider whose subscription plan the user pays for.

The setting `models.plan` names that provider.
"""

from dsh_switchboard.services.agents.delegation import rights
from dsh_switchboard.services.hub import Hub


async def routes(hub: Hub) -> dict[str, str]:
    """Return the provider to use for each model that the plan covers, by model id."""
    if hub.settings.models.plan is None:
        return {}
    return rights.plan_routes(hub.settings.models, await hub.host.models.providers())


async def apply(hub: Hub, event: object) -> None:
    """Give dsh the plan's routes.

    This runs whenever a session loads too, since providers can be added while dsh runs.
    """
    await hub.host.models.reroute(await routes(hub))
