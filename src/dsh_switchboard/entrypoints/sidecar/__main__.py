"""Starts the sidecar, and runs it until dsh closes its standard input."""

import gc
import os
import signal
import sys
from contextlib import suppress

from dsh_switchboard.core import leftovers


def main() -> None:
    # In a run's dsh, only the `run` process acts on Ctrl-C. The mark is taken away so that what the
    # person's `[notify]` command opens, such as a browser, is not ended with the run.
    if os.environ.pop(leftovers.MARK_VARIABLE, None):
        signal.signal(signal.SIGINT, lambda *_: None)
    # dsh's start waits for these imports, and garbage collection would take a quarter of the time.
    gc.disable()
    import anyio

    from dsh_switchboard.entrypoints.sidecar import server
    from dsh_switchboard.entrypoints.sidecar.rpc import Link

    gc.freeze()  # What the imports made lives for good, so later collections skip it.
    gc.enable()

    # The pipes get descriptors of their own, so that no stray print or child can touch them.
    link = Link(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Standard input is now empty.
    os.dup2(2, 1)  # Standard output now goes to standard error.
    with suppress(KeyboardInterrupt):
        anyio.run(server.run, link)
    # A normal exit would wait for a thread that may be blocked on the pipe. All else is closed.
    sys.stderr.flush()
    os._exit(0)


main()
