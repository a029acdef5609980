"""The lines that a report consists of, and their form in Markdown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from dsh_switchboard.admin.waiting import Waiting
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, printable

LINES_AT_MOST = 10
_MARKUP = re.compile(r"([\\`*_\[\]<>&~|])")


@dataclass(frozen=True)
class Line:
    """One item of the report, with its next step for a terminal and for the board."""

    text: str
    command: str | None = None
    page: Mapping[str, str] = field(default_factory=dict)
    """The board's view, and its parameters, where the person can see more or act."""
    waiting: Waiting | None = None
    """The thing that waits, if the line is about one. The board shows that with its buttons."""
    is_detail: bool = False
    """Whether it belongs to the line above, as a task does to its team."""


@dataclass(frozen=True)
class Report:
    title: str
    sections: dict[str, list[Line]]


def and_more(count: int) -> str:
    return _("And {count} more.", count=count)


def as_markdown(report: Report) -> str:
    def item(line: Line) -> str:
        text = _MARKUP.sub(r"\\\1", one_line(line.text, 1000))
        # A leading `-`, `#` or `1.` would start a nested list or a heading.
        text = re.sub(r"^(\d*)([-+#.)])", r"\1\\\2", text)
        bullet = "  -" if line.is_detail else "-"
        if line.command is None:
            return f"{bullet} {text}"
        # In Markdown, code is set between more backticks than it has in a row itself.
        longest_run = max(map(len, re.findall("`+", line.command)), default=0)
        fence = "`" * (longest_run + 1)
        return f"{bullet} {text} {fence}{printable(line.command)}{fence}"

    parts = [f"# {report.title}"]
    for heading, lines in report.sections.items():
        parts.append("\n".join([f"## {heading}", "", *map(item, lines)]))
    return "\n\n".join(parts)
