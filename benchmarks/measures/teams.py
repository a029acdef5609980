"""Whether a call costs more among many teams, or in a team with a dense graph of tasks."""

import time
from statistics import median

import anyio

from benchmarks.figure import Figure
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.tasks import transitions
from tests.support.teams import recruit, task
from tests.support.world import open_world

ROUNDS = 60
FINISHED, RUNNING = 200, 20
TASKS, DEPENDENCIES = 10_000, 500


async def _team(world, size):
    """Its one member holds t1."""
    captain = await world.session()
    chain = [task("a", *([f"t{n}"] if n else [])) for n in range(size)]
    created = await captain.call(
        "team_create", name=captain.id, members=[recruit("a")], tasks=chain
    )
    member = world.actor(created["team"]["members"][0]["sessionId"])
    await member.end_turn()
    await world.eventually(lambda: member.inbox)
    await member.step()
    return member


async def _timed(actor, tool, **arguments):
    """With the background work that the call causes, which another call would wait behind."""
    began = time.perf_counter()
    receipt = await actor.call(tool, **arguments)
    await actor.world.settle()
    assert receipt["ok"], receipt
    return (time.perf_counter() - began) * 1000


async def _among_many(scratch):
    for name in ("one", "many"):
        (scratch / name).mkdir()
    async with open_world(scratch / "one") as one, open_world(scratch / "many") as many:
        for _ in range(FINISHED):
            member = await _team(many, 1)
            await member.call("team_update_task", taskId="t1", status="completed")
            await member.end_turn()
        for _ in range(RUNNING - 1):
            await _team(many, 10)
        casts = [
            (await _team(w, ROUNDS + 1), await w.session(), await w.session()) for w in (one, many)
        ]
        sends, updates = ([], []), ([], [])
        for n in range(1, ROUNDS + 1):
            for side, (member, sender, recipient) in enumerate(casts):
                sender.work()
                send = {"targetSessionId": recipient.id, "text": "Hello"}
                sends[side].append(await _timed(sender, "session_send", **send))
                await recipient.turn()
                done = {"taskId": f"t{n}", "status": "completed"}
                updates[side].append(await _timed(member, "team_update_task", **done))
                await member.step()
                await anyio.sleep(0.05)  # The scheduler rests between rounds.
        return {"A send": sends, "A task update": updates}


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
        return max([await _timed(captain, tool, **arguments) for tool, arguments in calls])


def measure(scratch):
    for name, (alone, among) in anyio.run(_among_many, scratch).items():
        detail = f"{median(among):.1f} ms against {median(alone):.1f} ms"
        ratio = median(among) / median(alone)
        yield Figure(f"{name} among {FINISHED + RUNNING} teams", ratio, "×", detail, at_most=1.2)
    (scratch / "dense").mkdir()
    name = f"The slowest of eight calls, {TASKS:,} tasks with {DEPENDENCIES} dependencies each"
    yield Figure(name, anyio.run(_dense, scratch / "dense"), "ms", at_most=1000)
