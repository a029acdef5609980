"""Reads JSON that a model or another program wrote.

Such JSON can hold what later code would fail on: very deep nesting, or a lone surrogate, which is
left when JavaScript cuts a string in the middle of an emoji.
"""

import json
import re
from typing import Any

from pydantic_core import from_json

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import well_formed

# This is as deep as pydantic's parser goes, and well within what Python can walk and print.
DEPTH_LIMIT = 200
# A whole string is matched as one token, so that the brackets inside it are not counted.
_STRING_OR_BRACKET = re.compile(r'"(?>[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


class TooDeep(ValueError):
    """The JSON is valid, but is nested deeper than `DEPTH_LIMIT`."""

    def __init__(self, shallow: Any) -> None:
        super().__init__(_("it is nested over {limit} deep", limit=DEPTH_LIMIT))
        self.shallow = shallow
        """The parsed value, with null in place of each part that was nested too deeply."""


def read_json(data: bytes | str) -> Any:
    """Parse JSON, and replace each lone surrogate with U+FFFD.

    Raises ValueError if the data is not JSON, and its subclass `TooDeep` if it is nested too
    deeply.
    """
    try:
        return from_json(data)
    except (ValueError, TypeError):
        # pydantic's fast parser also refuses a byte-order mark, a lone surrogate and deep nesting.
        # The slower way below copes with those.
        pass
    text = (
        data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
    )
    shallow = _without_deep_parts(text)
    # Parsing turns an escape such as \ud83d into a real surrogate, which can then be replaced.
    unescaped = json.dumps(json.loads(shallow), ensure_ascii=False)
    value = json.loads(well_formed(unescaped))
    if shallow != text:
        raise TooDeep(value)
    return value


def read_shallow(data: bytes) -> Any:
    """Parse JSON like `read_json`, but put null in place of any part that is nested too deeply."""
    try:
        return read_json(data)
    except TooDeep as deep:
        return deep.shallow


def _without_deep_parts(text: str) -> str:
    """Return JSON text with null in place of each array or object deeper than `DEPTH_LIMIT`."""
    kept: list[str] = []
    start = 0  # The text that is still to be kept begins here.
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == DEPTH_LIMIT + 1:
                kept += [text[start : token.start()], "null"]
                start = len(text)  # If this bracket is never closed, nothing more is kept.
        elif token[0] in ("]", "}"):
            if depth == DEPTH_LIMIT + 1:
                start = token.end()
            depth -= 1
    return "".join([*kept, text[start:]])


def storable(value: Any) -> Any:
    """Return a JSON value with U+FFFD for each NUL and lone surrogate, which a database refuses."""
    if isinstance(value, dict):
        return {storable(key): storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [storable(each) for each in value]
    return well_formed(value).replace("\0", "\ufffd") if isinstance(value, str) else value
