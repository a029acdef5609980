"""Adds Switchboard to a profile of the person's own dsh, and takes it out again.

A profile is a named set of plugins, such as `web`, and its package.json is called its manifest.

Switchboard is added as a bundle, which is a package of plugin settings that the manifest lists.
dsh applies the person's own settings after every bundle, so those stay as they are and still win.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from dsh_switchboard import __version__
from dsh_switchboard.core import launcher
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.language import _

BUNDLE = "dsh-switchboard"
_DESKTOP = "desktop"


def users_dsh_home() -> Path:
    """Return the home that dsh uses when the person starts it by hand."""
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute()


def default_profiles(dsh_home: Path) -> list[str]:
    """Return the profiles that a person chats in: `web`, and `desktop` if the app has made it."""
    return ["web", _DESKTOP] if _manifest_path(dsh_home, _DESKTOP).exists() else ["web"]


def installed_profiles(dsh_home: Path) -> list[str]:
    """Return the profiles that hold the bundle's files, or list it."""
    return sorted(
        manifest.parent.name
        for manifest in dsh_home.glob("profiles/*/package.json")
        if _bundle_directory(manifest).exists() or f'"{BUNDLE}"'.encode() in manifest.read_bytes()
    )


def install(home: Path, dsh_home: Path, profile: str) -> bool:
    """Write the bundle for this installation, and return whether the profile lacked it before."""
    path = _manifest_path(dsh_home, profile)
    if not path.exists():
        _create_profile(dsh_home, profile)
    manifest, bundles = _read_manifest(path)

    rows = [launcher.shim_row(home), launcher.TEAM_ROOM_ROW]
    has_web_ui = "@deepseek-ai/dsh-web-app" in bundles
    if has_web_ui:
        rows.append(launcher.web_repair_row())
    package = {
        "name": BUNDLE,
        "version": __version__,
        "description": "Mail, domains, teams and lessons for sessions.",
        "dsh": {"bundle": {"patch": "./cordis.patch.yml"}},
    }
    write_json(_bundle_directory(path) / "cordis.patch.yml", rows)
    write_json(_bundle_directory(path) / "package.json", package)

    # An older dsh will not start if a listed bundle is missing. So the bundle is listed only once
    # its files are there, and `uninstall` takes it off the list before it removes them.
    if BUNDLE in bundles:
        return False
    bundles.append(BUNDLE)
    write_json(path, manifest)
    return True


def uninstall(dsh_home: Path, profile: str) -> bool:
    """Remove the bundle and nothing else. Return whether there was anything to remove."""
    path = _manifest_path(dsh_home, profile)
    if profile not in installed_profiles(dsh_home):
        return False
    manifest, bundles = _read_manifest(path)
    if BUNDLE in bundles:
        bundles[:] = [name for name in bundles if name != BUNDLE]
        write_json(path, manifest)
    directory = _bundle_directory(path)
    try:
        if directory.exists():
            shutil.rmtree(directory)
    except OSError as error:
        raise Refusal(
            "write-failed",
            _("{directory} cannot be removed: {error}", directory=directory, error=error),
        ) from error
    return True


def _manifest_path(dsh_home: Path, profile: str) -> Path:
    if profile in ("", "..") or Path(profile).name != profile:
        raise Refusal(
            "bad-profile",
            _("{profile} is not a profile's name. Try web or headless.", profile=repr(profile)),
        )
    return dsh_home / "profiles" / profile / "package.json"


def _bundle_directory(manifest: Path) -> Path:
    return manifest.parent / "node_modules" / BUNDLE


def _create_profile(dsh_home: Path, profile: str) -> None:
    """Have dsh create one of the profiles that it ships, or refuse if it cannot."""
    if profile.lower() == _DESKTOP:
        raise Refusal(
            "bad-profile",
            _(
                "{dsh_home} has no profile {profile}. Open the desktop app once, quit it, and run "
                "`switchboard install` again.",
                dsh_home=dsh_home,
                profile=repr(profile),
            ),
        )
    # Printing a shipped profile's defaults makes dsh lay the profile out, and starts nothing.
    result = subprocess.run(
        [launcher.dsh_executable(), f"--profile={profile}", "--dump-default-config"],
        env={**os.environ, "DSH_HOME": str(dsh_home)},
        capture_output=True,
    )
    if result.returncode:
        raise Refusal(
            "bad-profile",
            _(
                "{dsh_home} has no profile {profile}, and dsh could not create it. Name one that "
                "exists there, or web, headless, sdk or acp.",
                dsh_home=dsh_home,
                profile=repr(profile),
            ),
        )


def _read_manifest(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Return a manifest, and its own list of bundles: changing the list changes the manifest."""
    try:
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Refusal(
            "bad-profile", _("{path} cannot be read: {error}", path=path, error=error)
        ) from error
    match manifest:
        case {"dsh": {"profile": {"bundles": list(bundles)}}}:
            return manifest, bundles
    raise Refusal("bad-profile", _("{path} has no list at dsh.profile.bundles.", path=path))
