"""Measures whether a call costs more in a store with many teams than in one with a single team."""

import time
from statistics import median

import anyio

from benchmarks.figure import Figure
from tests.support.teams import recruit, task
from tests.support.world import open_world

ROUNDS = 60
FINISHED = 200
RUNNING = 20


async def _team(world, size):
    """Create a team with a chain of `size` tasks, and return its one member, who holds t1."""
    captain = await world.session()
    chain = [task("a"), *(task("a", f"t{n}") for n in range(1, size))]
    created = await captain.call(
        "team_create", name=captain.id, members=[recruit("a")], tasks=chain
    )
    member = world.actor(created["team"]["members"][0]["sessionId"])
    await member.end_turn()
    await world.eventually(lambda: member.inbox)
    await member.step()
    return member


async def timed(actor, tool, **arguments):
    """Return the milliseconds that a call takes, with the background work that it causes."""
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
        # Each side has a team member, a sender and a recipient.
        sides = [
            (await _team(w, ROUNDS + 1), await w.session(), await w.session()) for w in (one, many)
        ]
        sends = ([], [])
        updates = ([], [])
        for n in range(1, ROUNDS + 1):
            for side, (member, sender, recipient) in enumerate(sides):
                sender.work()
                send = {"targetSessionId": recipient.id, "text": "Hello"}
                sends[side].append(await timed(sender, "session_send", **send))
                await recipient.turn()
                done = {"taskId": f"t{n}", "status": "completed"}
                updates[side].append(await timed(member, "team_update_task", **done))
                await member.step()
                await anyio.sleep(0.05)  # The scheduler rests between rounds.
        return {"A send": sends, "A task update": updates}


def measure(scratch):
    for name, (alone, among) in anyio.run(_among_many, scratch).items():
        detail = f"{median(among):.1f} ms against {median(alone):.1f} ms"
        ratio = median(among) / median(alone)
        yield Figure(f"{name} among {FINISHED + RUNNING} teams", ratio, "×", detail, at_most=1.2)
