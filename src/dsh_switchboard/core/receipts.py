"""What a tool answers, as compact JSON that fits the host's cap."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from dsh_switchboard.core.text import compact_json

# dsh cuts the middle out of a result above 12,500 tokens, at four UTF-16 units a token.
RESULT_LIMIT = 49_000
# What a page of items may take, leaving room for the receipt's other keys.
PAGE_LIMIT = 46_000
_CUT_MARK = "...(truncated)"

T = TypeVar("T")
Size = Callable[[object], int]


class Receipt(BaseModel):
    """Base of results and of their parts.

    A field that defaults to None appears only when it was given, so `note=None` is a JSON null
    and leaving `note` out leaves the key out.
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
    """The length of a value's JSON, as the host counts it."""
    return _units(compact_json(to_jsonable_python(value)))


def bytes_of(value: object) -> int:
    return len(compact_json(to_jsonable_python(value)).encode())


def page_of(items: Iterable[T], limit: int = PAGE_LIMIT, size: Size = size_of) -> list[T]:
    """The leading items that fit one result. The first always does: `fitted` shortens it."""
    page: list[T] = []
    for item in items:
        limit -= size(item) + 1
        if limit < 0 and page:
            break
        page.append(item)
    return page


def leading(text: str, limit: int = PAGE_LIMIT, size: Size = size_of) -> str:
    """As much of the text's start as fits one result."""
    text = text[: max(limit, 1)]
    while len(text) > 1 and size(text) > limit:
        text = text[: len(text) * 9 // 10]
    return text


def fitted(receipt: dict[str, Any]) -> str:
    """The receipt's JSON, shortened and marked if it is too long. Tools page where they can."""
    text = compact_json(receipt)
    longest = RESULT_LIMIT
    while _units(text) > RESULT_LIMIT:
        longest = longest * 3 // 4
        text = compact_json(_cut(receipt, longest) | {"ok": receipt["ok"], "truncated": True})
    return text


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _cut(value: Any, longest: int) -> Any:
    """Shorten long strings first, and drop items only once the strings are short."""
    if isinstance(value, str):
        length = max(longest, 200)
        return value if len(value) <= length else value[:length] + _CUT_MARK
    if isinstance(value, list):
        return [_cut(item, longest) for item in value[:longest]]
    if isinstance(value, dict):
        return dict(_cut_entries(value, longest))
    return value


def _cut_entries(entries: dict[str, Any], longest: int) -> Iterator[tuple[str, Any]]:
    for _, (key, value) in zip(range(longest * 8), entries.items(), strict=False):
        yield key, _cut(value, longest)
