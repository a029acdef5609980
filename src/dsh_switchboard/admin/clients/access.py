"""Gives a client write access to the folder in which peers work on isolated teams' tasks.

That folder is outside the project, so the client's own settings must list it.
"""

import tomllib
from pathlib import Path
from typing import Any

from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

# This is the table and key under which each client lists further folders that it may write.
_WRITABLE_FOLDERS_SETTING = {
    "claude-code": ("permissions", "additionalDirectories"),
    "codex": ("sandbox_workspace_write", "writable_roots"),
}


def make_folder() -> Path:
    """Create the folder, since a client drops a missing one from its list when it starts."""
    folder = places.peer_copies_directory()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(
            "write-failed", _("{path} cannot be created: {why}.", path=folder, why=error.strerror)
        ) from error
    return folder


def _codex_profile(settings: Any) -> Any:
    """Return the permission profile that the person has chosen in Codex's settings, or None.

    With such a profile, Codex ignores `writable_roots`, and our folder must go into the profile.
    """
    return settings.get("permissions", {}).get(settings.get("default_permissions"))


def listed(client: str, settings: Any) -> list[str]:
    """Return the folders that a client's settings let it write besides the project."""
    table, key = _WRITABLE_FOLDERS_SETTING[client]
    folders = settings.get(table, {}).get(key, [])
    if not isinstance(folders, list):
        raise ValueError(_("{table}.{key} is not a list", table=table, key=key))
    return folders


def is_granted(client: str, settings: Any) -> bool:
    folder = str(places.peer_copies_directory())
    profile = _codex_profile(settings) if client == "codex" else None
    if profile is not None:
        return bool(profile.get("filesystem", {}).get(folder) == "write")
    return folder in listed(client, settings)


def adjust(client: str, settings: Any, *, granted: bool) -> None:
    """Add our folder to a client's parsed settings, or take it out. Other entries stay."""
    folder = str(places.peer_copies_directory())
    table, key = _WRITABLE_FOLDERS_SETTING[client]
    if granted == is_granted(client, settings):  # The settings are as wanted already.
        return
    profile = _codex_profile(settings) if client == "codex" else None
    if profile is not None:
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
    """Return Codex's settings with our folder added or removed, keeping layout and comments.

    tomlkit keeps the layout, but can misplace a key in an unusual one. So the same change is made
    to the values that tomllib reads, and `ValueError` is raised if the two results differ.
    """
    import tomlkit

    document, expected = tomlkit.parse(text), tomllib.loads(text)
    for settings in (document, expected):
        adjust("codex", settings, granted=granted)
    result = tomlkit.dumps(document)
    if tomllib.loads(result) != expected:
        raise ValueError(_("its layout is one that cannot be edited safely"))
    return result
