"""Writes files atomically, so that a program that reads one never sees half of it."""

import json
import shutil
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import well_formed

# These are the waits between the tries to rename a file on Windows.
_RETRY_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5)


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses the rename for as long as a reader or a virus scanner has either file open.
    if sys.platform == "win32":
        for seconds in _RETRY_SECONDS:
            with suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(seconds)
    draft.replace(path)


def write_file(path: Path, text: str) -> None:
    """Create or replace a file in one step, keeping its permissions."""
    # Writing to a link's target keeps the link, which may lead into someone's dotfiles.
    path = path.resolve()
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The file may be private, as a client's settings with API keys are. So the draft gets the
        # file's permissions before any text is written to it.
        if path.exists():
            draft.touch(mode=0o600)
            shutil.copymode(path, draft)
        draft.write_text(text, encoding="utf-8")
        _replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise Refusal(
            "write-failed", _("{path} cannot be written: {why}.", path=path, why=error.strerror)
        ) from error


def write_private_file(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    path.touch(mode=0o600)
    write_file(path, text)


def write_json(path: Path, value: object) -> None:
    write_file(path, well_formed(json.dumps(value, indent=2, ensure_ascii=False)) + "\n")
