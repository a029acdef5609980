"""Runs one of the person's own programs outside the sandbox, so that it cannot prompt or hang."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_path_variable
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.core.text import one_line, without_escape_codes
from dsh_switchboard.services.workspaces.surroundings import GIT_REDIRECTS

_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
    "NO_COLOR": "1",
    "LANGUAGE": "en",
}
# Each of these would put colours or a trace into the output that is parsed or shown.
_NOISY = ("CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG", "GLAB_DEBUG", "GLAB_DEBUG_HTTP")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_COMPLAINT_CHARACTERS = 600


@dataclass(frozen=True)
class Ran:
    code: int | None
    """The exit status, or None if the program was ended for taking too long."""
    output: str
    errors: str

    @property
    def complaint(self) -> str:
        """What the program said of its failure, on one line and with no address's password."""
        lines = without_escape_codes(self.errors).splitlines()
        said = " ".join(line for line in lines if not line.startswith("hint:"))
        return one_line(_LOGIN_IN_URL.sub("", said), _COMPLAINT_CHARACTERS).rstrip(".")


@contextmanager
def private_folder() -> Iterator[Path]:
    """Yield an empty folder to run a program in. It is in our home, which no session can write."""
    home = load_settings().home
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix="forge-", dir=home, ignore_cleanup_errors=True)
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=home, why=error.strerror)
        ) from error
    with folder as path:
        yield Path(path)


def run(
    words: Sequence[str],
    cwd: Path,
    *,
    seconds: float,
    feed: str = "",
    variables: Mapping[str, str | None] = {},
) -> Ran:
    """Run a program that `own_program` has found. A variable whose value is None is removed.

    It gets a session of its own, so that `ssh` finds no terminal to ask in.
    """
    removed = dict.fromkeys((*GIT_REDIRECTS, *_NOISY))
    wanted = {**os.environ, **removed, **_NO_PROMPTS, "PATH": own_path_variable(), **variables}
    try:
        process = subprocess.Popen(
            words,
            cwd=cwd,
            env={name: value for name, value in wanted.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        return Ran(
            127, "", _("{program} cannot be started: {why}", program=words[0], why=error.strerror)
        )
    with process:
        try:
            output, errors = process.communicate(os.fsencode(feed), timeout=seconds)
        except subprocess.TimeoutExpired:
            _end(process)
            return Ran(None, "", _("there was no answer in {seconds} s", seconds=f"{seconds:g}"))
        except BaseException:  # Ctrl-C does not reach a program in another session.
            _end(process)
            raise
    return Ran(process.returncode, output.decode(errors="replace"), errors.decode(errors="replace"))


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
