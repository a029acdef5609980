"""Installs Switchboard as a plugin of Claude Code or Codex, for all of the person's projects.

A client installs plugins only from a catalogue, which it calls a marketplace. So the plugin is
written to a folder in Switchboard's home, as a marketplace with that one entry. The client's own
`plugin` commands then install it from there.
"""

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
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line

PROGRAMS = {"claude-code": "claude", "codex": "codex"}
_PLUGIN = "switchboard@switchboard"
"""Our plugin's id, in the clients' form `plugin@marketplace`."""
_PERMISSION = "mcp__plugin_switchboard_switchboard"
"""The rule in Claude Code's `permissions` that stands for all of our plugin's tools."""
_GRACE_COMMENT = "# Lets Switchboard start. `mcp uninstall` removes it."
"""The comment by which our line in Codex's settings is known, whatever its value."""
_COMMAND_SECONDS = 60


def _folder(client: str, home: Path) -> Path:
    return home / "clients" / client


def _settings_file(client: str) -> Path:
    if client == "codex":
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")


def _read_settings(client: str) -> tuple[str, dict[str, Any]]:
    """Return the text and values of a client's settings file, or refuse if we cannot edit it."""
    path = _settings_file(client)
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        values = tomllib.loads(text) if client == "codex" else json.loads(text.strip() or "{}")
        if not isinstance(values.get("permissions", {}).get("allow", []), list):
            raise ValueError(_("permissions.allow is not a list"))
        # These two are called only to see that they do not raise.
        if client == "codex":
            access.adjusted_toml(text, granted=True)
        access.listed(client, values)
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise Refusal(
            "bad-config",
            _("{path} cannot be read, and is left alone: {error}", path=path, error=error),
        ) from error
    return text, values


