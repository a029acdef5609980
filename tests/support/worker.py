"""Processes that call tools as sessions, for tests of many processes on one store."""

import json
import os
from contextlib import suppress

import anyio
import pytest

from dsh_switchboard import app
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.services.hub import Call
from tests.support.cli import FORKS


class Worker:
    def __init__(self, environment, session_id):
        self._pipe, theirs = FORKS.Pipe()
        self.process = FORKS.Process(target=_work, args=(environment, session_id, theirs))
        self.process.start()
        theirs.close()

    def ask(self, tool, /, **arguments):
        self._pipe.send((tool, arguments))

    def finish(self):
        with suppress(OSError):
            self._pipe.send(None)

    def receipt(self):
        """None once the process has gone."""
        with suppress(EOFError, OSError):
            return self._pipe.recv()


@pytest.fixture
def workers(cli):
    """`workers(sessions)` starts a process for each session, on the store of `world`."""
    started = []

    def start(sessions):
        started.extend(Worker(cli.environment, session.id) for session in sessions)
        assert all(worker.receipt() == "ready" for worker in started)
        return started

    yield start
    for worker in started:
        worker.process.kill()
        worker.process.join()


def _work(environment, session_id, pipe):
    async def serve():
        settings = load_settings()
        dispatcher = app.dispatcher(settings)
        async with app.open_hub(settings) as hub:
            pipe.send("ready")
            for tool, arguments in iter(pipe.recv, None):
                call = Call(hub, session_id, "session", tool=tool)
                pipe.send(json.loads(await dispatcher.dispatch(tool, call, call.role, arguments)))

    os.environ.update(environment)
    anyio.run(serve)
