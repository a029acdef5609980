"""Reading JSON that a model or another program wrote, so that later code can handle all of it."""

import json
import re
from typing import Any

from pydantic_core import from_json

from dsh_switchboard.core.text import well_formed

# As far as pydantic's parser goes, and well within what Python can walk and print.
DEPTH_LIMIT = 200
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


class TooDeep(ValueError):
    def __init__(self, shallow: Any) -> None:
        super().__init__(f"it is nested over {DEPTH_LIMIT} deep")
        self.shallow = shallow
        """The value, with null for whatever lay deeper."""


def read_json(data: bytes | str) -> Any:
    """Raises ValueError for what is not JSON. Half an emoji becomes a replacement character."""
    try:
        return from_json(data)
    except (ValueError, TypeError):
        pass  # The quick parser also refuses a byte-order mark, half an emoji and deep nesting.
    text = (
        data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
    )
    shallow = _without_depths(text)
    value = json.loads(well_formed(json.dumps(json.loads(shallow), ensure_ascii=False)))
    if shallow != text:
        raise TooDeep(value)
    return value


def read_shallow(data: bytes) -> Any:
    """For a reader that must act on the rest: whatever lies too deep becomes null."""
    try:
        return read_json(data)
    except TooDeep as deep:
        return deep.shallow


def _without_depths(text: str) -> str:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == DEPTH_LIMIT + 1:
                kept += [text[start : token.start()], "null"]
                start = len(text)
        elif token[0] in ("]", "}"):
            if depth == DEPTH_LIMIT + 1:
                start = token.end()
            depth -= 1
    return "".join([*kept, text[start:]])


def storable(value: Any) -> Any:
    """A JSON value without NUL, which PostgreSQL cannot store, or half an emoji."""
    if isinstance(value, dict):
        return {storable(key): storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [storable(each) for each in value]
    return well_formed(value).replace("\0", "\ufffd") if isinstance(value, str) else value
