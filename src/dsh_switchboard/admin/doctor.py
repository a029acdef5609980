"""The checks behind `switchboard doctor`. Each gives a finding, with the fix if it is a fault.

They cover what a run needs, the settings, the attached clients, the store, and each recent dsh.
"""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from dsh_switchboard import app
from dsh_switchboard.admin import collisions, install
from dsh_switchboard.admin.clients import configuration, installing
from dsh_switchboard.admin.findings import Finding
from dsh_switchboard.admin.importer import originals_in
from dsh_switchboard.admin.runs import readiness
from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.settings import Settings, load_settings
from dsh_switchboard.features.mail import states
from dsh_switchboard.services.holds import confirmation
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.notifications import sending
from dsh_switchboard.services.sessions import processes, store_users
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.engine import FILE_NAME

HOST_VERSION = "0.2.1-rc.2"
"""The version of dsh that Switchboard is tested with."""
# These are dsh's own services that a profile may lack, with what stops working without each.
_NEEDED_FOR = {
    "sessionController": "wakes, set_model and create_domain_session",
    "workspaceRegistry": "archiving and pinning",
    "agentPresets": "modes",
    "sessionQuery": "offline sessions' logs and the archive tools",
    "subagents": "teams and subagents",
    "skills": "skills",
    "connection": "the board",
}
# Some providers refuse a request that has more tools than this.
_TOOLS_AT_MOST = 128

_OLD_MESSAGES_EXAMINED = 1000
_LEAST_FREE_BYTES = 16 * 2**20
_FIXES = {
    "bad-config": "Correct the setting.",
    "store-full": "Free some disk space. Until then only `/pause all --halt` can stop a dsh.",
    "store-unreadable": "If it is damaged, stop dsh and run `switchboard db restore BACKUP`.",
}


async def examine(*, notify: bool = False, is_for_agent: bool = False) -> list[Finding]:
    """Run every check. With `notify`, also send a test notification.

    An agent's shell lacks the person's keys and logins, so for an agent those are not checked.
    """
    findings = [readiness.of_sandbox(), *readiness.of_git(Path.cwd())]
    try:
        settings = load_settings()
        if not is_for_agent:
            findings += readiness.of_agents(settings)
        findings += _of_the_machine(settings)
        if notify:
            findings += await _of_notifications(settings)
        store_users.require_same_file(settings)
        if store_users.is_missing(settings):
            # Opening it would make an empty one, and call that sound.
            finding = f"{settings.home / FILE_NAME} is missing, with all mail, teams and halts."
            fix = (
                "Run `switchboard db restore` with a backup, or `switchboard web` to start afresh."
            )
            return [*findings, Finding("store", "problem", finding, fix)]
        async with app.open_hub(settings) as hub:
            findings += await _of_the_store(hub)
    except SwitchboardError as error:
        findings.append(_problem(error))
    return findings


async def _of_notifications(settings: Settings) -> list[Finding]:
    """Send a test message to each configured destination, and say how each took it."""
    findings = []
    fix = "Check [notify] in config.toml."
    with speaking(settings.language):
        test = [sending.Event("test", "test", _("This is a test. Notifications reach you."))]
    for name, send in sending.endpoints(settings.notify).items():
        if problem := await sending.attempt(send, test):
            findings.append(Finding("notify", "problem", f"{name} failed: {problem}.", fix))
        else:
            findings.append(Finding("notify", "ok", f"{name} took a test message."))
    return findings or [Finding("notify", "problem", "No URL and no command is set.", fix)]


def _problem(error: SwitchboardError) -> Finding:
    """Turn an error in the settings or the store into a finding."""
    area = "settings" if error.reason == "bad-config" else "store"
    fix = _FIXES.get(error.reason, "Put that right, and run this again.")
    return Finding(area, "problem", error.message, fix)


def _of_the_machine(settings: Settings) -> Iterator[Finding]:
    """Check the disk, the clients' configuration and dsh's plugins."""
    if (free := shutil.disk_usage(settings.home).free) < _LEAST_FREE_BYTES:
        finding = f"The disk that holds {settings.home} is full: {free // 1024:,} KiB are left."
        yield Finding("disk", "problem", finding, _FIXES["store-full"])
    for client in installing.installed(settings.home):
        problems = [
            Finding(client, "problem", *each) for each in installing.problems(client, settings.home)
        ]
        yield from problems or [Finding(client, "ok", f"{client} has the plugin and its hooks.")]
    for client, path in configuration.wrong_project_hooks(Path()):
        finding = f"{path} runs Switchboard's hook wrongly, so no halt or cap binds {client} here."
        fix = f"Replace the hooks and server with what `switchboard mcp setup {client}` prints."
        yield Finding(client, "problem", finding, fix)
    has_collisions = False
    # These are the homes of the bundled dsh and of the person's own, which can be the same.
    for dsh_home in dict.fromkeys((settings.dsh_home, install.users_dsh_home())):
        # The "originals" are dsh-forge and dsh-domain-bridge, which Switchboard replaces.
        for where, name in originals_in(dsh_home):
            has_collisions = True
            fix = f"Run `switchboard import`, then remove {name} from {where}."
            yield Finding("plugins", "problem", f"{name} offers tools with the same names.", fix)
        yield from _moved_installations(dsh_home)
        yield from _emptied_settings(dsh_home)
    if not has_collisions:
        yield Finding("plugins", "ok", "No plugin with colliding tools is installed.")


