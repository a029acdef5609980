"""Keeps the machine from falling asleep while a run works, where the system allows that.

On Linux and macOS a helper program holds the system's lock. It lives only until its standard input
closes, so it also ends if this process is killed. Closing a laptop's lid may still suspend it.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dsh_switchboard.core.protections import own_program

_HELPER_SECONDS = 2
# These are flags of Windows's SetThreadExecutionState.
_ES_CONTINUOUS = 0x80000000
_ES_SYSTEM_REQUIRED = 0x00000001


def _helper_command(why: str) -> list[str] | None:
    """Return a command that keeps the machine awake until its standard input closes, if any."""
    if not (cat := own_program("cat")):
        return None
    if caffeinate := own_program("caffeinate"):
        return [caffeinate, "-i", cat]
    if not (inhibit := own_program("systemd-inhibit")):
        return None
    usage = subprocess.run([inhibit, "--help"], capture_output=True, timeout=_HELPER_SECONDS)
    # Only the versions that have this option ever ask for a password.
    quiet = ["--no-ask-password"] if b"--no-ask-password" in usage.stdout else []
    return [inhibit, *quiet, "--what=sleep", "--who=Switchboard", f"--why={why}", cat]


@contextmanager
def _helper(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # It has no terminal to prompt on.
    ) as helper:
        try:
            yield
        finally:
            with suppress(subprocess.TimeoutExpired):
                helper.communicate(timeout=_HELPER_SECONDS)  # This closes its standard input.
            helper.kill()


@contextmanager
def keeping_awake(why: str) -> Iterator[None]:
    """Keep the machine awake for the length of a `with` block, or silently do nothing.

    `why` is shown where the system lists what keeps it awake.
    """
    with ExitStack() as stack:
        if sys.platform == "win32":
            import ctypes

            set_state = ctypes.windll.kernel32.SetThreadExecutionState
            set_state(ctypes.c_uint(_ES_CONTINUOUS | _ES_SYSTEM_REQUIRED))
            stack.callback(set_state, ctypes.c_uint(_ES_CONTINUOUS))
        else:
            with suppress(OSError, ValueError, subprocess.TimeoutExpired):
                if command := _helper_command(why):
                    stack.enter_context(_helper(command))
        yield
