"""Picks out the lines of a Markdown plan that give it its structure.

The CommonMark parser takes minutes and gigabytes for millions of lines. But in a run of lines of
plain text that are all indented alike, only the first can open or close a block. The same holds
for blank lines, and nearly so for plain bullets, which are never tasks. So the parser is given
only the first line of each such run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A line is plain if it starts no block, no checkbox and no line such as `after:`, ends no comment,
# and has no heading's underline below it.
_PLAIN = r"""
    (?! [*_]{0,2} (?i:after|before|role|check) \b )
    (?: [^-*+\#`~<=_\[\s\d] | [*_]{1,2}[^\W_] | \d++[^.)\n] )
    (?> [^-\n]++ | -(?!->) )*+ \n
    (?! [ \t]*+ (?:-++|=++) [ \t]*+ $ )
"""
_PREFIX = r"(?P<prefix> [ \t]*+ (?>[-*+][ \t]++)?+ )"
_BLANKS = r"(?> [^\S\n]*+ \n )"
_FLAGS = re.VERBOSE | re.MULTILINE
_BLANK_RUN = re.compile(rf"{_BLANKS}++", _FLAGS)
_PLAIN_RUN = re.compile(rf"{_PREFIX} {_PLAIN} (?> (?P=prefix) {_PLAIN} )*+", _FLAGS)
# A line that comes straight after a list item is part of it, however little it is indented, and
# the next paragraph is not. So only a run that starts a paragraph may go on over blank lines.
_PLAIN_PARAGRAPHS = re.compile(
    rf"{_PREFIX} {_PLAIN} (?> {_BLANKS}*+ (?P=prefix) {_PLAIN} )*+", _FLAGS
)
_ANY_LINE = re.compile(r".*+\n?")


class Line(NamedTuple):
    number: int
    """The line's number in the plan, from 1."""
    start: int
    """The offset in the plan at which it starts."""
    text: str


def lines_of(text: str, start: int) -> Iterator[Line]:
    """Yield the lines that decide a text's structure, from an offset on."""
    number = text.count("\n", 0, start) + 1
    plain = _PLAIN_PARAGRAPHS
    while start < len(text):
        line = _ANY_LINE.match(text, start)
        assert line is not None
        yield Line(number, start, line[0].rstrip())
        blanks = _BLANK_RUN.match(text, start)
        end = (blanks or plain.match(text, start) or line).end()
        plain = _PLAIN_PARAGRAPHS if blanks else _PLAIN_RUN
        number += text.count("\n", start, end)
        start = end
