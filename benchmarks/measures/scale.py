"""Measures how the cost of a call grows with the store, and how fast a backlog of mail drains."""

import statistics
import time
from contextlib import AsyncExitStack

import anyio

from benchmarks import stores
from benchmarks.figure import Figure
from tests.support.world import open_world

RUNS = 40
BACKLOG = 5000


async def _calls(world, size):
    """Fill a store, and return a function that times each kind of call in it.

    The store gets `size` sessions and tasks, and ten times as many messages.
    """
    ids = await stores.add_sessions(world, size)
    me = await world.session()
    reader = await world.session()
    await stores.add_tasks(world, me, size)
    await stores.add_mail(world, ids, ids, size * 8, "read")
    await stores.add_mail(world, ids, [ids[0]], size * 9 // 10, "pending")
    await stores.add_mail(world, ids, [reader.id], size * 9 // 10, "pending")
    await stores.add_mail(world, ids, ids[1:], size // 5, "pending")

    async def page():
        # The result never reaches the log, so the backlog stays the same from run to run.
        took = await _timed(reader.dispatch("mailbox_check", {}))
        await reader.end_turn()
        return took

    return {
        "Send": lambda: _timed(me.call("session_send", targetSessionId=ids[0], text=stores.BODY)),
        "Mailbox page": page,
        "Roster": lambda: _timed(me.call("session_list")),
        "Team status": lambda: _timed(me.call("team_status")),
    }


async def _timed(call):
    began = time.perf_counter()
    receipt = await call
    assert receipt["ok"] if isinstance(receipt, dict) else receipt.startswith('{"ok":true')
    return (time.perf_counter() - began) * 1000


async def _growth(scratch):
    async with AsyncExitStack() as stack:
        sizes = []
        for size in (1000, 10_000):
            (scratch / str(size)).mkdir()
            world = await stack.enter_async_context(open_world(scratch / str(size)))
            sizes.append(await _calls(world, size))
        figures = []
        for name in sizes[0]:
            pairs = [[await calls[name]() for calls in sizes] for _ in range(RUNS)]
            small, large = map(statistics.median, zip(*pairs, strict=True))
            against = f"{large:.1f} ms, against {small:.1f} ms at a tenth"
            figures.append(
                Figure(f"{name} in a large store", large / small, "x", against, at_most=1.5)
            )
        return figures


async def _drain(scratch):
    async with open_world(scratch) as world:
        sender = await world.session()
        reader = await world.session()
        await stores.add_mail(world, [sender.id], [reader.id], BACKLOG, "pending")
        taken = 0
        began = time.perf_counter()
        while count := (await reader.call("mailbox_check"))["count"]:
            taken += count
        assert taken == BACKLOG
        return time.perf_counter() - began


def measure(scratch):
    yield from anyio.run(_growth, scratch)
    yield Figure(
        "Draining 5,000 messages with `mailbox_check`", anyio.run(_drain, scratch), "s", at_most=5
    )
