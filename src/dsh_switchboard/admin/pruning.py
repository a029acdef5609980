"""`switchboard db prune`: deleting what is old and no longer in use.

The totals of what was spent always stay. Each function in `_KINDS` deletes one batch of what is
older than `before`, and returns how many it deleted.
"""

from collections.abc import Callable

from sqlalchemy import exists, select

from dsh_switchboard import app
from dsh_switchboard.admin.runs import folders
from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import runs
from dsh_switchboard.services import transcripts
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.money import budgets, meter, totals
from dsh_switchboard.services.notifications import alerts
from dsh_switchboard.services.workspaces.folders import remove_tree
from dsh_switchboard.store import Store, Transaction
from dsh_switchboard.store.tables import metadata
from dsh_switchboard.store.tables.domains import domains
from dsh_switchboard.store.tables.mail import mailboxes, work_marks
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.teams import branches, members, teams
from dsh_switchboard.store.tables.usage import usage_records, usage_totals

_SESSIONS_AT_ONCE = 500


def _one_team(tx: Transaction, before: int) -> int:
    """Delete one ended team with all its rows, unless its copies have yet to be cleared away."""
    has_copies = exists().where(branches.c.team == teams.c.id, branches.c.closed_at.is_(None))
    ended = select(teams.c.id, teams.c.name).where(teams.c.ended_at <= before, ~has_copies)
    if (team := tx.execute(ended.limit(1)).first()) is None:
        return 0
    # The ledger outlasts the team, and needs its name to show what it spent.
    totals.keep_names(tx, "team", {team.id: team.name})
    budgets.forget(tx, team.id)
    pauses.remove(tx, "team", team.id)
    # In this order, a row is deleted before the rows that it refers to. The ledger's rows stay.
    for table in reversed(metadata.sorted_tables):
        if "team" in table.c and table not in (usage_records, usage_totals):
            tx.execute(table.delete().where(table.c.team == team.id))
    return tx.execute(teams.delete().where(teams.c.id == team.id)).rowcount


def _gone_sessions(tx: Transaction, before: int) -> int:
    """Delete a batch of the sessions that are gone, which means that their dsh no longer has them.

    A session that still owns a domain or is in a team stays, so that it can be shown as gone.
    """
    owns_a_domain = exists().where(domains.c.owner == sessions.c.id)
    is_in_live_team = exists().where(members.c.session == sessions.c.id, members.c.serving)
    gone = select(sessions.c.id, sessions.c.title).where(
        sessions.c.gone, sessions.c.active_at <= before, ~owns_a_domain, ~is_in_live_team
    )
    rows = tx.execute(gone.limit(_SESSIONS_AT_ONCE)).all()
    ids = [row.id for row in rows]
    totals.keep_names(tx, "session", {row.id: row.title for row in rows if row.title})
    tx.execute(work_marks.delete().where(work_marks.c.session.in_(ids)))
    tx.execute(mailboxes.delete().where(mailboxes.c.recipient.in_(ids), mailboxes.c.unread == 0))
    return tx.execute(sessions.delete().where(sessions.c.id.in_(ids))).rowcount


def _approvals(tx: Transaction, before: int) -> int:
    """Delete settled approvals, except a request for more budget that a team still refers to."""
    asked_for_budget = select(teams.c.approval).where(teams.c.approval.is_not(None))
    return approvals.prune(tx, before, keep=tx.execute(asked_for_budget).scalars().all())


def _alerts(tx: Transaction, before: int) -> int:
    """Forget sent notifications, except those that are still true and would be sent again."""
    still_true = (alert for source in app.ALERT_SOURCES for alert in source(tx))
    return alerts.prune(tx, before, still_true)


_KINDS: dict[str, Callable[[Transaction, int], int]] = {
    "messages": queue.prune,
    "ended teams": _one_team,
    "sessions that are gone": _gone_sessions,
    "settled approvals": _approvals,
    "records of single requests": meter.prune,
    "sent notifications": _alerts,
}


async def _remove_folders_of_pruned_runs(settings: Settings, store: Store, before: int) -> None:
    """Remove each old folder of a run that is not stored, with its agents' conversations."""
    for folder in folders.all_in(settings):
        if folder.stat().st_mtime * SECOND_MS > before:
            continue
        with folders.lock(folder) as is_unused:
            run = await store.read(runs.latest, folder.name)
        if is_unused and run is None:
            remove_tree(folder)


async def prune(settings: Settings, store: Store, age_ms: int) -> dict[str, int]:
    """Delete what is older than `age_ms`, and return how many of each kind were deleted.

    Each batch is a transaction of its own, so that others can write in between.
    """
    before = await store.read(lambda tx: tx.now) - age_ms
    counts = dict.fromkeys(_KINDS, 0)
    for kind, batch in _KINDS.items():
        while deleted := await store.write(batch, before):
            counts[kind] += deleted
    await _remove_folders_of_pruned_runs(settings, store, before)
    stored_teams = await store.read(lambda tx: tx.execute(select(teams.c.id)).scalars().all())
    transcripts.prune(settings.home, stored_teams, before)
    return counts
