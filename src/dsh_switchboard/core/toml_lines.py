"""Finding the line of a TOML file that sets a key, which `tomllib` does not say."""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

Key = Sequence[str | int]


def _depth(values: Any, key: Key) -> int:
    """How many parts of the key, from its start, lead to something."""
    for depth, part in enumerate(key):
        if not isinstance(values, dict) or part not in values:
            return depth
        values = values[part]
    return len(key)


def _read_through(lines: list[str], index: int) -> dict[str, Any]:
    """What the file has set by the end of the statement that this line belongs to."""
    for end in range(index + 1, len(lines)):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads("\n".join(lines[:end]) + "\n")
    return tomllib.loads("\n".join(lines))


def line_of(text: str, key: Key) -> int | None:
    """The number of the line that sets the key or, for a missing key, that opens its table.

    The text must be valid TOML. Returns None if it sets no part of the key.
    """
    depth, lines = _depth(tomllib.loads(text), key), text.split("\n")
    if not depth:
        return None
    return 1 + bisect_left(
        range(len(lines)), depth, key=lambda index: _depth(_read_through(lines, index), key)
    )
