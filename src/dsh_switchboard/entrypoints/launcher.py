"""Starts the pinned dsh from its wheel, with the shim loaded."""

import hashlib
import json
import os
import subprocess
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from deepseek_harness_runtime import bundled_runtime_path  # type: ignore[import-untyped]

import dsh_switchboard
from dsh_switchboard.core.errors import Refusal

Row = dict[str, Any]
"""One entry of a dsh patch file."""

SHIM = Path(dsh_switchboard.__file__).parent / "shim"

# A root session's descendants share one pool, and a member that waits holds its slot. This is
# room for a full team of 16 with three children each.
MAX_ACTIVE_SUBAGENTS = 64


def plugin_rows(home: Path) -> list[Row]:
    """The rows that add Switchboard to any profile."""
    # -I keeps a workspace, or PYTHONPATH, from shadowing the sidecar's imports.
    sidecar = [sys.executable, "-I", "-m", "dsh_switchboard.entrypoints.sidecar"]
    shim = {
        "id": "switchboard",
        "name": str(SHIM / "index.mjs"),
        "config": {"command": sidecar, "home": str(home)},
    }
    return [
        {"insert": [shim]},
        {"id": "subagent", "config": {"maxActiveSubagents": MAX_ACTIVE_SUBAGENTS}},
    ]


def web_repair_rows() -> list[Row]:
    """The rows without which the wheel's Web UI does not load."""
    # A row's `disabled` expression is the only code that runs before the row is imported. It must
    # not throw, which would take the row down.
    load_fix = (
        "(() => { try { process.getBuiltinModule('node:module').createRequire(process.execPath)"
        f"({json.dumps(str(SHIM / 'hostfix.cjs'))}) }} catch {{}} return false }})()"
    )
    return [
        {"id": "workspace-controller", "disabled": {"__jsExpr": load_fix}},
        {"id": "office-to-pdf", "disabled": True},  # Cannot be imported from the wheel.
    ]


def write_json(path: Path, value: object) -> None:
    """Replace a file in one step: another dsh may be reading it. JSON is also valid as a patch."""
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise Refusal("write-failed", f"{path} cannot be written: {error.strerror}.") from error


def write_overlay(home: Path, rows: list[Row]) -> Path:
    """Store a patch under a name made from its content, so that launches never disturb another."""
    digest = hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]
    path = home / "overlays" / f"{digest}.json"
    if not path.exists():
        write_json(path, rows)
    return path


def dsh_executable() -> Path:
    try:
        return Path(bundled_runtime_path())
    except FileNotFoundError as error:
        raise Refusal("host-missing", f"The bundled dsh cannot run here: {error}") from error


def web_command(home: Path, patches: Sequence[Path], arguments: Sequence[str]) -> list[str]:
    """The command line of `dsh web` with Switchboard. Later patches override earlier ones."""
    overlay = write_overlay(home, web_repair_rows() + plugin_rows(home))
    # dsh reads --patch only ahead of the web app's own options.
    options = [word for patch in (overlay, *patches) for word in ("--patch", str(patch))]
    return [str(dsh_executable()), "web", *options, *arguments]


def become_dsh(command: list[str], dsh_home: Path) -> NoReturn:
    """Hand this process over to dsh, so that whatever stops the one stops the other."""
    environment = {**os.environ, "DSH_HOME": str(dsh_home)}
    if sys.platform == "win32":  # Windows has no exec; its Ctrl-C reaches both processes.
        sys.exit(subprocess.call(command, env=environment))
    os.execve(command[0], command, environment)
