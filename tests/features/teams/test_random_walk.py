"""Whatever members and the person do, and in any order, the attempts match the tasks."""

import random

import pytest

from dsh_switchboard.admin.teams import controls, task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.store.tables import teams as tables
from tests.support.teams import task

STEPS = 80


def require_attempts_match_tasks(tx):
    open_attempts = {
        row["task"]: row for row in tx.rows(tables.attempts.select()) if not row["outcome"]
    }
    handed_in = {(row["task"], row["attempt"]) for row in tx.rows(tables.submissions.select())}
    for row in tx.rows(tables.tasks.select()):
        attempt = open_attempts.get(row["number"])
        if row["status"] in ("claimed", "in_progress"):
            assert not attempt["is_offer"]
            assert bool(row["stage"]) == ((row["number"], attempt["number"]) in handed_in)
            assert row["stage"] or attempt["member"] == row["assignee"]
        elif attempt:
            assert attempt["is_offer"] and row["status"] == "pending"
    return open_attempts


@pytest.mark.slow_on_server
@pytest.mark.parametrize("seed", range(2))
async def test_a_held_task_always_has_one_open_attempt(world, team, seed):
    chance = random.Random(seed)
    plan = [task(chance.choice([None, "a", "b"]), reviewer="r") for _ in range(6)]
    crew = await team("a b r", plan)

    async def member_works(task_id, under_way):
        name = chance.choice("ab")
        own = [f"t{number}" for number, row in under_way.items() if row["member"] == name]
        status = chance.choice(["completed"] * 3 + ["claimed", "in_progress", "failed", "pending"])
        await crew[name].load()
        await crew[name].step()
        receipt = await crew[name].call(
            "team_update_task", taskId=chance.choice(own or [task_id]), status=status
        )
        assert receipt["ok"] or receipt["reason"].startswith(("not-", "invalid-", "already-"))
        await crew[name].end_turn()

    async def person_decides(task_id, under_way):
        control, *more = chance.choice(
            [
                [task_controls.accept],
                [task_controls.reject, "No"],
                [task_controls.reject, "No"],
                [task_controls.retry, None],
                [task_controls.assign, chance.choice("ab"), None],
                [task_controls.cancel],
            ]
        )
        try:
            await control(world.person, "T", task_id, *more)
        except Refusal as refusal:
            assert refusal.reason == "invalid-transition"

    for _ in range(STEPS):
        under_way = await world.store.read(require_attempts_match_tasks)
        act = chance.choice([member_works, person_decides])
        await act(f"t{chance.randint(1, len(plan))}", under_way)
        await crew.schedule()
    await controls.end(world.person, "T")

    assert await world.store.read(require_attempts_match_tasks) == {}
