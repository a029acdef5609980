"""Imports dsh-forge's settings for choosing models: its plan, and its series of models.

A series is a family of models, and the plan is the provider whose subscription the person pays for.
Both are in the `config` of the plugin `modelroute`, in one of dsh's patch files.
"""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dsh_switchboard.admin.importer.reading import Reader, Record, shaped
from dsh_switchboard.core import patches
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json

# This matches a JavaScript regular expression that only lists words, such as `/^(gpt|o3)/i`.
_LITERAL = re.compile(r"/\^?(?:\((?:\?:)?([\w|-]+)\)|([\w|^-]+))/[a-z]*")


def _words(match: object) -> object:
    """Return the words by which a series is recognised.

    Our series match whole words, so a regular expression is accepted only if it lists words.
    """
    if isinstance(match, dict):  # `patches` reads a JavaScript expression as a dictionary.
        literal = _LITERAL.fullmatch(str(match.get(patches.EXPRESSION)).strip())
        if literal is None:
            raise ValueError(_("is not a list of words. Add the series to [models.series] by hand"))
        alternatives = literal[1] or literal[2]  # They are written with or without parentheses.
        return alternatives.replace("^", "").split("|")
    return match if isinstance(match, list) else [match]


Word = Annotated[
    str, Field(max_length=200), shaped(r"[^\x00-\x1f\x7f]+", lambda: _("one line of text"))
]


class Series(Record):
    """A family of models: the words that identify it, and the words that name its tiers."""

    match: Annotated[list[Word], BeforeValidator(_words)]
    tiers: list[Word] = []


class Plan(Record):
    """The settings for routing a series through a subscription's provider."""

    plan: Word | None = None
    plan_provider: dict[Word, Word] = {}


class AllSeries(Record):
    """The series, still unchecked, so that a wrong one keeps no other from being imported."""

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
        providers = {name: compact_json(provider) for name, provider in plan.plan_provider.items()}
        found["plan_provider"] = _table(providers)
    listed = reader.record(config, AllSeries, where) or AllSeries()
    series = {}
    for name, raw in listed.series.items():
        record = reader.record(raw, Series, _("{where}, series {name}", where=where, name=name))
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
            reader.notes.append(
                _(
                    "{path} was not searched for dsh-forge's settings: {error}.",
                    path=path,
                    error=error,
                )
            )
            continue
        for row in (*patches.flattened(composed.inserted), *composed.others):
            is_modelroute = row.get("id") == "modelroute" or str(row.get("name")).endswith(
                "modelroute.mjs"
            )
            if is_modelroute and isinstance(row.get("config"), dict):
                configs.append((row["config"], str(path)))
    config, where = configs[-1] if configs else ({}, "")
    reader.notes += [
        _(
            "The plan and series in {other_file} give way to those in {where}.",
            other_file=other_file,
            where=where,
        )
        for other_config, other_file in configs
        if other_config and other_config != config
    ]
    return config, where
