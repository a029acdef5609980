"""Reads the lines by which a task in Markdown says how it is run, such as `after:` and `check:`.

The same words also start ordinary sentences, which must stay prose.
"""

import re

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.services.checks.limits import problem_with_commands
from dsh_switchboard.services.plans.plan import DraftTask, Reference, refusal_at
from dsh_switchboard.services.plans.skeleton import Line

_KEY = re.compile(
    r"(?P<emphasis>[*_]{0,2}+)(?P<key>after|before|role|check|tests?)"
    r"(?:(?P=emphasis)\s*+[:：]|\s*+[:：](?P=emphasis))\s*+",
    re.IGNORECASE,
)
_LIST_SEPARATOR = re.compile(r"[,;，；、&和]|\band\b", re.IGNORECASE)
_AFTER_LIMIT = 10_000
_NOTHING = ("none", "nothing", "-", "无")
_MAY_CHANGE = re.compile(r"may[\s_-]+change")
_ROLE_NAME = re.compile(r"[^\s,:，。]{1,100}")


def code_span(text: str) -> str | None:
    """Return what is inside a text that is one code span, or None for any other text."""
    ticks = text[: len(text) - len(text.lstrip("`"))]
    inside = text[len(ticks) : -len(ticks)]
    if not ticks or not text.endswith(ticks) or inside.endswith("`") or ticks in inside:
        return None
    return inside.strip() or None


def apply(task: DraftTask, lines: list[Line], source: str) -> None:
    """Set what the lines of text that belong to a task say about how it is run."""
    keyed = [(found, line.number) for line in lines if (found := _KEY.match(line.text))]
    # "Before: slow" and "After: fast" describe a change, and name no task.
    compares = any(found["key"].lower() == "before" for found, _line in keyed)
    room = _AFTER_LIMIT
    for found, line in keyed:
        key, value = found["key"].lower(), found.string[found.end() :]
        if key == "check" and (command := code_span(value.rstrip(".。"))):
            add_check(task.checks, command, source, line)
        elif key == "role" and _ROLE_NAME.fullmatch(name := value.strip("`*.。")):
            _set_role(task, fold(name), source, line)
        elif key.startswith("test") and _MAY_CHANGE.fullmatch(fold(value).strip("`*_.。")):
            task.tests_may_change = True
        elif key == "after" and value:
            room -= len(value)
            if room >= 0:
                _add_references(task, value, line, may_be_prose=compares)
            elif not compares:
                message = _(
                    "a task's `after:` lines can have at most {limit} characters.",
                    limit=f"{_AFTER_LIMIT:,}",
                )
                raise refusal_at("too-large", source, line, message)


def add_check(checks: list[str], command: str, source: str, line: int) -> None:
    if command not in checks:
        checks.append(command)
    if problem := problem_with_commands(checks):
        raise refusal_at("too-large", source, line, f"{problem}.")


def _set_role(task: DraftTask, name: str, source: str, line: int) -> None:
    if task.role not in (None, name):
        message = _(
            "this task already has the role {role}. Give it only one.",
            role=one_line(task.role, 100),
        )
        raise refusal_at("bad-plan", source, line, message)
    task.role = name


def _add_references(task: DraftTask, value: str, line: int, *, may_be_prose: bool) -> None:
    if fold(value).strip("`*.。") in _NOTHING:
        task.follows = False
        return
    names = dict.fromkeys(each.strip() for each in _LIST_SEPARATOR.split(value))
    task.after += (Reference(name, line, may_be_prose) for name in names if name)
