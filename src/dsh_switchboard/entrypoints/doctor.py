"""Checks of the installation, each with its fix."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.entrypoints import install
from dsh_switchboard.entrypoints.importer import originals_in
from dsh_switchboard.features.mail import states
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.presence import processes, roster
from dsh_switchboard.services.presence.processes import Process
from dsh_switchboard.store import Transaction

HOST_VERSION = "0.2.1-rc.2"
_NEEDED_FOR = {
    "sessionController": "wakes, set_model and create_domain_session",
    "workspaceRegistry": "archiving and pinning",
    "agentPresets": "modes",
    "sessionQuery": "offline sessions' logs and the archive tools",
    "subagents": "teams and subagents",
    "skills": "skills",
    "connection": "the board",
}
_STUCK_EXAMINED = 1000


@dataclass(frozen=True)
class Finding:
    id: str
    level: Literal["ok", "warning", "problem"]
    finding: str
    fix: str | None = None


def of_the_machine(settings: Settings) -> Iterator[Finding]:
    yield _sandbox()
    clean = True
    for dsh_home in dict.fromkeys((settings.dsh_home, install.users_dsh_home())):
        for where, name in originals_in(dsh_home):
            clean = False
            fix = f"Run `switchboard import`, then remove {name} from {where}."
            yield Finding("plugins", "problem", f"{name} offers tools with the same names.", fix)
        yield from _stale_bundles(dsh_home)
    if clean:
        yield Finding("plugins", "ok", "No plugin with colliding tools is installed.")
    config = settings.home / "config.toml"
    if (
        settings.db
        and config.exists()
        and settings.db.get_secret_value().encode() in config.read_bytes()
    ):
        finding = "The database URL is in config.toml, which every session can read."
        fix = "Move it to DSH_SWITCHBOARD_DB: the password lets a session approve itself."
        yield Finding("exposure", "warning", finding, fix)


def _sandbox() -> Finding:
    if sys.platform != "linux":
        return Finding("sandbox", "ok", "dsh brings its own sandbox here. It was not checked.")
    if not shutil.which("bwrap"):
        finding = "bubblewrap is missing, so dsh's shell and the git tools refuse to run."
        return Finding("sandbox", "problem", finding, "Install it: `sudo apt install bubblewrap`.")
    trial = subprocess.run(["bwrap", "--ro-bind", "/", "/", "true"], capture_output=True)
    if trial.returncode:
        finding = f"bubblewrap cannot run: {trial.stderr.decode(errors='replace').strip()}"
        return Finding("sandbox", "problem", finding, "Allow unprivileged user namespaces.")
    return Finding("sandbox", "ok", "bubblewrap works.")


def _stale_bundles(dsh_home: Path) -> Iterator[Finding]:
    for patch in dsh_home.glob(f"profiles/*/node_modules/{install.BUNDLE}/cordis.patch.yml"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            row = json.loads(patch.read_bytes())[0]["insert"][0]
            if Path(row["name"]).exists() and Path(row["config"]["command"][0]).exists():
                continue
        profile = patch.parents[2].name
        finding = f"The {profile} profile of {dsh_home} points to a Switchboard that has moved."
        yield Finding(
            "install", "problem", finding, f"Run `switchboard install --profile {profile}`."
        )


def of_the_store(tx: Transaction, settings: Settings, location: str) -> list[Finding]:
    if damage := tx.damage():
        fix = "Stop dsh, and run `switchboard db restore` with a backup."
        return [Finding("store", "problem", f"{location} is damaged: {damage[0]}", fix)]
    hosts = [_host(each) for each in processes.latest_hosts(tx)]
    none = Finding("host", "warning", "No dsh has run in the last day.", "Run `switchboard web`.")
    sound = Finding("store", "ok", f"{location} is sound.")
    return [sound, *(hosts or [none]), *_stuck_mail(tx), _exposure(tx, settings)]


def _host(host: Process) -> Finding:
    name = f"dsh {host.version or 'before 0.2'} in {host.home} on {host.machine}"
    name += f" ({host.profile})" if host.profile else ""
    lacking = [use for service, use in _NEEDED_FOR.items() if service not in host.services]
    if host.version == HOST_VERSION and not lacking:
        return Finding("host", "ok", f"{name} has every service.")
    finding = (
        f"{name} is not the tested version, {HOST_VERSION}."
        if host.version != HOST_VERSION
        else f"{name} has a reduced profile."
    )
    if lacking:
        finding += f" These answer api-unavailable: {'; '.join(lacking)}."
    return Finding("host", "warning", finding, "`switchboard web` runs a dsh that has everything.")


def _stuck_mail(tx: Transaction) -> Iterator[Finding]:
    old = queue.unread_since(tx, tx.now - HOUR_MS, _STUCK_EXAMINED)
    causes = Counter(state.waiting_for for state in states(tx, old))
    for cause, count in causes.items():
        amount = f"At least {count:,}" if len(old) == _STUCK_EXAMINED else f"{count:,}"
        finding = f"{amount} unread for over an hour, waiting for {cause}."
        fix = (
            "See `switchboard mail --unread`. Open the recipient, resume, or withdraw on the board."
        )
        yield Finding("mail", "warning", finding, fix)
    if not causes:
        yield Finding("mail", "ok", "No mail has waited over an hour.")


def _exposure(tx: Transaction, settings: Settings) -> Finding:
    workspaces = roster.workspaces_on(tx, processes.machine_name(settings))
    for directory in (*workspaces, tempfile.gettempdir()):
        if settings.home.resolve().is_relative_to(Path(directory).resolve()):
            return Finding(
                "exposure",
                "problem",
                f"{settings.home} is inside {directory}, where sessions can write. "
                "Such a session can approve its own requests.",
                "Use a narrower workspace, or move it and set DSH_SWITCHBOARD_HOME.",
            )
    finding = "The store is outside every workspace. Only a session with full access can write it."
    return Finding("exposure", "ok", finding)
