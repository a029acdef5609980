"""dsh-forge's plan and series, which are the config of its `modelroute` row."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dsh_switchboard.admin.importer.reading import Reader, Record, shaped
from dsh_switchboard.core import patches
from dsh_switchboard.core.text import compact_json

_LITERAL = re.compile(r"/\^?(?:\((?:\?:)?([\w|-]+)\)|([\w|^-]+))/[a-z]*")


def _words(match: object) -> object:
    """Our series match words, so a regular expression comes in only if it is a list of them."""
    if isinstance(match, dict):
        literal = _LITERAL.fullmatch(str(match.get(patches.EXPRESSION)).strip())
        if literal is None:
            raise ValueError("is not a list of words. Add the series to [models.series] by hand")
        return (literal[1] or literal[2]).replace("^", "").split("|")
    return match if isinstance(match, list) else [match]


Word = Annotated[str, Field(max_length=200), shaped(r"[^\x00-\x1f\x7f]+", "one line of text")]


class Series(Record):
    match: Annotated[list[Word], BeforeValidator(_words)]
    tiers: list[Word] = []


class Plan(Record):
    plan: Word | None = None
    plan_provider: dict[Word, Word] = {}


class AllSeries(Record):
    series: dict[Word, Any] = {}


def settings(reader: Reader, dsh_home: Path) -> dict[str, str]:
    """The keys of our `[models]` section, with their values in TOML."""
    config, where = _config(reader, dsh_home)
    # dsh-forge reads an empty or false value as none.
    config = {key: value for key, value in config.items() if value}
    plan, found = reader.record(config, Plan, where) or Plan(), {}
    if plan.plan:
        found["plan"] = compact_json(plan.plan)
    if plan.plan_provider:
        found["plan_provider"] = _table({k: compact_json(v) for k, v in plan.plan_provider.items()})
    listed = reader.record(config, AllSeries, where) or AllSeries()
    series = {
        name: _table({key: compact_json(words) for key, words in each})
        for name, raw in listed.series.items()
        if (each := reader.record(raw, Series, f"{where}, series {name}"))
    }
    return found | ({"series": _table(series)} if series else {})


def _table(values: dict[str, str]) -> str:
    pairs = (f"{compact_json(key)} = {value}" for key, value in values.items())
    return f"{{ {', '.join(pairs)} }}"


def _config(reader: Reader, dsh_home: Path) -> tuple[dict[str, Any], str]:
    """The last profile's by name, which is `web` among dsh's own. The home's patch has the say."""
    configs: list[tuple[dict[str, Any], str]] = []
    shared = dsh_home / "cordis.patch.yml"
    for path in (*sorted(dsh_home.glob("profiles/*/cordis.patch.yml")), shared):
        try:
            composed = patches.compose(patches.read(path) if path.exists() else [])
        except (OSError, ValueError) as error:
            reader.notes.append(f"{path} was not searched for dsh-forge's settings: {error}.")
            continue
        for row in (*patches.flattened(composed.inserted), *composed.others):
            is_it = row.get("id") == "modelroute" or str(row.get("name")).endswith("modelroute.mjs")
            if is_it and isinstance(row.get("config"), dict):
                configs.append((row["config"], str(path)))
    config, where = configs[-1] if configs else ({}, "")
    reader.notes += [
        f"The plan and series in {other} give way to those in {where}."
        for each, other in configs
        if each and each != config
    ]
    return config, where
