"""The ancestor bitmaps agree with a plain walk of the graph, whatever is replanned."""

import random

import pytest

from dsh_switchboard.features.teams import records, tasks
from dsh_switchboard.features.teams.tasks import dependencies
from tests.support.teams import task

SIZE = 12


def ancestors(graph, number):
    return {each for need in graph[number] for each in (need, *ancestors(graph, need))}


@pytest.mark.parametrize("seed", range(3))
async def test_replans_keep_the_ancestors_true_and_close_no_circle(world, team, seed):
    dice = random.Random(seed)
    graph = {n: dice.sample(range(1, n), min(n - 1, 2)) for n in range(1, SIZE + 1)}
    crew = await team("", [task(None, *map(str, graph[n])) for n in graph])

    def stored(tx):
        every = list(tasks.numbered(tx, records.get(tx, crew.id), graph).values())
        return {t.number: {a.number for a in dependencies.leading_to(tx, t, every)} for t in every}

    for _ in range(25):
        number, needs = dice.randint(1, SIZE), dice.sample(list(graph), dice.randint(0, 2))
        is_circle = any(number in {need, *ancestors(graph, need)} for need in needs)

        receipt = await crew.captain.call(
            "team_update_task",
            taskId=f"t{number}",
            status="pending",
            dependencies=[*map(str, needs)],
        )

        assert receipt.get("reason") == ("dependency-cycle" if is_circle else None)
        graph[number] = graph[number] if is_circle else needs
        assert await world.store.read(stored) == {n: {n, *ancestors(graph, n)} for n in graph}
