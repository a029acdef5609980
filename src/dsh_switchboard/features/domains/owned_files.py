"""Guards the files that domains own.

The shim refuses other sessions' edits, by rules that this module keeps up to date. A shell command
cannot be refused in that way. So after each one, this module looks for owned files that changed,
and tells both the session that ran the command and the owner.
"""

import os
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

from anyio import to_thread

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import one_line, some_of
from dsh_switchboard.host.edits import Rules, ShellRun
from dsh_switchboard.services import audit
from dsh_switchboard.services.domains import checkout_files, edit_rules
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import arrival, posting
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

# The rules' refusals say whether an owner is online, and no change is announced when the owner's
# dsh is killed. So the rules are also worked out again this often.
_RECHECK_SECONDS = 10
# Linux stamps files from a clock that can be this far behind.
_TICK_MS = 10

_seen: dict[str, set[str]] = {}
"""The files that were last seen under each root, which is how a deleted one is noticed."""


async def push(hub: Hub, _event: object = None) -> Rules:
    """Give the shim the current rules for edits, and return them."""
    if hub.process.home is None:  # A process outside dsh has no shim.
        return Rules()
    async with hub.pushing:
        current = await hub.store.read(edit_rules.for_machine, hub.settings)
        await hub.host.edits.apply(current)
    return current


async def follow(hub: Hub) -> None:
    """Push the rules to the shim whenever they change. Outside dsh, return at once."""
    if hub.process.home is None:
        return
    with hub.store.feed.subscribe("domains", "roster") as changes:
        pushed = None
        while True:
            if pushed != await hub.store.read(edit_rules.for_machine, hub.settings):
                pushed = await push(hub)
                for root in {each.path for each in pushed.roots} - _seen.keys():
                    _seen[root] = set(await to_thread.run_sync(checkout_files.listed, root))
            await changes.wait(_RECHECK_SECONDS if pushed and pushed.claims else None)


def _changed_since(root: str, at: float, written: list[str]) -> list[str]:
    """Return the files under a root that were changed or deleted since `at`, in milliseconds.

    `written` names files that the edit tools have made, which `_seen` may not have yet.
    """

    def is_newer(stat: os.stat_result) -> bool:
        return at - _TICK_MS <= max(stat.st_mtime, stat.st_ctime) * 1000 <= time.time() * 1000

    present = checkout_files.listed(root)
    before = _seen.get(root, set()).union(written)
    _seen[root] = set(present)
    found = []
    for path, entry in present.items():
        with suppress(OSError):
            if is_newer(entry.stat(follow_symlinks=False)):
                found.append(path)
    for path in before - present.keys():
        with suppress(OSError, StopIteration):
            # The time of a deletion shows on the nearest folder that still exists.
            folder = next(each for each in Path(root, path).parents if each.exists())
            if is_newer(folder.stat()) and not Path(root, path).exists():
                found.append(path)
    return found


def _owner_may_have_edited(tx: Transaction, hub: Hub, run: ShellRun, owner: SessionId) -> bool:
    """Return whether the owner or its subagents may have changed files while the command ran."""
    if owner in run.alongside:
        return True
    family = list(roster.descendants(tx, [owner]))
    if session := roster.find(tx, owner):
        family.append(session)
    # `active_at` is by the database's clock, so the command's start is converted to that clock.
    elapsed_ms = time.time() * 1000 - run.began_at
    since = tx.now - elapsed_ms
    # This dsh cannot see what the sessions in other processes do, so any activity counts.
    elsewhere = (each for each in family if each.live and each.holder != hub.process.id)
    return any(each.running or each.active_at >= since for each in elsewhere)


def _tell(
    tx: Transaction, hub: Hub, run: ShellRun, domain: Domain, paths: list[str]
) -> Message | None:
    """Report changed files to their owner and to the command's session. Return the latter notice.

    If the owner may have changed files too, only those that the command names are reported.
    """
    assert domain.owner
    if _owner_may_have_edited(tx, hub, run, domain.owner):
        paths = [each for each in paths if PurePosixPath(each).name in run.command]
    if not paths:
        return None
    command_session = run.lineage[0]
    names = one_line(some_of(paths), 2000)
    audit.record(tx, command_session, "changed owned files", f"{domain.key}: {names}")
    if roster.find(tx, domain.owner):
        text = (
            f"While a shell command of {command_session} ran, files of your domain {domain.key} "
            f"changed: {names}. It has been told."
        )
        posting.notify(tx, domain.owner, text, wakes=False)
    text = (
        f"Your shell command changed {names}. That {edit_rules.whose(tx, domain)} "
        "Tell the owner what you did, and change those files no further."
    )
    return posting.notify(tx, command_session, text, wakes=False)


async def after_shell(hub: Hub, run: ShellRun) -> None:
    """Look for other sessions' files that a shell command has changed, and report them."""
    changed = await to_thread.run_sync(_changed_since, run.root.path, run.began_at, run.written)
    # What the edit tools wrote meanwhile was their owner's doing, and not this command's.
    changed = sorted(set(changed) - set(run.edited))
    by_domain = await hub.store.read(edit_rules.foreign, run.root.project, run.lineage, changed)
    for domain, paths in by_domain:
        if notice := await hub.store.write(_tell, hub, run, domain, paths):
            # The shim holds back the command's result meanwhile, so the next step has the notice.
            await arrival.wait_for(hub.store, notice)
