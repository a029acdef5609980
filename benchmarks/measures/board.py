"""The board's slowest view, with 1,000 sessions and 100,000 messages."""

import anyio
from dsh_switchboard.entrypoints.board.pages import VIEWS

from benchmarks import stores
from benchmarks.figure import Figure, median_ms
from dsh_switchboard.entrypoints import board
from tests.support.world import open_world


async def _slowest_view(scratch):
    async with open_world(scratch) as world:
        ids = await stores.add_sessions(world, 1000)
        await stores.add_mail(world, ids, ids, 90_000, "read")
        await stores.add_mail(world, ids, ids, 10_000, "pending")
        await stores.add_tasks(world, await world.session(), 60)

        async def time_view(view):
            async def render(_):
                response = await board.respond(
                    world.hub, {"method": "GET", "query": {"view": view}}
                )
                assert response["status"] == 200

            return await median_ms(render, 15)

        return max([await time_view(view) for view in VIEWS])


def measure(scratch):
    slowest = anyio.run(_slowest_view, scratch)
    yield Figure("Board page, 1,000 sessions and 100,000 messages", slowest, "ms", at_most=200)
