"""Times search and submission among 100,000 generated lessons, half English and half Chinese."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate

import anyio

from benchmarks import stores
from benchmarks.figure import Figure, median_ms, resident_mb
from dsh_switchboard.features.lessons import files, hints, index, records
from dsh_switchboard.host.agents import View
from tests.support.world import open_world

LESSONS = 100_000
_FIELDS = ("when", "worked", "failed", "why")
_PROJECTS = ("shop", "blog", None)


class Writer:
    """Generates text in which the nth most common word has 1/n of the first one's share."""

    def __init__(self, seed):
        han = random.Random(0)
        self._english = [f"word{n}" for n in range(20_000)]
        self._chinese = [
            "".join(chr(0x4E00 + han.randrange(2500)) for _ in "ab") for _ in range(8000)
        ]
        self._weights = list(accumulate(1 / n for n in range(1, 20_001)))
        self._chance = random.Random(seed)

    def text(self, n, length):
        """Return `length` words, in Chinese if `n` is odd and otherwise in English."""
        words, joint = (self._chinese, "") if n % 2 else (self._english, " ")
        return joint.join(
            self._chance.choices(words, cum_weights=self._weights[: len(words)], k=length)
        )

    def texts(self, n):
        return {field: self.text(n, 15) for field in _FIELDS}


async def _fill(scratch):
    writer = Writer(1)
    rest = {
        "type": "fix",
        "status": "active",
        "confidence": "medium",
        "scope": "project",
        "source": "s",
    }
    async with open_world(scratch) as world:
        shop = scratch / "shop"
        names = ["lock", "config"]
        shop.mkdir()
        for name in names:
            (shop / name).write_text("x" * 100_000)
        resting_on = await world.store.read(
            files.record, names, files.Place(), str(shop), None, View()
        )
        for start in range(0, LESSONS, index.BLOCK):
            batch = [
                records.Lesson(
                    texts=writer.texts(n),
                    evidence=[],
                    project=_PROJECTS[n % 3],
                    files=resting_on,
                    created_at=0,
                    updated_at=0,
                    **rest,
                )
                for n in range(start, min(start + index.BLOCK, LESSONS))
            ]
            await world.store.write(records.add, batch)


async def _use(scratch):
    writer = Writer(2)
    async with open_world(scratch) as world:
        me = await world.session()
        (away,) = await stores.add_sessions(world, 1)
        evidence = [f"{me.id}:{me.state.append('tool/result')['seq']}"]

        async def search(n):
            assert (await me.call("plasmid_search", query=writer.text(n, 3)))["count"]

        async def submit(n):
            assert (
                await me.call("plasmid_submit", type="fix", evidence=evidence, **writer.texts(n))
            )["ok"]

        async def hint(n):
            await world.store.read(hints.best, "make", writer.text(n, 600), files.Place())

        async def send(n):
            assert (await me.call("session_send", targetSessionId=away, text="x"))["ok"]

        async def keep_busy():
            while True:
                await search(0)
                await submit(1)

        searching = await median_ms(search, 60)
        submitting = await median_ms(submit, 60)
        hinting = await median_ms(hint, 30)
        alone = await median_ms(send, 200)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_busy)
            beside = await median_ms(send, 200)
            tasks.cancel_scope.cancel()
    return [
        Figure("Search among 100,000 lessons", searching, "ms", at_most=50),
        Figure("Submission among them", submitting, "ms", at_most=300),
        Figure("Looking for a hint among them", hinting, "ms", at_most=hints.PATIENCE_MS / 2),
        Figure("Peak memory meanwhile", resident_mb("self", "VmHWM"), "MB", at_most=250),
        Figure(
            "A send during unbroken searches and submissions", beside, "ms", f"{alone:.1f} ms alone"
        ),
    ]


def measure(scratch):
    # Each step gets a process of its own, so that filling the store does not count as memory used.
    for step in (_fill, _use):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures = pool.submit(anyio.run, step, scratch).result()
    yield from figures
