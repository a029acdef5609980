"""Defines a tool's result, called a receipt, and keeps its JSON within dsh's size limit."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from dsh_switchboard.core.text import compact_json

# dsh cuts the middle out of a result above 12,500 tokens, at four UTF-16 units a token.
RESULT_LIMIT = 49_000
# A page of items may take this much, which leaves room for the receipt's other keys.
PAGE_LIMIT = 46_000
_CUT_MARK = "...(truncated)"

T = TypeVar("T")
Size = Callable[[object], int]
"""A way to measure a value's JSON: `size_of` or `bytes_of`."""


class Receipt(BaseModel):
    """The base class of every tool's result, and of the objects nested in one.

    A field that defaults to None appears only when it was given, so `note=None` is a JSON null and
    leaving `note` out leaves the key out.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        defer_build=True,
    )

    @model_serializer(mode="wrap")
    def _omit_absent(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data: dict[str, Any] = serialize(self)
        for name, field in type(self).model_fields.items():
            if field.default is None and name not in self.model_fields_set:
                data.pop(str(field.serialization_alias), None)
        return data


def size_of(value: object) -> int:
    """Return the length of a value's JSON in UTF-16 units, which is how dsh counts it."""
    return _utf16_units(compact_json(to_jsonable_python(value)))


def bytes_of(value: object) -> int:
    """Return the length of a value's JSON in UTF-8 bytes."""
    return len(compact_json(to_jsonable_python(value)).encode())


def page_of(items: Iterable[T], limit: int = PAGE_LIMIT, size: Size = size_of) -> list[T]:
    """Return as many of the first items as fit in one result.

    The first item is always included. If it is too long by itself, `fitted` shortens it later.
    """
    page: list[T] = []
    room = limit
    for item in items:
        room -= size(item) + len(",")
        if room < 0 and page:
            break
        page.append(item)
    return page


def leading(text: str, limit: int = PAGE_LIMIT, size: Size = size_of) -> str:
    """Return as much of the start of a text as fits in one result."""
    text = text[: max(limit, 1)]
    # A character can take several units in JSON, so a tenth is dropped until the text fits.
    while len(text) > 1 and size(text) > limit:
        text = text[: len(text) * 9 // 10]
    return text


def fitted(receipt: dict[str, Any]) -> str:
    """Return a receipt as JSON text, shortened and marked `truncated` if it is over the limit.

    This is the last resort. A tool that can return its result in pages does so.
    """
    text = compact_json(receipt)
    longest = RESULT_LIMIT
    while _utf16_units(text) > RESULT_LIMIT:
        longest = longest * 3 // 4
        # `ok` is put back, since the hardest cut can drop any key.
        text = compact_json(_cut(receipt, longest) | {"ok": receipt["ok"], "truncated": True})
    return text


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _cut(value: Any, longest: int) -> Any:
    """Return a value with its strings and lists cut to the length `longest`, at any depth.

    Strings keep at least 200 characters, so below that length only lists and objects shrink.
    """
    if isinstance(value, str):
        length = max(longest, 200)
        return value if len(value) <= length else value[:length] + _CUT_MARK
    if isinstance(value, list):
        return [_cut(item, longest) for item in value[:longest]]
    if isinstance(value, dict):
        # An object keeps more entries than a list, so that named fields are the last thing to go.
        entries = list(value.items())[: longest * 8]
        return {key: _cut(item, longest) for key, item in entries}
    return value
