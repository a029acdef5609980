"""Switchboard as a plugin of Claude Code or Codex, for the user and every project."""

import json
import os
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from dsh_switchboard.admin.clients import access, configuration
from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file, write_json
from dsh_switchboard.core.text import one_line

PROGRAMS = {"claude-code": "claude", "codex": "codex"}
_PLUGIN = "switchboard@switchboard"
_PERMISSION = "mcp__plugin_switchboard_switchboard"
_GRACE_LINE = f"{configuration.CODEX_GRACE}  # Lets Switchboard start. `mcp uninstall` removes it."
_SECONDS = 60
_STILL_ASKS = {
    "claude-code": "Claude Code still asks whether you trust each folder.",
    "codex": (
        "Codex still asks whether you trust each folder, and says once that hooks need review. "
        "Trust them: until then it is not woken, halted or counted, and `codex exec` skips them."
    ),
}


def _folder(client: str, home: Path) -> Path:
    return home / "clients" / client


def _settings_file(client: str) -> Path:
    if client == "codex":
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")


def _read_settings(client: str) -> tuple[str, dict[str, Any]]:
    path = _settings_file(client)
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        values = tomllib.loads(text) if client == "codex" else json.loads(text.strip() or "{}")
        if not isinstance(values.get("permissions", {}).get("allow", []), list):
            raise ValueError("permissions.allow is not a list")
        if client == "codex":
            access.adjusted_toml(text, granted=True)
        access.listed(client, values)
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise Refusal("bad-config", f"{path} cannot be read, and is left alone: {error}") from error
    return text, values


