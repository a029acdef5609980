"""Helpers that compare, shorten and safely show text that users and agents wrote."""

import hashlib
import json
import re
import unicodedata
from typing import Literal

from dsh_switchboard.core.language import _

# This matches control characters, and the marks that reverse the direction of text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# This matches a terminal's escape sequences: those for colour and the cursor, those that carry text
# such as a link, and the short ones.
_ESCAPE_CODE = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|[]P^_][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
# This matches 64 characters in a row that could all be combining marks, such as accents. No real
# writing stacks so many.
_LONG_RUN_OF_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64})")
_VISIBLE_ASCII = "".join(map(chr, range(ord("!"), ord("~") + 1)))


def trim(text: str) -> str:
    """Drop a byte-order mark and the spaces around a name."""
    return text.replace("\ufeff", "").strip()


def well_formed(text: str) -> str:
    """Replace each lone surrogate with U+FFFD, so that the text can be encoded as UTF-8.

    JavaScript leaves a lone surrogate when it cuts a string in the middle of an emoji.
    """
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalize Unicode text in linear time.

    Python sorts a run of combining marks in quadratic time, so a long run is normalized in pieces.
    """
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN_OF_MARKS.split(text))


def fold(text: str) -> str:
    """Return the form in which names are compared.

    Letter case, spaces at either end, and full-width forms of characters make no difference to it.
    """
    return normalized("NFKC", trim(text)).casefold()


def slug(name: str) -> str:
    """Turn a name into one that is safe in a ref, a path and a shell command."""
    return re.sub(r"\W+", "-", fold(name))[:40].strip("-") or "team"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def shorten_between_words(text: str, length: int) -> str:
    """Shorten a text that may be published. The scanner of secrets cannot recognize half a key."""
    if len(text) <= length:
        return text
    kept = text[: length - 1]
    is_in_a_word = text[length - 1] in _VISIBLE_ASCII
    return (kept.rstrip(_VISIBLE_ASCII) if is_in_a_word else kept) + "…"


def shorten_middle(text: str, length: int, for_end: int) -> str:
    """Shorten a text whose end matters too, and keep the last `for_end` characters of it."""
    if len(text) <= length:
        return text
    gap = " … "
    return text[: length - for_end - len(gap)] + gap + text[len(text) - for_end :]


def printable(text: str) -> str:
    """Replace each character that could control a terminal with U+FFFD, the replacement sign."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def without_escape_codes(text: str) -> str:
    """Return a program's output as plain text, with its colours and links taken out."""
    return printable(_ESCAPE_CODE.sub("", text))


def one_line(text: str, length: int) -> str:
    """Return the text as one printable line of at most `length` characters."""
    return shorten(printable(" ".join(text.split())), length)


def as_title(text: str, length: int) -> str:
    """Return the text as `one_line` does, but cut only between words."""
    return shorten_between_words(one_line(text, len(text)), length)


def digest(*values: object) -> str:
    """Return a hash of JSON values, which does not depend on the order of their keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def compact_json(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def sentence(clause: str) -> str:
    """End a clause with the present language's full stop."""
    return _("{clause}.", clause=clause)


def some_of(names: list[str], most: int = 30) -> str:
    """Join the first `most` names with commas, and say how many more there are."""
    more = len(names) - most
    rest = " " + _("and {count} more", count=f"{more:,}") if more > 0 else ""
    return ", ".join(names[:most]) + rest
