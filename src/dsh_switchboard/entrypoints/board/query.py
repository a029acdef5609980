"""Reads the parameters in a board page's address, builds links, and cuts long lists into pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from dsh_switchboard.core.text import printable, trim

T = TypeVar("T")
Context = dict[str, Any]
"""The values that a view hands to its template."""

ROWS = 50
"""The usual number of items on a page."""
_VALUE_LENGTH_LIMIT = 300
_PAGE_DIGITS_LIMIT = 6


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    has_more: bool
    parameter: str
    """The parameter that holds this list's page number. Each list in a view has its own."""


class Query:
    """The parameters of a page's address. A missing one reads as an empty string."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = {
            key: trim(printable(value[:_VALUE_LENGTH_LIMIT])) for key, value in values.items()
        }
        # A page that refreshes itself adds `after=REVISION`, which must not get into its links.
        self._values.pop("after", None)

    def __getitem__(self, name: str) -> str:
        return self._values.get(name, "")

    def number(self, parameter: str = "page") -> int:
        """Return the number of the page that is asked for, counted from 1."""
        text = self[parameter]
        is_number = text.isascii() and text.isdigit() and len(text) <= _PAGE_DIGITS_LIMIT
        return max(int(text), 1) if is_number else 1

    def skip(self, size: int = ROWS, parameter: str = "page") -> int:
        """Return how many items come before the page that is asked for."""
        return (self.number(parameter) - 1) * size

    def page(self, rest: Sequence[T], size: int = ROWS, parameter: str = "page") -> Page[T]:
        """Make a page from a list that already leaves out the items of the earlier pages.

        Pass more than `size` items if there are more, so that the page links to the next one.
        """
        has_more = len(rest) > size
        return Page(rest[:size], self.number(parameter), has_more, parameter)

    def page_of(self, whole: Sequence[T], size: int = ROWS, parameter: str = "page") -> Page[T]:
        """Cut the page that is asked for out of a whole list."""
        return self.page(whole[self.skip(size, parameter) :], size, parameter)

    def link(self, view: str, **values: object) -> str:
        """Return the address of a view with these parameters, in the same language."""
        return _address({"view": view, **values, "lang": self["lang"]})

    def changed(self, **values: object) -> str:
        """Return the present address, with these parameters changed."""
        return _address({**self._values, **values})


def _address(values: Mapping[str, object]) -> str:
    return "?" + urlencode({key: value for key, value in values.items() if value})
