import os
import sys
from contextlib import suppress

import anyio

from dsh_switchboard.entrypoints.sidecar import server
from dsh_switchboard.entrypoints.sidecar.rpc import Link

# The pipes get descriptors of their own, so that no stray print or child process can touch them.
link = Link(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
with suppress(KeyboardInterrupt):
    anyio.run(server.run, link)
# A thread may still be blocked on the pipe, and everything of ours is already closed.
sys.stderr.flush()
os._exit(0)