def _moved_installations(dsh_home: Path) -> Iterator[Finding]:
    """Find the profiles in which `switchboard install` left paths that no longer exist."""
    for patch in dsh_home.glob(f"profiles/*/node_modules/{install.BUNDLE}/cordis.patch.yml"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            # The first row is `launcher.shim_row`, which has the paths of the shim and of Python.
            row = json.loads(patch.read_bytes())[0]["insert"][0]
            shim = Path(row["name"])
            python = Path(row["config"]["command"][0])
            if shim.exists() and python.exists():
                continue
        profile = patch.parents[2].name
        finding = f"The {profile} profile of {dsh_home} points to a Switchboard that has moved."
        yield Finding(
            "install", "problem", finding, f"Run `switchboard install --profile {profile}`."
        )


def _emptied_settings(dsh_home: Path) -> Iterator[Finding]:
    """Find the profiles whose patch file is empty, which keeps dsh from starting.

    Deleting another plugin's rows by hand can leave a file like that.
    """
    for path in dsh_home.glob("profiles/*/cordis.patch.yml"):
        with suppress(OSError, RecursionError, yaml.YAMLError):
            if yaml.compose(path.read_bytes(), yaml.BaseLoader) is None:
                finding = f"{path} has no rows left, and dsh does not start with it."
                yield Finding("plugins", "problem", finding, "Write [] in it.")


async def _of_the_store(hub: Hub) -> list[Finding]:
    """Check that the store is sound and writable, that its processes answer, and what it holds."""
    location = hub.store.dialect.location
    if damage := await hub.store.read(Transaction.damage):
        fix = "Stop dsh, and run `switchboard db restore` with a backup."
        return [Finding("store", "problem", f"{location} is damaged: {damage[0]}", fix)]
    try:
        # This asks every process for a heartbeat, and so also tests that the store can be written.
        asked_at = await hub.store.write(processes.call_roll)
    except SwitchboardError as error:
        findings = [_problem(error)]
    else:
        findings = [Finding("store", "ok", f"{location} is sound, and can be written.")]
        findings += map(_frozen, await _unanswering(hub, asked_at))
    return findings + await hub.store.read(_of_the_contents, hub.settings)


async def _unanswering(hub: Hub, asked_at: int) -> list[Process]:
    """Wait for the living processes to answer a roll call, and return those that do not."""

    def missing(tx: Transaction) -> list[Process]:
        heard = processes.heard_since(tx, asked_at)
        return [each for each in processes.alive(tx) if each.id not in heard]

    def all_have_answered(tx: Transaction) -> bool | None:
        return None if missing(tx) else True  # `wait_for` goes on for as long as it gets None.

    seconds = confirmation.WAIT_SECONDS
    await hub.store.wait_for(all_have_answered, seconds=seconds, recheck_seconds=0.1)
    return await hub.store.read(missing)


def _frozen(process: Process) -> Finding:
    finding = f"{process.name} does not answer, so no halt, mail or answer reaches it."
    fix = "dsh restarts a frozen sidecar within half a minute. If this stays, end that process."
    return Finding("sidecar", "problem", finding, fix)


def _of_the_contents(tx: Transaction, settings: Settings) -> list[Finding]:
    """Check what the store says of recent hosts, their tools, the halts and old mail."""
    findings = [_host(each) for each in processes.latest_hosts(tx)]
    shadowed = collisions.shadowed_tools(tx, settings.home)
    findings += [Finding("tools", "problem", finding, fix) for finding, fix in shadowed]
    if count := collisions.most_tools_offered(tx, settings.home):
        findings.append(_tool_count(count))
    if not findings:
        findings.append(Finding("host", "ok", "No dsh has run in the last day."))
    return [*findings, *_halts(tx), *_stuck_mail(tx)]


def _tool_count(count: int) -> Finding:
    finding = f"A session is offered up to {count} tools."
    if count <= _TOOLS_AT_MOST:
        return Finding("tool-count", "ok", finding)
    fix = 'Set profile = "lean" under [tools] in config.toml, or disable some groups.'
    return Finding(
        "tool-count", "warning", f"{finding} Some providers take only {_TOOLS_AT_MOST}.", fix
    )


def _halts(tx: Transaction) -> Iterator[Finding]:
    for halt in Pauses(tx).halts:
        if names := ", ".join(each.name for each in confirmation.unconfirmed(tx, halt)):
            finding = f"The halt on {halt.subject} is not confirmed by {names}."
            yield Finding("halt", "problem", finding, "To be sure that it stops, end that process.")
        else:
            yield Finding("halt", "ok", f"Every process has confirmed the halt on {halt.subject}.")


def _host(host: Process) -> Finding:
    """Check one dsh's version, and that its profile has every service that we need."""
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
    """Count the mail that has been unread for over an hour, by what it waits for."""
    old = queue.unread_since(tx, tx.now - HOUR_MS, _OLD_MESSAGES_EXAMINED)
    causes = Counter(state.waiting_for for state in states(tx, old))
    for cause, count in causes.items():
        amount = f"At least {count:,}" if len(old) == _OLD_MESSAGES_EXAMINED else f"{count:,}"
        finding = f"{amount} unread for over an hour, waiting for {cause}."
        fix = (
            "See `switchboard mail --unread`. Open the recipient, resume, or withdraw on the board."
        )
        yield Finding("mail", "warning", finding, fix)
    if not causes:
        yield Finding("mail", "ok", "No mail has waited over an hour.")
