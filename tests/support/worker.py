"""A process that calls tools as a session, for tests of many processes on one store.

It prints `ready`, then answers each `[tool, arguments]` line with the receipt.
"""

import json
import subprocess
import sys
from contextlib import ExitStack

import anyio
import pytest

from dsh_switchboard import app
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.services.hub import Call


class Worker:
    def __init__(self, process):
        self.process = process

    def ask(self, tool, /, **arguments):
        print(json.dumps([tool, arguments]), file=self.process.stdin, flush=True)

    def receipt(self):
        """None once the process has gone."""
        line = self.process.stdout.readline()
        return json.loads(line) if line.endswith("\n") else None


@pytest.fixture
def workers(cli):
    """`workers(sessions)` starts a process for each session, on the store of `world`."""
    with ExitStack() as running:

        def start(sessions):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
            commands = ([sys.executable, "-I", __file__, session.id] for session in sessions)
            started = [subprocess.Popen(each, env=cli.environment, **pipes) for each in commands]
            for process in started:
                running.enter_context(process)
                running.callback(process.kill)
                assert process.stdout.readline() == "ready\n"
            return [Worker(process) for process in started]

        yield start


async def serve(session_id):
    settings = load_settings()
    dispatcher = app.dispatcher(settings)
    async with app.open_hub(settings) as hub:
        print("ready", flush=True)
        for line in sys.stdin:
            tool, arguments = json.loads(line)
            call = Call(hub, session_id, "session", tool=tool)
            print(await dispatcher.dispatch(tool, call, call.role, arguments), flush=True)


if __name__ == "__main__":
    anyio.run(serve, sys.argv[1])
