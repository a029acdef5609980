"""Times calls in a team whose graph of tasks is as large and dense as the limits allow."""

import anyio

from benchmarks.figure import Figure
from benchmarks.measures.teams import timed
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.tasks import transitions
from tests.support.teams import task
from tests.support.world import open_world

TASKS = 10_000
DEPENDENCIES = 500


async def _dense(scratch):
    async with open_world(scratch) as world:
        captain = await world.session()
        await captain.call("team_create", name="Dense")

        def add(tx, numbers):
            team, leader = members.led_by(tx, captain.id)
            made = tasks.numbered(tx, team, range(numbers[0] - DEPENDENCIES, numbers[0]))
            for n in numbers:
                times = {"created_at": 0, "changed_at": 0}
                made[n] = tasks.Task(team=team.id, number=n, position=n - 1, title="Step", **times)
                needed = [made[m] for m in range(max(n - DEPENDENCIES, 1), n)]
                transitions.create(tx, team, leader.actor, made[n], tasks.Texts(), needed)

        for first in range(1, TASKS, 200):
            await world.store.write(add, range(first, min(first + 200, TASKS)))
        last = [f"t{n}" for n in range(TASKS - DEPENDENCIES, TASKS)]
        calls = [
            ("team_create_task", task(None, *last)),
            ("team_claim_task", {"taskId": "t1"}),
            ("team_update_task", {"taskId": "t1", "status": "completed"}),
            ("team_update_task", {"taskId": "t2", "status": "cancelled"}),
            ("team_status", {}),
            ("team_status", {"offset": TASKS - 100}),
            ("team_wait", {"taskId": f"t{TASKS}"}),
            ("team_update_task", {"taskId": "t3", "status": "pending", "dependencies": []}),
        ]
        return max([await timed(captain, tool, **arguments) for tool, arguments in calls])


def measure(scratch):
    name = f"The slowest of eight calls, {TASKS:,} tasks with {DEPENDENCIES} dependencies each"
    yield Figure(name, anyio.run(_dense, scratch), "ms", at_most=1000)