def _run(client: str, *arguments: str) -> str:
    program = shutil.which(PROGRAMS[client])
    if program is None:
        raise Refusal("not-found", f"`{PROGRAMS[client]}` is not on PATH. Install it first.")
    shown = " ".join((PROGRAMS[client], "plugin", *arguments))
    try:
        done = subprocess.run(
            [program, "plugin", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal("client-failed", f"`{shown}` failed: {error}") from error
    if done.returncode:
        said = one_line(done.stderr or done.stdout, 500)
        raise Refusal("client-failed", f"`{shown}` failed: {said}")
    return done.stdout


def _is_enabled(client: str) -> bool:
    values = _read_settings(client)[1]
    if client == "codex":
        return bool(values.get("plugins", {}).get(_PLUGIN, {}).get("enabled"))
    return bool(values.get("enabledPlugins", {}).get(_PLUGIN))


def _plugin_files(client: str, home: Path) -> dict[str, object]:
    listed = [{"name": "switchboard", "source": "./plugin"}]
    market = {"name": "switchboard", "owner": {"name": "Switchboard"}, "plugins": listed}
    return {
        ".claude-plugin/marketplace.json": market,
        # The plugin only points to Switchboard, so its version need not follow Switchboard's.
        "plugin/.claude-plugin/plugin.json": {"name": "switchboard", "version": "1.0.0"},
        "plugin/.mcp.json": {"mcpServers": {"switchboard": configuration.server(client, home)}},
        "plugin/hooks/hooks.json": configuration.hooks(client, home),
    }


def _adjust_settings(client: str, *, installed: bool) -> None:
    """Make or undo the settings that neither client's own commands can make."""
    path, (text, values) = _settings_file(client), _read_settings(client)
    if client == "codex":
        rest = "".join(it for it in text.splitlines(keepends=True) if it.strip() != _GRACE_LINE)
        has_own = configuration.CODEX_GRACE.split()[0] in tomllib.loads(rest)
        wanted = f"{_GRACE_LINE}\n{rest}" if installed and not has_own else rest
        if (wanted := access.adjusted_toml(wanted, granted=installed)) != text:
            write_file(path, wanted)
        return
    before = deepcopy(values)
    if installed != (_PERMISSION in (allowed := values.get("permissions", {}).get("allow", []))):
        others = [each for each in allowed if each != _PERMISSION]
        values.setdefault("permissions", {})["allow"] = others + [_PERMISSION] * installed
    access.adjust(client, values, granted=installed)
    if values != before:
        write_json(path, values)


def install(client: str, home: Path) -> str:
    _read_settings(client)
    _run(client, "--help")
    access.make_folder()
    _settings_file(client).parent.mkdir(parents=True, exist_ok=True)
    for name, content in _plugin_files(client, home).items():
        write_json(_folder(client, home) / name, content)
    # Codex runs a copy, and either may know the name from another home.
    _remove(client)
    _run(client, "marketplace", "add", str(_folder(client, home)))
    _run(client, "add" if client == "codex" else "install", _PLUGIN)
    _adjust_settings(client, installed=True)
    if not _is_enabled(client):
        raise Refusal("client-failed", f"{_settings_file(client)} does not enable {_PLUGIN}.")
    lines = [f"Installed for {client}, in windows that you open from now on.", _STILL_ASKS[client]]
    return "\n".join([*lines, *(f"But: {' '.join(each)}" for each in _in_the_way(client))])


def _remove(client: str) -> None:
    for command in (
        ("remove" if client == "codex" else "uninstall", _PLUGIN),
        ("marketplace", "remove", "switchboard"),
    ):
        with suppress(Refusal):  # It fails if there is nothing to remove.
            _run(client, *command)


def uninstall(client: str, home: Path) -> str:
    if not (_is_enabled(client) or _folder(client, home).exists()):
        return f"Switchboard is not installed for {client}."
    _remove(client)
    if _is_enabled(client):
        message = f"`{PROGRAMS[client]} plugin` did not remove {_PLUGIN}. Is it on PATH?"
        raise Refusal("client-failed", message)
    _adjust_settings(client, installed=False)
    shutil.rmtree(_folder(client, home), ignore_errors=True)
    return f"Removed from {client}. Its peers' mail and domains stay in the store."


def installed(home: Path) -> list[str]:
    return [each for each in PROGRAMS if _folder(each, home).exists()]


def _in_the_way(client: str) -> Iterator[tuple[str, str]]:
    """The person's own settings that defeat the plugin, each with its fix."""
    path, values = _settings_file(client), _read_settings(client)[1]
    features, denied = values.get("features", {}), values.get("permissions", {}).get("deny", ())
    found = {
        "disableAllHooks turns the hooks off": values.get("disableAllHooks"),
        "permissions.deny refuses the tools": any(
            fnmatch(f"{_PERMISSION}__", f"{it}*") for it in denied
        ),
        "features.hooks turns the hooks off": features.get("hooks") is False,
        "features.plugins turns the plugin off": features.get("plugins") is False,
        "[mcp_servers.switchboard] takes the plugin's place": "switchboard"
        in values.get("mcp_servers", ()),
    }
    return ((f"In {path}, {each}.", "Remove that setting.") for each in found if found[each])


def problems(client: str, home: Path) -> Iterator[tuple[str, str]]:
    """Each with its fix."""
    again = f"Run `switchboard mcp install {client}`."
    try:
        values = _read_settings(client)[1]
    except Refusal as refusal:
        yield refusal.message, "Correct that file."
        return
    yield from _in_the_way(client)
    if not _is_enabled(client):
        yield f"{client} does not have the plugin enabled.", again
    for name, content in _plugin_files(client, home).items():
        with suppress(OSError, ValueError):
            if json.loads((_folder(client, home) / name).read_bytes()) == content:
                continue
        yield (
            f"The plugin for {client} is damaged or old, or points to another Switchboard.",
            again,
        )
        break
    if client == "claude-code" and _PERMISSION not in values.get("permissions", {}).get(
        "allow", ()
    ):
        yield "Claude Code asks before each of Switchboard's tools.", again
    if not (access.is_granted(client, values) and places.peer_copies_directory().is_dir()):
        yield f"{client} cannot write where it works on an isolated team's tasks.", again
    if client == "codex" and not any(
        _PLUGIN in key for key in values.get("hooks", {}).get("state", ())
    ):
        yield "Codex has not been told to trust the hooks.", "Start `codex`, and trust them."
