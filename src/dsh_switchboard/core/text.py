"""Comparing, shortening and showing text that users and agents wrote."""

import hashlib
import json
import re
import unicodedata
from typing import Literal

# Control characters, and the marks that reorder what a terminal or a page shows.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A terminal's commands: those for colour and the cursor, those that carry a text, and short ones.
_ESCAPE_CODE = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|[]P^_][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])"
)
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
# Every character that can count as a combining mark is in this class. No script stacks so many.
_LONG_RUN_OF_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64})")


def trim(text: str) -> str:
    """Drop a byte-order mark and the spaces around a name."""
    return text.replace("\ufeff", "").strip()


def well_formed(text: str) -> str:
    """Text that UTF-8 can hold. JavaScript writes half an emoji without complaint."""
    return text if text.isascii() else _HALF_A_PAIR.sub("\ufffd", text)


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Python sorts a run of combining marks in quadratic time, so a long run goes in pieces."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN_OF_MARKS.split(text))


def fold(text: str) -> str:
    """The form in which names are compared: width, letter case and stray spaces do not count."""
    return normalized("NFKC", trim(text)).casefold()


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def printable(text: str) -> str:
    """Text that cannot command a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def without_escape_codes(text: str) -> str:
    """Return a program's output as plain text, with its colours and links taken out."""
    return printable(_ESCAPE_CODE.sub("", text))


def one_line(text: str, length: int) -> str:
    return shorten(printable(" ".join(text.split())), length)


def digest(*values: object) -> str:
    """A hash by which to know the same JSON values again."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def compact_json(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def some_of(names: list[str], most: int = 30) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
