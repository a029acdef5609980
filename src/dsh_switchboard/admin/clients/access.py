"""Giving a client write access to the folder in which peers work on isolated teams' tasks."""

import tomllib
from pathlib import Path
from typing import Any

from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal

_LISTS = {
    "claude-code": ("permissions", "additionalDirectories"),
    "codex": ("sandbox_workspace_write", "writable_roots"),
}


def make_folder() -> Path:
    """Create the folder, since a client drops a missing one from its list when it starts."""
    folder = places.peer_copies_directory()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal("write-failed", f"{folder} cannot be created: {error.strerror}.") from error
    return folder


def _codex_profile(settings: Any) -> Any:
    """Return the person's own permission profile, which Codex uses in place of its list."""
    return settings.get("permissions", {}).get(settings.get("default_permissions"))


def listed(client: str, settings: Any) -> list[str]:
    """Return the folders that a client's settings let it write besides the project."""
    table, key = _LISTS[client]
    folders = settings.get(table, {}).get(key, [])
    if not isinstance(folders, list):
        raise ValueError(f"{table}.{key} is not a list")
    return folders


def is_granted(client: str, settings: Any) -> bool:
    folder = str(places.peer_copies_directory())
    if client == "codex" and (profile := _codex_profile(settings)) is not None:
        return bool(profile.get("filesystem", {}).get(folder) == "write")
    return folder in listed(client, settings)


def adjust(client: str, settings: Any, *, granted: bool) -> None:
    """Add our folder to a client's parsed settings, or take it out. Other entries stay."""
    folder, (table, key) = str(places.peer_copies_directory()), _LISTS[client]
    if granted == is_granted(client, settings):
        return
    if client == "codex" and (profile := _codex_profile(settings)) is not None:
        if granted:
            profile.setdefault("filesystem", {})
            profile["filesystem"][folder] = "write"
        else:
            del profile["filesystem"][folder]
    elif granted:
        settings.setdefault(table, {})
        settings[table].setdefault(key, [])
        settings[table][key].append(folder)
    else:
        settings[table][key].remove(folder)
        if not settings[table][key]:
            del settings[table][key]
        if not settings[table]:
            del settings[table]


def adjusted_toml(text: str, *, granted: bool) -> str:
    """Return Codex's settings with that change, and with the person's layout and comments."""
    import tomlkit

    document, expected = tomlkit.parse(text), tomllib.loads(text)
    for settings in (document, expected):
        adjust("codex", settings, granted=granted)
    if tomllib.loads(result := tomlkit.dumps(document)) != expected:
        raise ValueError("its layout is one that cannot be edited safely")
    return result
