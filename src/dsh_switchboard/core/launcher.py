"""Builds the command line that starts the bundled dsh with Switchboard's plugin, the shim.

dsh is configured by patch files. Each is a list of rows, and a row adds a plugin or changes one.
This module writes Switchboard's rows to such a file, and passes it to dsh with `--patch`.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from deepseek_harness_runtime import bundled_runtime_path  # type: ignore[import-untyped]

import dsh_switchboard
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file, write_json
from dsh_switchboard.core.language import _

Row = dict[str, Any]
"""One entry of a dsh patch file."""

SHIM = Path(dsh_switchboard.__file__).parent / "shim"

# dsh limits how many subagents a top-level session has at once, at any depth, and one that
# waits counts too. A team's members are subagents, so this row raises the limit to make room for 16
# members with three subagents each.
TEAM_ROOM_ROW: Row = {"id": "subagent", "config": {"maxActiveSubagents": 64}}


def _sidecar_command() -> list[str]:
    # -I keeps a workspace, or PYTHONPATH, from shadowing the sidecar's imports.
    # dsh writes paths as UTF-8 whatever the locale, so the sidecar must too.
    return [sys.executable, "-I", "-X", "utf8", "-m", "dsh_switchboard.entrypoints.sidecar"]


def shim_row(home: Path) -> Row:
    """Return the row that adds Switchboard to any dsh profile."""
    config = {"command": _sidecar_command(), "home": str(home)}
    return {"insert": [{"id": "switchboard", "name": str(SHIM / "index.mjs"), "config": config}]}


def _running_early(row_id: str, script: str, call: str = "") -> Row:
    """Return a row that loads one of the shim's scripts before that row's plugin is imported.

    The only code that dsh runs so early is the row's `disabled` expression. The expression must
    return false and never throw, or the plugin would not load.
    """
    expression = (
        "(() => { try { process.getBuiltinModule('node:module').createRequire(process.execPath)"
        f"({json.dumps(str(SHIM / script))}){call} }} catch {{}} return false }})()"
    )
    return {"id": row_id, "disabled": {"__jsExpr": expression}}


def web_repair_row() -> Row:
    """Return the row that loads `shim/hostfix.cjs`, without which the bundled Web UI is broken."""
    return _running_early("workspace-controller", "hostfix.cjs")


def head_start_row() -> Row:
    """Return the row that starts a run's sidecar as the first of dsh's plugins is looked at."""
    return _running_early("timer", "head_start.cjs", f".start({json.dumps(_sidecar_command())})")


def seed_settings(dsh_home: Path, profile: str, rows: Sequence[Row] = ()) -> Path:
    """Create the settings file of a dsh profile unless it exists, and return its path.

    A profile is a named set of plugins, such as `web`. The new file has our subagent limit and
    `rows`. They go there since dsh's settings page can change that file, and not a `--patch` file.
    """
    import yaml  # The sidecar imports this module too, and is spared the memory.

    path = dsh_home / "profiles" / profile / "cordis.patch.yml"
    if not path.exists():
        write_file(path, yaml.safe_dump([TEAM_ROOM_ROW, *rows], sort_keys=False))
    return path


def _configures_subagents(settings: Path) -> bool:
    import yaml

    try:
        # BaseLoader reads dsh's `!!js` expressions as plain text.
        rows = yaml.load(settings.read_bytes(), yaml.BaseLoader)
    except (OSError, RecursionError, yaml.YAMLError):
        return False  # Missing, or broken in a way that dsh itself reports.
    return any(isinstance(row, dict) and row.get("id") == "subagent" for row in rows or ())


def write_overlay(home: Path, rows: list[Row]) -> Path:
    """Write the rows to a patch file in Switchboard's home, and return its path.

    The file is named after its content, so that two launches never overwrite each other's.
    """
    digest = hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]
    path = home / "overlays" / f"{digest}.json"
    if not path.exists():
        write_json(path, rows)
    return path


def dsh_executable() -> Path:
    try:
        return Path(bundled_runtime_path())
    except FileNotFoundError as error:
        raise Refusal(
            "host-missing", _("The bundled dsh cannot run here: {error}", error=error)
        ) from error


def web_command(
    home: Path, dsh_home: Path, patches: Sequence[Path], arguments: Sequence[str]
) -> list[str]:
    """Return the command line of `dsh web` with Switchboard.

    Later patches override earlier ones.
    """
    rows = [
        web_repair_row(),
        {"id": "office-to-pdf", "disabled": True},  # The bundled dsh cannot import this plugin.
        shim_row(home),
    ]
    # A patch replaces a row's whole config, so our subagent limit is added only if the person has
    # no subagent settings of their own.
    profile_settings = seed_settings(dsh_home, "web")
    shared_settings = dsh_home / "cordis.patch.yml"
    if not (_configures_subagents(profile_settings) or _configures_subagents(shared_settings)):
        rows.append(TEAM_ROOM_ROW)
    overlay = write_overlay(home, rows)
    # dsh reads --patch only ahead of the web app's own options.
    options = []
    for patch in (overlay, *patches):
        options += ["--patch", str(patch)]
    return [str(dsh_executable()), "web", *options, *arguments]


def become_dsh(command: list[str], dsh_home: Path) -> NoReturn:
    """Replace this process with dsh, so that a signal sent to this process reaches dsh."""
    environment = {**os.environ, "DSH_HOME": str(dsh_home)}
    if sys.platform == "win32":  # Windows has no exec; its Ctrl-C reaches both processes.
        sys.exit(subprocess.call(command, env=environment))
    os.execve(command[0], command, environment)
