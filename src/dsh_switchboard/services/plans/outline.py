"""Finds the headings, list items and lines of text in a Markdown plan, with a CommonMark parser.

Each has its offsets in the plan, so that a reader can cut out what belongs to it as it is written.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.services.plans import skeleton
from dsh_switchboard.services.plans.labels import Label, label_of
from dsh_switchboard.services.plans.plan import refusal_at
from dsh_switchboard.services.plans.skeleton import Line

# These bound the time and the memory that the parser takes.
LINE_LIMIT = 500_000
"""The most lines in a plan's skeleton."""
BLOCK_LIMIT = 250_000
"""The most headings, lists, paragraphs and code blocks in a plan's skeleton."""
LIST_TOKEN_LIMIT = 400_000
"""The most tokens in one list, all of which are held at once. An item has five or more."""
# A list nested deeper than this is text of the item that it is in.
_LIST_DEPTH = 12
# The parser is given only so much of a line, since the start of a line decides what it is.
_LINE_START = 200

_FRONT_MATTER = re.compile(r"---[ \t]*+\n(?=[\w-]++:)(?>(?!---|- \[).*+\n){1,200}+---[ \t]*+\n")
_MARKERS = re.compile(r"\s*+(?>(?:[-*+]|\d{1,9}[.)])(?:\s++|$|(?=\[)))*+")
_BULLET_TOUCHING_BOX = re.compile(r"^( *+[-*+])(?=\[[ xX]\])")
_BULLET_BEFORE_BOX = re.compile(r"^[-*] (?=\[)")
_CHECKBOX_LINE = re.compile(r"^ *+[-*+] \[ \]", re.MULTILINE)


@dataclass(kw_only=True, slots=True)
class Block:
    """A heading with all that is under it, or a list item with all that is nested in it."""

    label: Label
    text: str
    """Its first line, without the `#` or the bullet."""
    line: int
    start: int
    body: int
    """The offset of what follows its first line."""
    end: int
    heading: "Heading | None"
    """The nearest heading that it is under."""


@dataclass(kw_only=True, slots=True)
class Heading(Block):
    level: int


@dataclass(kw_only=True, slots=True)
class Item(Block):
    parent: "Item | None"
    ordinal: str | None
    """Its number as written, if its list is numbered."""
    opens_list: bool


@dataclass
class Outline:
    headings: list[Heading] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    text_lines: list[Line] = field(default_factory=list)
    """The skeleton's lines that are in no code block or comment, each without its bullet."""


def _before_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Let the builder see the parser's progress. As a rule of the parser, this matches nothing."""
    state.env["builder"].before_block(state, start)
    return False


def _shallow_list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    # At the parser's own limit of depth, it would skip all the rest of the plan.
    is_too_deep = state.level >= 2 * _LIST_DEPTH  # A list and its item are a level each.
    return (silent or not is_too_deep) and rules_block.list_block(state, start, end, silent)


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    # Any other HTML, such as `<details>`, would hide the tasks up to the next blank line.
    is_comment = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
    return is_comment and rules_block.html_block(state, start, end, silent)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * _LIST_DEPTH + 2})
    # A quotation is left as a paragraph, so it holds no tasks.
    parser.disable(["inline", "text_join", "reference", "blockquote"])
    rules = parser.block.ruler
    rules.before("code", "progress", _before_block)
    rules.at("list", _shallow_list, {"alt": ["paragraph"]})
    rules.at("html_block", _comment, {"alt": ["paragraph"]})
    return parser


def _for_parser(line: str) -> str:
    """Return the start of a line, with the slips corrected that would hide a task in it."""
    start = line[:_LINE_START].replace("\xa0", " ").replace("\u3000", "  ")
    if len(line) > _LINE_START:
        start += " -->" if "-->" in line else " …"
    return _BULLET_TOUCHING_BOX.sub(r"\1 ", start)


def _too_large(source: str, line: Line) -> Refusal:
    message = _(
        "by here the plan has too many list items, headings and lines of code to read. Move its "
        "long lists and listings to files of their own."
    )
    return refusal_at("too-large", source, line.number, message)


def outline_of(text: str, source: str) -> Outline:
    front_matter = _FRONT_MATTER.match(text)
    wanted = skeleton.lines_of(text, front_matter.end() if front_matter else 0)
    lines = list(islice(wanted, LINE_LIMIT + 1))
    if len(lines) > LINE_LIMIT:
        raise _too_large(source, lines[-1])
    builder = _Builder(text, lines, source)
    shortened = "".join(f"{_for_parser(line.text)}\n" for line in lines)
    if last_tokens := _parser().parse(shortened, {"builder": builder}):
        _require_closed(last_tokens[-1], lines, source)
        builder.add(last_tokens)
    return builder.outline


