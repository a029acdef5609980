"""Parses a plan in JSON, finds each task's line, and writes a task's fields as text."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.foreign_json import read_json, storable
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, fold, one_line, trim
from dsh_switchboard.services.plans.plan import (
    TASK_LIMIT,
    DraftTask,
    Reference,
    refusal_at,
    too_many_tasks,
)

VALUE_LIMIT = 500_000
"""The most values in a plan. Each takes some hundred bytes, however short it is in the file."""
_ID_LIMIT = 100
# Values that are nested deeper than this are written as JSON.
_DEPTH_AS_TEXT = 4
_STRING = re.compile(r'"(?>[^"\\]++|\\.)*+"?', re.DOTALL)
_BETWEEN_VALUES = re.compile(r"[\s,:]*+")

Fields = dict[str, Any]


class JsonPlan:
    """A plan's text, and the value that it holds."""

    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        structure, strings = _STRING.subn("", text, count=2 * VALUE_LIMIT)
        if strings == 2 * VALUE_LIMIT or sum(map(structure.count, ",[{")) > VALUE_LIMIT:
            message = _(
                "{source} has over {limit} values. Split the plan.",
                source=source,
                limit=f"{VALUE_LIMIT:,}",
            )
            raise Refusal("too-large", message)
        try:
            self.value = storable(read_json(text))
        except json.JSONDecodeError as error:
            message = _(
                "this is not valid JSON, at column {column}: {why}.",
                column=error.colno,
                why=error.msg,
            )
            raise refusal_at("bad-plan", source, error.lineno, message) from None
        except ValueError as error:
            raise Refusal(
                "bad-plan", _("{source} cannot be read: {error}.", source=source, error=error)
            ) from None

    def _members(self, start: int) -> Iterator[int]:
        """Yield the offset of each thing in the array or object at an offset, keys included."""
        decoder = json.JSONDecoder()
        position = start + 1
        while gap := _BETWEEN_VALUES.match(self.text, position):
            if self.text[gap.end()] in "]}":
                return
            yield gap.end()
            position = decoder.raw_decode(self.text, gap.end())[1]

    def _offset_of(self, path: Sequence[str]) -> int:
        decoder = json.JSONDecoder()
        start = len(self.text) - len(self.text.lstrip())
        for key in path:
            members = self._members(start)
            for key_at, value_at in zip(members, members, strict=True):
                if storable(decoder.raw_decode(self.text, key_at)[0]) == key:
                    start = value_at  # Of a key that is there twice, the last counts.
        return start

    def tasks_at(self, path: Sequence[str]) -> list[tuple[Fields, int]]:
        """Return the objects in the list that some keys lead to, each with its line."""
        values = self.value
        for key in path:
            values = values[key]
        position = self._offset_of(path)
        line = self.text.count("\n", 0, position) + 1
        if not values:
            raise refusal_at("bad-plan", self.source, line, _("there are no tasks in this list."))
        tasks: list[tuple[Fields, int]] = []
        for fields, start in zip(values, self._members(position), strict=True):
            line += self.text.count("\n", position, start)
            position = start
            if len(tasks) == TASK_LIMIT:
                raise too_many_tasks(self.source, line)
            if not isinstance(fields, dict):
                message = _('a task must be an object, such as {"id": 1, "title": "Add coupons"}.')
                raise refusal_at("bad-plan", self.source, line, message)
            tasks.append((fields, line))
        return tasks

    def draft(self, fields: Fields, line: int, *, done: bool, omit: Collection[str]) -> DraftTask:
        """Draft a task. Its description has every field but its id, its title and those to omit."""
        description = as_text(fields, omit={"id", "title", *omit})
        titles = (fields.get(key) for key in ("title", "name", "description"))
        title = next((each for each in map(_scalar, titles) if each), None)
        if title is None:
            raise refusal_at("bad-plan", self.source, line, _('this task has no "title".'))
        number = _scalar(fields.get("id"))
        if len(number) > _ID_LIMIT:
            message = _("this task's id is over {limit} characters long.", limit=_ID_LIMIT)
            raise refusal_at("bad-plan", self.source, line, message)
        return DraftTask(
            number=one_line(number, _ID_LIMIT) or None,
            title=" ".join(title.splitlines()),
            description=description,
            done=done,
            line=line,
            after=_references(fields.get("dependencies") or fields.get("dependsOn"), line),
            after_replaces_order=False,
        )


def _scalar(value: object) -> str:
    """Return a string or a number as text, and any other value as an empty text."""
    if isinstance(value, float) and value.is_integer():  # Some programs write 1 as 1.0.
        value = int(value)
    return trim(str(value)) if isinstance(value, str | int | float) else ""


def _references(value: object, line: int) -> list[Reference]:
    if not isinstance(value, list):  # A model may write a list as text, such as "1, 2".
        value = re.findall(r'[^\s,\[\]"]+', str(value or "")[:10_000])
    names = dict.fromkeys(_scalar(each) or compact_json(each) for each in value)
    return [Reference(name, line) for name in names]


def word(value: object) -> str:
    """Return a value such as a status in the form in which it is compared."""
    return fold(_scalar(value))


def as_text(fields: Fields, *, omit: Collection[str] = ()) -> str:
    """Write an object for an agent to read: its `description`, and then each other field."""
    kept = {key: value for key, value in fields.items() if key not in omit}
    opening = kept.pop("description") if isinstance(kept.get("description"), str) else ""
    return "\n\n".join(filter(None, [opening.strip(), *_labelled(kept, 0)]))


def _labelled(fields: Fields, depth: int) -> Iterator[str]:
    for key, value in fields.items():
        if text := _written(value, depth + 1):
            is_block = isinstance(value, list | dict) or "\n" in text
            yield f"{key}:\n{text}" if is_block else f"{key}: {text}"


def _written(value: object, depth: int) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, dict) and depth <= _DEPTH_AS_TEXT:
        return "\n".join(_labelled(value, depth))
    if isinstance(value, list) and depth <= _DEPTH_AS_TEXT:
        items = filter(None, (_written(each, depth + 1) for each in value))
        return "\n".join("- " + each.replace("\n", "\n  ") for each in items)
    return compact_json(value)
