"""Reads a TOML file of settings, and finds the line that sets a key, for error messages."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

Key = Sequence[str | int]
"""The parts of a dotted key, such as `["tools", "profile"]`."""

# A whole string or comment is one token, so that the brackets and line breaks in it do not count.
_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?>\\.|[^\\"])*+"'  # These are the strings with escapes.
    r"|'''.*?'{3,5}|'[^']*+'|#[^\n]*+|[\[\]{}\n]",
    re.DOTALL,
)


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
        message = _("{path} is not UTF-8, at line {line}. Save it as UTF-8.", path=path, line=line)
        raise Refusal("bad-config", message) from error
    except (OSError, ValueError, RecursionError) as error:
        # tomllib names no line for a fault at the end, such as an unclosed string.
        last = text.rstrip().count("\n") + 1
        cause = str(error).replace(
            "at end of document", _("at the end of the file, line {line}", line=last)
        )
        raise Refusal(
            "bad-config", _("{path} cannot be read: {error}", path=path, error=cause)
        ) from error


def _parts_found(values: Any, key: Key) -> int:
    """Return how many parts of a dotted key, counted from its start, exist in the parsed values."""
    for depth, part in enumerate(key):
        if not isinstance(values, dict) or part not in values:
            return depth
        values = values[part]
    return len(key)


def _statement_ends(text: str) -> list[int]:
    """Return the offset after each line break that is in no string, array or inline table."""
    ends, depth = [], 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and not depth:
            ends.append(token.end())
    return ends


def line_of(text: str, key: Key) -> int | None:
    """Return the number of the line that sets a key or, if the key is missing, opens its table.

    The text must be valid TOML. Returns None if it sets no part of the key.
    """
    parts_in_file = _parts_found(tomllib.loads(text), key)
    if not parts_in_file:
        return None
    starts = [0, *_statement_ends(text)]

    def parts_found_before(offset: int) -> int:
        return _parts_found(tomllib.loads(text[:offset]), key)

    # Search for the first statement after which as much of the key exists as in the whole file.
    after = bisect_left(starts, parts_in_file, key=parts_found_before)
    return text.count("\n", 0, starts[after - 1]) + 1
