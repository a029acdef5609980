"""Ends every process of a run's own dsh: dsh, its sidecar, and the commands that they started.

dsh starts each command in a process group of its own, so no signal to a group reaches them all.
They are found by a mark in their environment instead, which names the run and one start of it.

As a program, this module is a watchdog. It waits until its standard input closes, which happens
however the `run` process ends, and then ends what carries the mark in its argument.
"""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

MARK_VARIABLE = "SWITCHBOARD_RUN_MARK"
"""The variable that holds the mark. dsh keeps names that start with `DSH_` from its commands."""
PERSONS_HOME_VARIABLE = "DSH_RUN_PERSONS_HOME"
"""The variable that tells a run's dsh and sidecar, and no command, the person's own dsh home."""
DIRECTORY_VARIABLE = "DSH_RUN_DIRECTORY"
"""The variable that tells them in which directory the person gave the command."""

# dsh gives its plugins five seconds to stop, and its sidecar then needs a moment.
_GRACE_SECONDS = 7
_KILL_SECONDS = 5
_POLL_SECONDS = 0.02


def _marked(prefix: str) -> dict["psutil.Process", bool]:
    """Find the processes whose mark starts with `prefix`, and say which are dsh or its sidecar."""
    import psutil  # A watchdog that is never needed is spared this import.

    this = psutil.Process()
    # A `[notify]` command can start the next run, which must not end itself.
    spared = {this, *this.parents()}
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            environment = process.environ()
            if environment.get(MARK_VARIABLE, "").startswith(prefix) and process not in spared:
                found[process] = PERSONS_HOME_VARIABLE in environment
    return found


def _wait_for(processes: list["psutil.Process"], deadline: float) -> None:
    """Wait until the processes have ended, whether or not their parents have collected them."""
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return
                time.sleep(_POLL_SECONDS)


def end(prefix: str) -> None:
    """End the processes whose mark starts with `prefix`, and wait until they have gone.

    dsh and its sidecar exit by themselves once dsh's standard input is closed, and get time for it.
    """
    import psutil

    found = _marked(prefix)
    _wait_for([each for each in found if found[each]], time.monotonic() + _GRACE_SECONDS)
    deadline = time.monotonic() + _KILL_SECONDS
    # A process may start another just before it is killed, so the search is repeated.
    while found and (found := _marked(prefix)) and time.monotonic() < deadline:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        _wait_for(list(found), deadline)


if __name__ == "__main__":
    os.read(0, 1)
    end(sys.argv[1])
