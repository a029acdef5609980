"""Finds the line of a TOML file that sets a key, for error messages. `tomllib` does not say."""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

Key = Sequence[str | int]
"""The parts of a dotted key, such as `["tools", "profile"]`."""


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
