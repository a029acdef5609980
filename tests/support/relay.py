"""Real dsh with no sidecar: the test calls the shim's facets itself."""

import socket
import sys
from contextlib import asynccontextmanager

import anyio
from anyio import to_thread

from dsh_switchboard.core import launcher
from dsh_switchboard.entrypoints.sidecar.rpc import Link
from dsh_switchboard.harness.driver import Dsh
from dsh_switchboard.host.proxy import host_over

# Stands in for the sidecar, and passes its pipes on to the test. It answers dsh's pings itself,
# since a test that waits for a session's turn keeps its own event loop from doing so.
RELAY = """
import socket, sys, threading
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
def answer(line):
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()
def back():
    for line in link.makefile("rb"):
        answer(line)
threading.Thread(target=back, daemon=True).start()
for line in sys.stdin.buffer:
    if line.startswith(b'{"ping"'):
        answer(b'{"pong": true}\\n')
    else:
        link.sendall(line)
"""


async def offer_nothing(method, parameters):
    return {"tools": [], "commands": []}


@asynccontextmanager
async def relayed(
    model,
    home,
    kind=Dsh,
    answer=offer_nothing,
    hear=lambda *event: None,
    facets=host_over,
    **options,
):
    """Start dsh, and yield it with its facets. `answer` gets its calls, and `hear` its events."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        (row,) = launcher.shim_row(home)["insert"]
        command = [sys.executable, "-c", RELAY, str(server.getsockname()[1])]
        patch = [{"id": row["id"], "config": row["config"] | {"command": command}}]
        dsh = kind(model, home, patch=patch, **options)

        async with anyio.create_task_group() as tasks:
            started = anyio.Event()

            async def start():
                await to_thread.run_sync(dsh.start)
                started.set()

            tasks.start_soon(start)
            with (await to_thread.run_sync(server.accept))[0] as relay:
                link = Link(relay.makefile("rb"), relay.makefile("wb"))
                tasks.start_soon(link.serve, answer, hear, await link.receive())
                await started.wait()
                yield dsh, facets(link.call)
                await to_thread.run_sync(dsh.close)
