"""Times the board's slowest view, with 1,000 sessions, 200 teams and a million usage records."""

import anyio

from benchmarks import stores
from benchmarks.figure import Figure, median_ms
from dsh_switchboard.entrypoints import board
from dsh_switchboard.entrypoints.board.views import VIEWS
from dsh_switchboard.harness.model import ScriptedModel
from tests.support.fake_runs import FakeRun
from tests.support.repositories import Repository
from tests.support.teams import recruit, task
from tests.support.world import open_world

TEAMS = 200
_VARIANTS = [{"view": "cost", "days": "30", "by": by} for by in ("team", "session", "model")]
_VARIANTS += [{"view": "mail", "q": "nowhere"}]
RUN_TASKS = 100


async def _add_run(world):
    """Have a run of `RUN_TASKS` tasks done, each with a commit of a hundred lines."""
    shop = Repository(world.root / "night")
    shop.commit("Start", {"price": "1\n"})
    with ScriptedModel() as model:
        run = FakeRun(world, shop, model)
        titles = (f"Part {number}" for number in range(RUN_TASKS))
        await run.launch(*titles, name="Night")
    for number in range(1, RUN_TASKS + 1):
        await run.do(f"t{number}", {f"part{number}": "A line of code.\n" * 100})
    await run.end_as_done()


async def _fill(world):
    """Fill the store, and return the query parameters that the views of single items need."""
    await _add_run(world)
    ids = await stores.add_sessions(world, 1000 - 2 * TEAMS)
    await stores.add_mail(world, ids, ids, 90_000, "read")
    await stores.add_mail(world, ids, ids, 10_000, "pending")
    for n in range(TEAMS - 1):
        chain = [task("a"), *(task("a", f"t{k}") for k in range(1, 10))]
        captain = await world.session()
        await captain.call("team_create", name=f"T{n}", members=[recruit("a")], tasks=chain)
    captain = await world.session()
    await stores.add_tasks(world, captain, 200)
    await world.store.write(stores.add_usage, 1_000_000)
    await world.settle()
    about = {"session": captain.id, "handle": f"{captain.id}:0", "skill": "agent-teamwork"}
    return about | {"team": "Large", "task": "t1"}


async def _times(scratch):
    async with open_world(scratch) as world:
        about = await _fill(world)

        async def time_view(query):
            async def render(_):
                response = await board.respond(world.hub, {"method": "GET", "query": about | query})
                assert response["status"] == 200, (query, response["body"])

            return await median_ms(render, 15), " ".join(query.values())

        of_run = [{"view": view, "team": "Night"} for view in ("team", "review")]
        queries = [*({"view": view} for view in VIEWS if view != "review"), *of_run, *_VARIANTS]
        return sorted([await time_view(query) for query in queries], reverse=True)


def measure(scratch):
    times = anyio.run(_times, scratch)
    slowest = ", ".join(f"{view} {ms:.0f} ms" for ms, view in times[:12])
    yield Figure("The board's slowest view", times[0][0], "ms", slowest, at_most=200)
