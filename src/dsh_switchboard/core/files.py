"""Replacing a file in one step, since another program may be reading it."""

import json
import uuid
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.errors import Refusal


def write_file(path: Path, text: str) -> None:
    path = path.resolve()  # A link, as into someone's dotfiles, stays a link.
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise Refusal("write-failed", f"{path} cannot be written: {error.strerror}.") from error


def write_json(path: Path, value: object) -> None:
    write_file(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
