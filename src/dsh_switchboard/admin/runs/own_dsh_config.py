"""The configuration of a run's own dsh, and what it takes from the dsh that the person has set up.

The person's settings and keys are read where they lie. Patches apply in this order: the person's
two settings files, `base_rows`, the `--patch` files, and the rows that the caller adds.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dotenv import dotenv_values

from dsh_switchboard.core import launcher, patches
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.launcher import Row

# dsh's start is most of the wait for a run's first request, so it loads none of these. What is left
# of its page shows the board and the agents' chats.
_UNUSED_ROWS = """
    account-controller client-hmr command-feedback cordis-client-runner cordis-host-runner
    cordis-inspect-providers desktop-product-telemetry harness-dev-context hmr message-feedback
    office-to-pdf open-in-app otel plugin-inventory plugin-manager preset-cordis preset-minimal
    preset-ptc product-analytics session-log-download session-telemetry-otel session-title-llm
    terminal-controller ui-agent-preset ui-cordis ui-deliverables ui-message-feedback
    ui-open-in-app ui-plugin-manager ui-settings-account ui-settings-agent-loop
    ui-settings-general ui-settings-models ui-settings-plugin-inventory ui-settings-plugins
    ui-settings-session-log ui-settings-shell ui-settings-subagent ui-settings-web-search
    ui-sidebar-documentpreview ui-sidebar-files ui-sidebar-terminal ui-trajectory
    web-fetch-http workspace-changes
"""
# These replace whatever the person has set, which could lead back to their own sessions or port.
_FIXED_CONFIGS: dict[str, Row] = {
    "session-persistence-jsonl": {"root": {patches.EXPRESSION: "dshHomePath('sessions')"}},
    "storage-json": {"root": {patches.EXPRESSION: "dshHomePath('storages')"}},
    "webserver": {"host": "127.0.0.1", "port": 0},
    "web-runtime": {"openBrowser": False, "surfaceContext": False},
    "agent-preset-registry": {"default": "standard"},
    "tools": {"mode": "native"},
}
# dsh's page keeps the secret behind its cookie among the credentials, and writes one if there is
# none. A plugin with this field sees a `credentials` service apart, which is in the run's home.
_OWN_CREDENTIALS = {"isolate": {"credentials": "run"}}


def _read(path: Path) -> list[Row]:
    try:
        return patches.read(path)
    except OSError as error:
        raise Refusal(
            "bad-config", _("{path} cannot be read: {why}.", path=path, why=error.strerror)
        ) from None
    except ValueError as error:
        raise Refusal(
            "bad-config", _("In {folder}, {error}.", folder=path.parent, error=error)
        ) from None


def _values_named(name: str, value: Any) -> Iterator[Any]:
    """Yield the value of each key of that name, at any depth."""
    if isinstance(value, dict) and name in value:
        yield value[name]
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values_named(name, each)


@dataclass(frozen=True)
class PersonsDsh:
    """What the person has set in their own dsh and in `--patch` files, as it is now."""

    home: Path
    settings_files: list[Path]
    """Those of their dsh's two settings files that hold any row."""
    own_rows: list[Row]
    patch_rows: list[Row]
    environment: dict[str, str]
    """This process's variables, over those of the `.env` file in their dsh's home."""

    @classmethod
    def read(cls, home: Path, patch_files: Sequence[Path]) -> Self:
        candidates = (home / "profiles" / "web" / "cordis.patch.yml", home / "cordis.patch.yml")
        found = {path: rows for path in candidates if path.exists() and (rows := _read(path))}
        try:
            saved = dotenv_values(home / ".env", interpolate=False, encoding="utf-8-sig")
        except (OSError, ValueError):
            message = _("{path} cannot be read as UTF-8 text.", path=home / ".env")
            raise Refusal("bad-config", message) from None
        return cls(
            home=home,
            settings_files=list(found),
            own_rows=[row for rows in found.values() for row in rows],
            patch_rows=[row for path in patch_files for row in _read(path)],
            environment={name: value for name, value in saved.items() if value} | dict(os.environ),
        )

    def row(self, id_: str) -> Row:
        """Return all the changes to one of dsh's own rows, combined. Its `config` is a dict."""
        combined: Row = {}
        for row in (*self.own_rows, *self.patch_rows):
            if row.get("id") == id_ and "insert" not in row:
                combined |= row
        config = combined.get("config")
        return combined | {"config": config if isinstance(config, dict) else {}}

    def credentials_config(self) -> Row:
        """Return the configuration with which dsh reads the keys that the person saved."""
        return {"dshHome": str(self.home), "watch": False, **self.row("credentials")["config"]}

    def key_variables(self) -> list[str]:
        """Return the variables that any provider takes its key from."""
        named = _values_named("apiKeyEnv", [*self.own_rows, *self.patch_rows])
        return [each for each in named if isinstance(each, str)]


def _is_switchboard(row: Row) -> bool:
    return str(row.get("name")).replace("\\", "/").endswith("/dsh_switchboard/shim/index.mjs")


def base_rows(home: Path, persons: PersonsDsh, private_variables: Sequence[str]) -> list[Row]:
    """Return the rows that make a run's dsh. No command that it starts gets `private_variables`."""
    # `switchboard install` adds a bundle to the person's profile, which this dsh does not load. But
    # they may have put the row in their settings by hand.
    inserted = patches.flattened(patches.compose(persons.own_rows).inserted)
    installed = [row["id"] for row in inserted if "id" in row and _is_switchboard(row)]
    own_plugin = {
        "id": "switchboard-run",
        "name": str(launcher.SHIM / "own_dsh.mjs"),
        "config": {"hasLifeline": True, "privateVariables": list(private_variables)},
    }
    cookie_store = {
        "id": "switchboard-run-credentials",
        "name": "@deepseek-ai/dsh-credentials-local",
        "config": {"watch": False},
    }
    return [
        *({"id": id_, "disabled": True} for id_ in (*_UNUSED_ROWS.split(), *installed)),
        *({"id": id_, "config": config} for id_, config in _FIXED_CONFIGS.items()),
        {"id": "credentials", "config": persons.credentials_config()},
        {"id": "connection", **_OWN_CREDENTIALS},
        {"insert": [cookie_store | _OWN_CREDENTIALS, own_plugin]},
        launcher.head_start_row(),
        launcher.web_repair_row(),
        launcher.shim_row(home),
    ]
