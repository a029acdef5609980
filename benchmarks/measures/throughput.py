"""Measures how many sends a second the dispatcher accepts, from processes that do nothing else."""

import json
import multiprocessing
import sqlite3
import statistics
import time
from contextlib import closing

import anyio

from benchmarks import stores
from benchmarks.figure import Figure
from benchmarks.postgres import PostgresServer
from dsh_switchboard import app
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.hub import Call
from tests.support.world import open_world

SECONDS = 3
RUNS = 3
WARMING_CALLS = 20


def _raw_commits(path):
    """Return how many commits a second plain `sqlite3` manages, as the baseline."""
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (body)"
        )
        count = 0
        end = time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            database.execute("INSERT INTO t VALUES (?)", [stores.BODY])
            count += 1
    return count / SECONDS


def _sender(settings, ids, barrier, results):
    async def send():
        dispatcher = app.dispatcher(settings)
        times = []
        async with app.open_hub(settings) as hub:
            call = Call(hub, ids[0], "session", work=0)
            arguments = {"targetSessionId": ids[1], "text": stores.BODY}

            async def once():
                receipt = await dispatcher.dispatch("session_send", call, "session", arguments)
                assert json.loads(receipt)["ok"]

            for _ in range(WARMING_CALLS):
                await once()
            barrier.wait()
            end = time.perf_counter() + SECONDS
            while (began := time.perf_counter()) < end:
                await once()
                times.append(time.perf_counter() - began)
        results.put(times)

    anyio.run(send)


def _sends(root, processes, url=None):
    """Return the sends a second from this many processes, and the slowest in milliseconds."""

    async def prepare():
        async with open_world(root, url) as world:
            return await stores.add_sessions(world, 2 * processes)

    root.mkdir()
    ids = anyio.run(prepare)
    settings = Settings(home=root / "home", db=url)
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(processes)
    results = context.Queue()
    senders = [
        context.Process(target=_sender, args=(settings, ids[2 * n : 2 * n + 2], barrier, results))
        for n in range(processes)
    ]
    for sender in senders:
        sender.start()
    times = [each for _ in senders for each in results.get(timeout=120)]
    for sender in senders:
        sender.join()
    return len(times) / SECONDS, max(times) * 1000


def measure(scratch):
    # The three take turns, since the speed of a disk sync drifts from one minute to the next.
    runs = [
        (
            _raw_commits(scratch / f"raw-{n}.db"),
            *_sends(scratch / f"one-{n}", 1),
            *_sends(scratch / f"eight-{n}", 8),
        )
        for n in range(RUNS)
    ]
    raws, ones, _, eights, slowests = zip(*runs, strict=True)
    raw, one, eight = map(statistics.median, (raws, ones, eights))
    against_raw = f"{one / raw:.2f} of raw `sqlite3` commits ({raw:,.0f})"
    yield Figure("Sends a second, SQLite, 1 process", one, "", against_raw)
    yield Figure("Sends a second, SQLite, 8 processes", eight, "", at_least=round(one / 2))
    yield Figure("Slowest send, SQLite, 8 processes", max(slowests), "ms", at_most=250)
    with PostgresServer() as server:
        for processes in (2, 8):
            rate, _ = _sends(scratch / f"postgres-{processes}", processes, server.url)
            yield Figure(f"Sends a second, PostgreSQL, {processes} processes", rate, "")
