"""Reads what stands before a task's title on its line: a checkbox, a number and the mark `[P]`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from dsh_switchboard.core.text import fold

Box = Literal["open", "ticked", "optional"]

# A bracket that a link's address follows is no checkbox. Kiro's `*` may be escaped.
_BOX = re.compile(r"\[\s?(?:(?P<tick>[xX✓✔✅√])|[-~])?\s?\](?!\()(?P<optional>\\?\*(?!\S))?\s*+")
_SIDE_BY_SIDE = re.compile(r"(?<![\w`])\[[Pp]\](?!\()\s*+")

_UNITS = (
    "task|iteration|phase|step|stage|milestone|sprint|part|任务|阶段|步骤|迭代"
    "|fase|etapa|tarea|tarefa|étape|tâche|aufgabe|schritt|этап|задача|фаза|フェーズ|タスク"
)
_DIGITS = r"\d{1,6}+[A-Za-z]?+"
_CHINESE = "[一二三四五六七八九十]{1,3}+"
_NUMBER = rf"{_DIGITS}(?>[.-]{_DIGITS}){{0,5}}+"
_CODE = rf"[A-Z]{{1,10}}+-?{_NUMBER}"
_WORD_END = r"(?![A-Za-z0-9])"
_BEFORE_COLON = r"(?=[*_\]]{0,3}\s?[:：])"
# The first of these that matches at the start of a title gives its number.
_NUMBERINGS = [
    re.compile(rf"[^\w`]{{0,8}}?_{{0,2}}(?:{pattern})")  # Emphasis or an emoji may come first.
    for pattern in (
        # "US-001", "T012" and "API-7:", but not "UTF-8 names" or "S3 buckets".
        rf"(?=(?:T-?|US-|TASK-?)\d|[A-Z]++-?0\d|{_CODE}{_BEFORE_COLON})({_CODE}){_WORD_END}",
        # "Task 2a", "Phase 3.1", "Task T1" and "任务 3".
        rf"(?i:{_UNITS})\s{{0,4}}[#-]?({_NUMBER}|{_CODE}){_WORD_END}",
        # "Phase B:" and "Part IV", but not "Stage A Release".
        rf"(?i:{_UNITS})\s{{1,4}}([A-Z]|[IVX]{{2,4}})(?=[*_]{{0,3}}\s?(?:[-:：.(–—]|$))",
        rf"(?:{_UNITS})\s?({_CHINESE})",
        rf"第\s?({_CHINESE}|{_DIGITS})\s?(?:阶段|步骤|步|部分)",
        rf"({_DIGITS})단계",
        # "Story 2:", but not "User Story 2 Validation", which only refers to one.
        rf"(?i:(?:user )?story) ({_NUMBER}){_BEFORE_COLON}",
        # "1.2 Storage", "2. Storage" and "二、存储", but not "3 retries" or "1.5x faster".
        rf"({_DIGITS}(?>\.{_DIGITS}){{1,5}}+)(?<!x)(?![A-Za-z0-9%])",
        rf"({_DIGITS}|{_CHINESE})(?=[.):．）：](?!\d)|、)",
    )
]
_SEPARATOR = re.compile(r"[.)\]:．）：、]?\s*+(?:[-–—:：]++\s++)?")
_EMPHASIS = re.compile(r"\*\*|__|\*")
_UNIT_BEFORE_NAME = re.compile(rf"(?:(?:{_UNITS})s?\s*+)?#?")
_CHINESE_DIGITS = str.maketrans("一二三四五六七八九", "123456789")


@dataclass(frozen=True, slots=True)
class Label:
    """The parts of a heading's or a list item's first line."""

    box: Box | None
    number: str | None
    title: str
    side_by_side: bool


def label_of(text: str) -> Label:
    """Take a line apart. It is given without its `#` or its bullet."""
    box: Box | None = None
    if found := _BOX.match(text):
        box = "ticked" if found["tick"] else "optional" if found["optional"] else "open"
        text = text[found.end() :]
    text, marks = _SIDE_BY_SIDE.subn("", text, count=1)
    text = text.strip()
    for numbering in _NUMBERINGS:
        if found := numbering.match(text):
            return Label(box, found[1], _title_after(found) or text, bool(marks))
    return Label(box, None, text, bool(marks))


def _title_after(number: re.Match[str]) -> str:
    """Return what follows a number, without the end of any emphasis that began before it."""
    rest = number.string[number.end() :]
    if emphasis := _EMPHASIS.search(number[0]):
        rest = rest.replace(emphasis[0], "", 1)
    return _SEPARATOR.sub("", rest, count=1).strip()


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """Return the form in which numbers are compared: "Task 3.", "#3" and "三" are all "3"."""
    key = _UNIT_BEFORE_NAME.sub("", fold(name).strip("`*. 。"), count=1).lstrip("-")
    if re.fullmatch(_CHINESE, key):
        tens, ten, ones = key.translate(_CHINESE_DIGITS).partition("十")
        return f"{tens or 1}{ones or 0}" if ten else tens
    return key
