"""Imports dsh-forge's settings for choosing models: its plan, and its series of models.

They are the `config` of the row for the plugin `modelroute`, in one of dsh's patch files.
"""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dsh_switchboard.admin.importer.reading import Reader, Record, shaped
from dsh_switchboard.core import patches
from dsh_switchboard.core.text import compact_json

# This matches a JavaScript regular expression that only lists words, such as `/^(gpt|o3)/i`.
_LITERAL = re.compile(r"/\^?(?:\((?:\?:)?([\w|-]+)\)|([\w|^-]+))/[a-z]*")


def _words(match: object) -> object:
    """Return the words by which a series is recognised.

    Our series match whole words, so a regular expression is accepted only if it lists words.
    """
    if isinstance(match, dict):
        literal = _LITERAL.fullmatch(str(match.get(patches.EXPRESSION)).strip())
        if literal is None:
            raise ValueError("is not a list of words. Add the series to [models.series] by hand")
        return (literal[1] or literal[2]).replace("^", "").split("|")
    return match if isinstance(match, list) else [match]


Word = Annotated[str, Field(max_length=200), shaped(r"[^\x00-\x1f\x7f]+", "one line of text")]


class Series(Record):
    """A family of models: the words that identify it, and the words that name its tiers."""

    match: Annotated[list[Word], BeforeValidator(_words)]
    tiers: list[Word] = []


class Plan(Record):
    """The settings for routing a series through a subscription's provider."""

    plan: Word | None = None
    plan_provider: dict[Word, Word] = {}


class AllSeries(Record):
    series: dict[Word, Any] = {}


def settings(reader: Reader, dsh_home: Path) -> dict[str, str]:
    """Return the keys for our `[models]` section, with their values in TOML."""
    config, where = _config(reader, dsh_home)
    # dsh-forge reads an empty or false value as none.
    config = {key: value for key, value in config.items() if value}
    plan = reader.record(config, Plan, where) or Plan()
    found = {}
    if plan.plan:
        found["plan"] = compact_json(plan.plan)
    if plan.plan_provider:
        found["plan_provider"] = _table({k: compact_json(v) for k, v in plan.plan_provider.items()})
    listed = reader.record(config, AllSeries, where) or AllSeries()
    series = {}
    for name, raw in listed.series.items():
        record = reader.record(raw, Series, f"{where}, series {name}")
        if record:
            series[name] = _table({key: compact_json(words) for key, words in record})
    if series:
        found["series"] = _table(series)
    return found


def _table(values: dict[str, str]) -> str:
    """Return an inline TOML table, given values that are TOML already."""
    pairs = (f"{compact_json(key)} = {value}" for key, value in values.items())
    return f"{{ {', '.join(pairs)} }}"


def _config(reader: Reader, dsh_home: Path) -> tuple[dict[str, Any], str]:
    """Return the `config` of `modelroute`, and the file that it is in.

    If several files have one, the home's own patch file wins, and otherwise the profile that is
    last by name. Among dsh's own profiles, that is `web`.
    """
    configs: list[tuple[dict[str, Any], str]] = []
    shared = dsh_home / "cordis.patch.yml"
    for path in (*sorted(dsh_home.glob("profiles/*/cordis.patch.yml")), shared):
        try:
            composed = patches.compose(patches.read(path) if path.exists() else [])
        except (OSError, ValueError) as error:
            reader.notes.append(f"{path} was not searched for dsh-forge's settings: {error}.")
            continue
        for row in (*patches.flattened(composed.inserted), *composed.others):
            is_modelroute = row.get("id") == "modelroute" or str(row.get("name")).endswith(
                "modelroute.mjs"
            )
            if is_modelroute and isinstance(row.get("config"), dict):
                configs.append((row["config"], str(path)))
    config, where = configs[-1] if configs else ({}, "")
    reader.notes += [
        f"The plan and series in {other} give way to those in {where}."
        for each, other in configs
        if each and each != config
    ]
    return config, where