def _run(client: str, *arguments: str) -> str:
    """Run the client's `plugin` command with these arguments, and return what it printed."""
    program = shutil.which(PROGRAMS[client])
    if program is None:
        raise Refusal(
            "not-found",
            _("`{program}` is not on PATH. Install it first.", program=PROGRAMS[client]),
        )
    shown = " ".join((PROGRAMS[client], "plugin", *arguments))
    try:
        done = subprocess.run(
            [program, "plugin", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(
            "client-failed", _("`{command}` failed: {error}", command=shown, error=error)
        ) from error
    if done.returncode:
        said = one_line(done.stderr or done.stdout, 500)
        raise Refusal("client-failed", _("`{command}` failed: {error}", command=shown, error=said))
    return done.stdout


def _is_enabled(client: str) -> bool:
    _text, values = _read_settings(client)
    if client == "codex":
        return bool(values.get("plugins", {}).get(_PLUGIN, {}).get("enabled"))
    return bool(values.get("enabledPlugins", {}).get(_PLUGIN))


def _plugin_files(client: str, home: Path) -> dict[str, object]:
    """Return the JSON of each file of the marketplace and its plugin, by relative path."""
    listed = [{"name": "switchboard", "source": "./plugin"}]
    market = {"name": "switchboard", "owner": {"name": "Switchboard"}, "plugins": listed}
    return {
        # Codex reads Claude Code's layout too.
        ".claude-plugin/marketplace.json": market,
        # The plugin only points to Switchboard, so its version need not follow Switchboard's.
        "plugin/.claude-plugin/plugin.json": {"name": "switchboard", "version": "1.0.0"},
        "plugin/.mcp.json": {"mcpServers": {"switchboard": configuration.server(client, home)}},
        "plugin/hooks/hooks.json": configuration.hooks(client, home),
    }


def _adjust_settings(client: str, *, installed: bool) -> None:
    """Make or undo the settings that neither client's own commands can make."""
    if client == "codex":
        _adjust_codex(installed=installed)
    else:
        _adjust_claude_code(installed=installed)


def _adjust_codex(*, installed: bool) -> None:
    """Add or remove the wait for our server, and the access to the peers' copies."""
    text, _values = _read_settings("codex")
    # Our line is taken out first, so that any such setting that remains is the person's own.
    wanted = "".join(line for line in text.splitlines(keepends=True) if _GRACE_COMMENT not in line)
    wait_key, _equals, _value = configuration.CODEX_GRACE.partition(" = ")
    has_own_wait = wait_key in tomllib.loads(wanted)
    if installed and not has_own_wait:
        wanted = f"{configuration.CODEX_GRACE}  {_GRACE_COMMENT}\n{wanted}"
    wanted = access.adjusted_toml(wanted, granted=installed)
    if wanted != text:
        write_file(_settings_file("codex"), wanted)


def _adjust_claude_code(*, installed: bool) -> None:
    """Add or remove the permission to call our tools, and the access to the peers' copies."""
    _text, values = _read_settings("claude-code")
    before = deepcopy(values)
    allowed = values.get("permissions", {}).get("allow", [])
    if installed and _PERMISSION not in allowed:
        values.setdefault("permissions", {})["allow"] = [*allowed, _PERMISSION]
    elif not installed and _PERMISSION in allowed:
        values["permissions"]["allow"] = [each for each in allowed if each != _PERMISSION]
    access.adjust("claude-code", values, granted=installed)
    if values != before:
        write_json(_settings_file("claude-code"), values)


def _what_it_still_asks(client: str) -> str:
    if client == "claude-code":
        return _("Claude Code still asks whether you trust each folder.")
    return _(
        "Codex still asks whether you trust each folder, and says once that hooks need review. "
        "Trust them: until then it is not woken, halted or counted, and `codex exec` skips them."
    )


def install(client: str, home: Path) -> str:
    """Install or reinstall the plugin, and return what to tell the person."""
    # These two refuse before anything is changed, if the settings or the client are unusable.
    _read_settings(client)
    _run(client, "--help")
    access.make_folder()
    _settings_file(client).parent.mkdir(parents=True, exist_ok=True)
    for name, content in _plugin_files(client, home).items():
        write_json(_folder(client, home) / name, content)
    # An earlier plugin is removed first. Codex would go on running its own copy of it, and either
    # client may have it from another Switchboard home.
    _remove(client)
    _run(client, "marketplace", "add", str(_folder(client, home)))
    _run(client, "add" if client == "codex" else "install", _PLUGIN)
    _adjust_settings(client, installed=True)
    if not _is_enabled(client):
        raise Refusal(
            "client-failed",
            _("{path} does not enable {plugin}.", path=_settings_file(client), plugin=_PLUGIN),
        )
    lines = [
        _("Installed for {client}, in windows that you open from now on.", client=client),
        _what_it_still_asks(client),
    ]
    lines += (
        _("But: {problem} {fix}", problem=problem, fix=fix)
        for problem, fix in _obstructing_settings(client)
    )
    return "\n".join(lines)


def _remove(client: str) -> None:
    """Have the client remove our plugin and marketplace, if it has them."""
    for command in (
        ("remove" if client == "codex" else "uninstall", _PLUGIN),
        ("marketplace", "remove", "switchboard"),
    ):
        with suppress(Refusal):  # It fails if there is nothing to remove.
            _run(client, *command)


def uninstall(client: str, home: Path) -> str:
    """Undo `install`, and return what to tell the person."""
    if not (_is_enabled(client) or _folder(client, home).exists()):
        return _("Switchboard is not installed for {client}.", client=client)
    _remove(client)
    if _is_enabled(client):
        message = _(
            "`{program} plugin` did not remove {plugin}. Is it on PATH?",
            program=PROGRAMS[client],
            plugin=_PLUGIN,
        )
        raise Refusal("client-failed", message)
    _adjust_settings(client, installed=False)
    shutil.rmtree(_folder(client, home), ignore_errors=True)
    return _("Removed from {client}. Its peers' mail and domains stay in the store.", client=client)


def installed(home: Path) -> list[str]:
    """Return the clients for which this home has a plugin."""
    return [each for each in PROGRAMS if _folder(each, home).exists()]


def _obstructing_settings(client: str) -> Iterator[tuple[str, str]]:
    """Yield each of the person's own settings that keeps the plugin from working, and its fix."""
    _text, values = _read_settings(client)
    features = values.get("features", {})
    denied = values.get("permissions", {}).get("deny", ())
    # Each of our tools' names starts with `_PERMISSION` and `__`. A rule can be any start of that.
    denies_our_tools = any(fnmatch(f"{_PERMISSION}__", f"{rule}*") for rule in denied)
    has_own_server = "switchboard" in values.get("mcp_servers", ())
    obstacles = {
        _("disableAllHooks turns the hooks off"): values.get("disableAllHooks"),
        _("permissions.deny refuses the tools"): denies_our_tools,
        _("features.hooks turns the hooks off"): features.get("hooks") is False,
        _("features.plugins turns the plugin off"): features.get("plugins") is False,
        _("[mcp_servers.switchboard] takes the plugin's place"): has_own_server,
    }
    for obstacle, is_there in obstacles.items():
        if is_there:
            yield (
                _("In {path}, {obstacle}.", path=_settings_file(client), obstacle=obstacle),
                _("Remove that setting."),
            )


def _is_current(client: str, home: Path) -> bool:
    """Return whether the plugin's files are what `install` would write now."""
    try:
        return all(
            json.loads((_folder(client, home) / name).read_bytes()) == content
            for name, content in _plugin_files(client, home).items()
        )
    except (OSError, ValueError):
        return False


def problems(client: str, home: Path) -> Iterator[tuple[str, str]]:
    """Yield each fault in a client's installation, and its fix, for `doctor`."""
    again = f"Run `switchboard mcp install {client}`."
    try:
        _text, values = _read_settings(client)
    except Refusal as refusal:
        yield refusal.message, "Correct that file."
        return
    yield from _obstructing_settings(client)
    if not _is_enabled(client):
        yield f"{client} does not have the plugin enabled.", again
    if not _is_current(client, home):
        yield f"The plugin for {client} is damaged or old, or points to another Switchboard.", again
    allowed = values.get("permissions", {}).get("allow", ())
    if client == "claude-code" and _PERMISSION not in allowed:
        yield "Claude Code asks before each of Switchboard's tools.", again
    if not (access.is_granted(client, values) and places.peer_copies_directory().is_dir()):
        yield f"{client} cannot write where it works on an isolated team's tasks.", again
    if client == "codex":
        trusted_hooks = values.get("hooks", {}).get("state", ())
        if not any(_PLUGIN in key for key in trusted_hooks):
            yield "Codex has not been told to trust the hooks.", "Start `codex`, and trust them."