def _require_closed(last: Token, lines: list[Line], source: str) -> None:
    """Refuse a code block or a comment that hides tasks only because its end is missing."""
    if last.map is None or not _CHECKBOX_LINE.search(last.content):
        return
    first, end = last.map
    # A fence's content is all of its lines but the opening one and, if there is one, the closing.
    is_open_fence = last.type == "fence" and last.content.count("\n") == end - first - 1
    if is_open_fence or (last.type == "html_block" and "-->" not in last.content):
        what = _("code block") if is_open_fence else _("comment")
        message = _(
            "this {what} is never closed, so it hides the checkboxes after it. Close it.", what=what
        )
        raise refusal_at("bad-plan", source, lines[first].number, message)


class _Builder:
    """Turns the parser's tokens into an outline."""

    def __init__(self, text: str, lines: list[Line], source: str) -> None:
        self._text, self._source = text, source
        self._blocks = 0
        self._lines = [*lines, Line(0, len(text), "")]  # The last block ends at this extra line.
        self.outline = Outline()
        self._heading: Heading | None = None
        self._open_items: list[Item] = []

    def before_block(self, state: StateBlock, start: int) -> None:
        """Enforce the limits, and take the finished tokens from the parser to free their memory."""
        self._blocks += 1
        if self._blocks > BLOCK_LIMIT or len(state.tokens) > LIST_TOKEN_LIMIT:
            raise _too_large(self._source, self._lines[start])
        if state.level == 0:
            self.add(state.tokens)
            state.tokens.clear()

    def add(self, tokens: list[Token]) -> None:
        for index, token in enumerate(tokens):
            if token.type == "list_item_close":
                self._open_items.pop()
            if token.map is None:
                continue
            first, end = token.map
            if token.type == "list_item_open":
                opens_list = tokens[index - 1].type != "list_item_close"
                self._add_item(first, end, token.info or None, opens_list)
            elif token.type == "heading_open" and self._is_section(token, first, end):
                self._add_heading(first, end, int(token.tag[1]))
            elif token.type in ("paragraph_open", "heading_open"):
                self.outline.text_lines += (
                    line._replace(text=_without_markers(line.text))
                    for line in self._lines[first:end]
                )

    def _is_section(self, heading: Token, first: int, end: int) -> bool:
        """Return whether a heading opens a section of the plan.

        CommonMark also makes a heading of any text with `---` below it, though the writer has
        mostly meant a rule there. Such a heading counts only if it is one line, and is not a line
        such as `after: 2`.
        """
        if heading.level > 0:
            return False
        if heading.markup != "-":
            return True
        text = self._lines[first].text
        is_one_line = self._lines[end - 1].number == self._lines[first].number + 1
        return is_one_line and (label_of(text).number is not None or not re.search("[:：]", text))

    def _after(self, line: Line) -> int:
        return self._text.find("\n", line.start) + 1 or len(self._text)

    def _add_heading(self, first: int, end: int, level: int) -> None:
        line = self._lines[first]
        while self._heading and self._heading.level >= level:
            self._heading.end = line.start
            self._heading = self._heading.heading
        text = _BULLET_BEFORE_BOX.sub("", line.text.strip().lstrip("#").strip())
        if text.rstrip("#").endswith(" "):  # A heading may end in `#` too.
            text = text.rstrip("#").rstrip()
        is_underlined_line = self._lines[end - 1].number == line.number + 1
        self._heading = Heading(
            label=label_of(text),
            text=text,
            line=line.number,
            start=line.start,
            body=self._after(self._lines[end - 1] if is_underlined_line else line),
            end=len(self._text),
            heading=self._heading,
            level=level,
        )
        self.outline.headings.append(self._heading)

    def _add_item(self, first: int, end: int, ordinal: str | None, opens_list: bool) -> None:
        line = self._lines[first]
        parent = self._open_items[-1] if self._open_items else None
        if parent and parent.start == line.start:  # Two bullets on one line make one item.
            self._open_items.append(parent)
            return
        text = _without_markers(line.text)
        item = Item(
            label=label_of(text),
            text=text,
            line=line.number,
            start=line.start,
            body=self._after(line),
            end=self._lines[end].start,
            heading=self._heading,
            parent=parent,
            ordinal=ordinal,
            opens_list=opens_list,
        )
        self._open_items.append(item)
        self.outline.items.append(item)


def _without_markers(line: str) -> str:
    return _MARKERS.sub("", line, count=1)
