"""Reads and combines dsh's patch files in the way that dsh does.

A patch file is a YAML list of rows. A row either inserts plugins (`insert`), or changes the plugin
that has its `id`. A value can be a JavaScript expression, which is never evaluated here.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from dsh_switchboard.core.language import _
from dsh_switchboard.core.launcher import Row

EXPRESSION = "__jsExpr"
"""The key under which an expression is kept: `!!js code` is read as `{EXPRESSION: "code"}`."""

# A parsed file may hold this many entries and characters in all.
_SIZE_LIMIT = 2**20
_DEPTH_LIMIT = 50
# These are the plain values of YAML 1.2, which dsh uses. PyYAML follows YAML 1.1, in which `off`
# would be false, `12:30` a number and `2026-01-01` a date.
_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(?:0|[1-9][0-9]*)|0x[0-9a-fA-F]+",
    "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?",
    "merge": "<<",
}


class _Loader(yaml.SafeLoader):
    """A YAML loader that reads plain values by `_SCALARS`, and `!!js` as an `EXPRESSION`."""

    # PyYAML files its patterns under a value's first character. Those under None apply to all.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{pattern})\Z"))
            for tag, pattern in _SCALARS.items()
        ]
    }


_Loader.add_constructor("tag:yaml.org,2002:js", lambda _loader, node: {EXPRESSION: str(node.value)})


@dataclass
class Composition:
    """The result of applying a series of patches."""

    inserted: list[Row] = field(default_factory=list)
    """The rows that the patches insert, with the later changes to them applied."""
    others: list[Row] = field(default_factory=list)
    """The changes to rows that these patches did not insert, such as dsh's own."""


def read(path: Path) -> list[Row]:
    """Return the rows of a patch file. Raises OSError if unreadable, and ValueError if invalid."""
    try:
        rows = yaml.load(path.read_bytes(), _Loader) or []
    except (yaml.YAMLError, RecursionError, LookupError, AttributeError) as error:
        # The error's own text is left out, because it quotes the file, which can hold API keys.
        mark = getattr(error, "problem_mark", None)
        where = _(" at line {line}", line=mark.line + 1) if mark else ""
        raise ValueError(
            _("{name} is not valid YAML{where}", name=path.name, where=where)
        ) from None
    _require_bounded(rows, path)
    try:
        # The rows are later passed on as JSON, so this only tries whether they can be.
        json.dumps(rows, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise ValueError(_("{name} holds a value that JSON cannot carry", name=path.name)) from None
    if not _is_rows(rows) or not all(_is_rows(row.get("insert") or []) for row in rows):
        raise ValueError(_("{name} is not a list of rows", name=path.name))
    return list(rows)


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _require_bounded(document: object, path: Path) -> None:
    """Raise ValueError if a parsed document is too large or too deeply nested.

    The file's size does not tell, since YAML aliases let a short file stand for an endless value.
    """
    level = [document]  # These are all the values at one depth.
    size_left = _SIZE_LIMIT
    for _depth in range(_DEPTH_LIMIT):
        containers = [each for each in level if isinstance(each, list | dict)]
        size_left -= sum(len(each) for each in level if isinstance(each, list | dict | str))
        if size_left < 0:
            break
        if not containers:
            return
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise ValueError(_("{name} is too large, or nested too deeply", name=path.name))


def members(row: Row) -> list[Row]:
    """Return the rows inside a group, or none for any other row.

    A group is a row with `group: true`, whose `config` is a list of further rows.
    """
    return row["config"] if row.get("group") and _is_rows(row.get("config")) else []


def flattened(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield each row, followed by the rows inside it at any depth."""
    for row in rows:
        yield row
        yield from flattened(members(row))


def _are_for_different_plugins(patch: Row, target: Row) -> bool:
    names = {row["name"] for row in (patch, target) if isinstance(row.get("name"), str)}
    return len(names) > 1


def compose(patches: Iterable[Row]) -> Composition:
    """Apply patches in order. As in dsh, a later `config` replaces the whole of an earlier one."""
    result = Composition()
    by_id: dict[str, Row] = {}
    for patch in patches:
        target = by_id.get(str(patch["id"])) if "id" in patch else None
        if rows := patch.get("insert"):
            if target and target.get("group"):
                target["config"] = [*members(target), *rows]
            else:
                result.inserted += rows
            by_id |= {str(row["id"]): row for row in flattened(rows) if "id" in row}
        elif target:
            # A change cannot rename a plugin. Its `name` says which plugin it is meant for, so it
            # is ignored if the row with that id has another.
            if not _are_for_different_plugins(patch, target):
                target.update(patch)
        elif "id" in patch:
            result.others.append(patch)
            by_id[str(patch["id"])] = patch
    return result
