"""Reads a TOML file of settings, and finds the line that sets a key, for error messages."""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsh_switchboard.core.errors import Refusal

Key = Sequence[str | int]
"""The parts of a dotted key, such as `["tools", "profile"]`."""


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """Return a file's text and its values, which are empty if there is no file.

    A file that cannot be read is refused, with the line at fault.
    """
    text = ""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, tomllib.loads(text)
    except FileNotFoundError:
        return "", {}
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        message = f"{path} is not UTF-8, at line {line}. Save it as UTF-8."
        raise Refusal("bad-config", message) from error
    except (OSError, ValueError, RecursionError) as error:
        # tomllib names no line for a fault at the end, such as an unclosed string.
        last = text.rstrip().count("\n") + 1
        cause = str(error).replace("at end of document", f"at the end of the file, line {last}")
        raise Refusal("bad-config", f"{path} cannot be read: {cause}") from error


def _parts_found(values: Any, key: Key) -> int:
    """Return how many parts of a dotted key, counted from its start, exist in the parsed values."""
    for depth, part in enumerate(key):
        if not isinstance(values, dict) or part not in values:
            return depth
        values = values[part]
    return len(key)


def _read_through(lines: list[str], index: int) -> dict[str, Any]:
    """Parse the file from its start to the end of the statement that includes line `index`."""
    # A statement can span lines, so lines are added until the text parses.
    for end in range(index + 1, len(lines)):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads("\n".join(lines[:end]) + "\n")
    return tomllib.loads("\n".join(lines))


def line_of(text: str, key: Key) -> int | None:
    """Return the number of the line that sets a key or, if the key is missing, opens its table.

    The text must be valid TOML. Returns None if it sets no part of the key.
    """
    parts_in_file = _parts_found(tomllib.loads(text), key)
    if not parts_in_file:
        return None
    lines = text.split("\n")

    def parts_found_by(index: int) -> int:
        return _parts_found(_read_through(lines, index), key)

    # Search for the first line after which as much of the key exists as in the whole file.
    return 1 + bisect_left(range(len(lines)), parts_in_file, key=parts_found_by)
