"""Replacing a file in one step, since another program may be reading it."""

import json
import shutil
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import well_formed

_RETRY_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5)


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses for as long as a reader or a virus scanner has either file open.
    for seconds in _RETRY_SECONDS if sys.platform == "win32" else ():
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(seconds)
    draft.replace(path)


def write_file(path: Path, text: str) -> None:
    path = path.resolve()  # A link, as into someone's dotfiles, stays a link.
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():  # It may be private, since a client's settings can hold keys.
            draft.touch(mode=0o600)
            shutil.copymode(path, draft)
        draft.write_text(text, encoding="utf-8")
        _replace(draft, path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise Refusal("write-failed", f"{path} cannot be written: {error.strerror}.") from error


def write_json(path: Path, value: object) -> None:
    write_file(path, well_formed(json.dumps(value, indent=2, ensure_ascii=False)) + "\n")
