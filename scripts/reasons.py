"""Generates docs/reference/reasons.md: the source's reason codes, with reasons.yaml's meanings."""

from pathlib import Path

import yaml

from scripts import surface

PATH = Path(__file__).parents[1] / "docs" / "reference" / "reasons.md"
_INTRODUCTION = """# Reason codes

Use this page to look up why a session's tool call was refused. A failed call has a `reason`, which never changes, and an `error` that says what to do. For example, a session that claims a task which another member holds gets the reason `already-claimed`.

`make generate` writes this page. Codes of dsh's own, such as `session/not-found`, are passed on as they are.

| Code | Meaning |
|---|---|
"""  # noqa: E501


def render():
    meanings = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    codes = sorted(line.split()[1] for line in surface.current() if line.startswith("reason "))
    return _INTRODUCTION + "".join(f"| `{code}` | {meanings[code]} |\n" for code in codes)
