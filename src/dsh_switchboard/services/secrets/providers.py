"""Finds the tokens of well-known providers, with the rules of the Kingfisher secret scanner.

Its compiled rules take about 50 MB, which a sidecar cannot spare. So `scanner.py` loads them in a
process that ends with the scan, and only for a text that has something like a token in it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from dsh_switchboard.core.errors import Refusal

_TIMEOUT_SECONDS = 120
# -P keeps a module in the working directory, or beside the script, from being imported.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("scanner.py")))
_LONG_RUN = re.compile(r"[A-Za-z0-9_+=-]{16,}")
# Words and identifiers seldom have these sequences, and a long random string nearly always does.
_RANDOM = re.compile(r"[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]{2}|[0-9]{12}|[a-z]{20}|[A-Z]{20}")


def may_match(text: str) -> bool:
    """Say whether the text has a long, random-looking run of characters, so is worth a scan."""
    return any(_RANDOM.search(run[0]) for run in _LONG_RUN.finditer(text))


def kinds_in(texts: Sequence[str]) -> list[str | None]:
    """Return the kind of secret in each text, or None. Refuse if the scanner cannot be run."""
    return [found[0][0] if found else None for found in finds_in(texts)]


def finds_in(texts: Sequence[str]) -> list[list[tuple[str, int, str]]]:
    """Return the kind, the line and the value of every secret in each text."""
    if not texts:
        return []
    try:
        request = json.dumps(texts).encode()
        done = subprocess.run(
            _COMMAND, input=request, capture_output=True, timeout=_TIMEOUT_SECONDS, check=True
        )
        finds = [[(kind, line, it) for kind, line, it in each] for each in json.loads(done.stdout)]
    except (OSError, ValueError, subprocess.SubprocessError):
        # What the scanner printed is left out, since it could quote the text.
        raise Refusal(
            "check-failed",
            "The text could not be checked for secrets, so it was not stored. Try again. If that "
            "fails too, the person should reinstall Switchboard.",
            accepted=False,
            gate="secret",
        ) from None
    return finds
