"""What a page's address asks for, and one page of a long list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from dsh_switchboard.core.text import printable, trim

T = TypeVar("T")
Context = dict[str, Any]

ROWS = 50
_LONGEST = 300


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    has_more: bool
    parameter: str


class Query:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = {key: trim(printable(value[:_LONGEST])) for key, value in values.items()}
        self._values.pop("after", None)

    def __getitem__(self, name: str) -> str:
        return self._values.get(name, "")

    def number(self, parameter: str = "page") -> int:
        text = self[parameter]
        return max(int(text), 1) if text.isascii() and text.isdigit() and len(text) < 7 else 1

    def skip(self, size: int = ROWS, parameter: str = "page") -> int:
        return (self.number(parameter) - 1) * size

    def page(self, rest: Sequence[T], size: int = ROWS, parameter: str = "page") -> Page[T]:
        """`rest` starts after `skip`, and has more than `size` items if another page follows."""
        return Page(rest[:size], self.number(parameter), len(rest) > size, parameter)

    def page_of(self, whole: Sequence[T], size: int = ROWS, parameter: str = "page") -> Page[T]:
        return self.page(whole[self.skip(size, parameter) :], size, parameter)

    def link(self, view: str, **values: object) -> str:
        return _address({"view": view, **values, "lang": self["lang"]})

    def changed(self, **values: object) -> str:
        return _address({**self._values, **values})


def _address(values: Mapping[str, object]) -> str:
    return "?" + urlencode({key: value for key, value in values.items() if value})
