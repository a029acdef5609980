"""dsh's patch files, read as dsh reads them. No expression in them is evaluated."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from dsh_switchboard.core.launcher import Row

EXPRESSION = "__jsExpr"
"""The only key of the object that dsh makes of a `!!js` expression."""

_SIZE_LIMIT = 2**20
_DEPTH_LIMIT = 50
# YAML 1.2. In PyYAML's 1.1, `off` is false, `12:30` a number and `2026-01-01` a date.
_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(?:0|[1-9][0-9]*)|0x[0-9a-fA-F]+",
    "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?",
    "merge": "<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{pattern})\Z"))
            for tag, pattern in _SCALARS.items()
        ]
    }


_Loader.add_constructor("tag:yaml.org,2002:js", lambda _, node: {EXPRESSION: str(node.value)})


@dataclass
class Composition:
    inserted: list[Row] = field(default_factory=list)
    """With the later changes to them applied."""
    others: list[Row] = field(default_factory=list)
    """Changes to rows that come from elsewhere."""


def read(path: Path) -> list[Row]:
    """Raises OSError or ValueError."""
    try:
        rows = yaml.load(path.read_bytes(), _Loader) or []
    except (yaml.YAMLError, RecursionError, LookupError, AttributeError) as error:
        # The error's own text quotes the file, which can hold keys.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ValueError(f"{path.name} is not valid YAML{where}") from None
    _require_bounded(rows, path)
    try:
        json.dumps(rows, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise ValueError(f"{path.name} holds a value that JSON cannot carry") from None
    if not _is_rows(rows) or not all(_is_rows(row.get("insert") or []) for row in rows):
        raise ValueError(f"{path.name} is not a list of rows")
    return list(rows)


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _require_bounded(document: object, path: Path) -> None:
    """With aliases, a short file can stand for a huge or an endless one."""
    level, left = [document], _SIZE_LIMIT
    for _ in range(_DEPTH_LIMIT):
        nested = [each for each in level if isinstance(each, list | dict)]
        left -= sum(len(each) for each in level if isinstance(each, list | dict | str))
        if left < 0:
            break
        if not nested:
            return
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(f"{path.name} is too large, or nested too deeply")


def members(row: Row) -> list[Row]:
    """The rows inside a group."""
    return row["config"] if row.get("group") and _is_rows(row.get("config")) else []


def flattened(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        yield row
        yield from flattened(members(row))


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
            # A name in a change only says which plugin it is meant for.
            if (
                len({each["name"] for each in (patch, target) if isinstance(each.get("name"), str)})
                < 2
            ):
                target.update(patch)
        elif "id" in patch:
            result.others.append(patch)
            by_id[str(patch["id"])] = patch
    return result
