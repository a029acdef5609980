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

# Stands in for the sidecar, and passes its pipes on to this test.
RELAY = """
import os, socket, sys, threading
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
def back():
    while data := link.recv(65536):
        os.write(1, data)
threading.Thread(target=back, daemon=True).start()
while data := os.read(0, 65536):
    link.sendall(data)
"""


@asynccontextmanager
async def relayed(model, home, **options):
    """Start dsh, and yield it with its facets."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        (row,) = launcher.shim_row(home)["insert"]
        command = [sys.executable, "-c", RELAY, str(server.getsockname()[1])]
        patch = [{"id": row["id"], "config": row["config"] | {"command": command}}]
        dsh = Dsh(model, home, patch=patch, **options)

        async def offer_nothing(method, parameters):
            return {"tools": [], "commands": []}

        async with anyio.create_task_group() as tasks:
            started = anyio.Event()

            async def start():
                await to_thread.run_sync(dsh.start)
                started.set()

            tasks.start_soon(start)
            with (await to_thread.run_sync(server.accept))[0] as relay:
                link = Link(relay.makefile("rb"), relay.makefile("wb"))
                tasks.start_soon(
                    link.serve, offer_nothing, lambda *event: None, await link.receive()
                )
                await started.wait()
                yield dsh, host_over(link.call)
                await to_thread.run_sync(dsh.close)
