"""Keeping the host's rules for edits current, and telling of shell commands that got round them."""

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

# A host that dies announces nothing, and the refusal says whether the owner is online.
_RECHECK_SECONDS = 10
# Linux stamps files from a clock that can be a tick behind.
_TICK_MS = 10

_seen: dict[str, set[str]] = {}
"""By root, the files that were there at the last look. Only this can name one that is deleted."""


async def push(hub: Hub, _event: object = None) -> Rules:
    if hub.process.home is None:
        return Rules()
    async with hub.pushing:
        current = await hub.store.read(edit_rules.for_machine, hub.settings)
        await hub.host.edits.apply(current)
    return current


async def follow(hub: Hub) -> None:
    if hub.process.home is None:
        return
    with hub.store.feed.subscribe("domains", "roster") as changes:
        given = None
        while True:
            if given != await hub.store.read(edit_rules.for_machine, hub.settings):
                given = await push(hub)
                for root in {each.path for each in given.roots} - _seen.keys():
                    _seen[root] = set(await to_thread.run_sync(checkout_files.listed, root))
            await changes.wait(_RECHECK_SECONDS if given and given.claims else None)


def _changed_since(root: str, at: float, written: list[str]) -> list[str]:
    def is_newer(stat: os.stat_result) -> bool:
        return at - _TICK_MS <= max(stat.st_mtime, stat.st_ctime) * 1000 <= time.time() * 1000

    found, now = [], checkout_files.listed(root)
    before, _seen[root] = _seen.get(root, set()).union(written), set(now)
    for path, entry in now.items():
        with suppress(OSError):
            found += [path] * is_newer(entry.stat(follow_symlinks=False))
    for path in before - now.keys():
        with suppress(OSError, StopIteration):
            folder = next(each for each in Path(root, path).parents if each.exists())
            found += [path] * (is_newer(folder.stat()) and not Path(root, path).exists())
    return found


def _may_be_the_owners(tx: Transaction, hub: Hub, run: ShellRun, owner: SessionId) -> bool:
    """Whether the owner may have changed its files meanwhile, unseen by this host."""
    family = [*filter(None, [roster.find(tx, owner)]), *roster.descendants(tx, [owner])]
    since = tx.now - (time.time() * 1000 - run.began_at)
    elsewhere = (each for each in family if each.live and each.holder != hub.process.id)
    return owner in run.alongside or any(it.running or it.active_at >= since for it in elsewhere)


def _tell(
    tx: Transaction, hub: Hub, run: ShellRun, domain: Domain, paths: list[str]
) -> Message | None:
    assert domain.owner
    if _may_be_the_owners(tx, hub, run, domain.owner):
        paths = [each for each in paths if PurePosixPath(each).name in run.command]
    if not paths:
        return None
    stranger, names = run.lineage[0], one_line(some_of(paths), 2000)
    audit.record(tx, stranger, "changed owned files", f"{domain.key}: {names}")
    if roster.find(tx, domain.owner):
        text = f"While a shell command of {stranger} ran, files of your domain {domain.key} changed"
        posting.notify(tx, domain.owner, f"{text}: {names}. It has been told.", wakes=False)
    text = (
        f"Your shell command changed {names}. That {edit_rules.whose(tx, domain)} "
        "Tell the owner what you did, and change those files no further."
    )
    return posting.notify(tx, stranger, text, wakes=False)


async def after_shell(hub: Hub, run: ShellRun) -> None:
    changed = await to_thread.run_sync(_changed_since, run.root.path, run.began_at, run.written)
    changed = sorted(set(changed) - set(run.edited))
    for domain, paths in await hub.store.read(
        edit_rules.foreign, run.root.project, run.lineage, changed
    ):
        if notice := await hub.store.write(_tell, hub, run, domain, paths):
            await arrival.wait_for(hub.store, notice)
