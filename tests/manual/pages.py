"""Reads the examples in a page of the manual, and compares their output with a real one.

A `sh` block holds commands. A `console` block holds commands after `$ `, each with its output, in
which `…` stands for whatever is left out. A block with `title="NAME"` is a file to write, and one
with `title="Chat: NAME"` a prompt for that session.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"

_WIDTH = 100
# These differ from one run to the next: costs, which follow the order of events; commits; dates,
# times and spans; the window that suits the machine; ports, process ids and git's version.
_VARYING = (
    r'(?:\$|(?<="usd": ))\d+\.(?!00\b)\d+',
    r"(?<![\w-])[0-9a-f]{7,40}(?![\w-])",
    r"\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?",
    r"\d+:\d\d(?::\d\d)?(?!\d)",
    r"(?<![\w.])\d+(?:\.\d+)? ?(?:(?:ms|s|min)\b|秒)",
    r"(?m:^(?:Window:|并行检查:).*)",
    r"127\.0\.0\.1:\d+",
    r"(?:process|kill|pid) \d+",
    r"git \d+\.\d+[\d.]*",
)


@dataclass
class Block:
    language: str
    title: str | None
    text: str
    lines: range
    """The numbers of its lines in the page, without the fences."""


@dataclass
class Example:
    command: str
    output: str | None
    """None if the page does not show it."""


def blocks_of(page):
    for token in MarkdownIt().parse((DOCS / page).read_text("utf-8")):
        if token.type == "fence":
            title = re.search(r'title="(.*)"', token.info)
            lines = range(token.map[0] + 1, token.map[1] - 1)
            yield Block(token.info.partition(" ")[0], title and title[1], token.content, lines)


def examples_in(block):
    if block.language == "sh":
        return [Example(line, None) for line in re.findall(r"(?:.*\\\n)*.+", block.text)]
    if block.language != "console":
        return []
    found = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
    return [Example(command, output.rstrip()) for command, output in found]


def _steady(text):
    """Return the text with one space for any white space, and a mark for each varying value."""
    return " ".join(re.sub("|".join(_VARYING), "#", text).split())


def agrees(shown, printed):
    """Return whether a page shows what a command has printed."""
    pieces = (re.escape(piece.strip()) for piece in _steady(shown).split("…"))
    return bool(re.fullmatch(".*?".join(pieces), _steady(printed)))


def folded(printed):
    """Return output with its long lines broken between words, except for the rows of tables."""

    def fold(line):
        if "  " in line.strip():
            return line
        indent = " " * (len(line) - len(line.lstrip()))
        unbroken = {"break_long_words": False, "break_on_hyphens": False}
        return textwrap.fill(line, _WIDTH, subsequent_indent=indent, **unbroken)

    return "\n".join(map(fold, printed.split("\n")))


def rewrite(page, changed):
    """Replace blocks of a page. `changed` has each of them with its new examples, in order."""
    lines = (DOCS / page).read_text("utf-8").split("\n")
    for block, examples in reversed(changed):
        parts = (f"$ {each.command}\n{each.output}".rstrip() for each in examples)
        lines[block.lines.start : block.lines.stop] = "\n".join(parts).split("\n")
    (DOCS / page).write_text("\n".join(lines), "utf-8")
