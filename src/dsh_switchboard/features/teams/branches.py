"""The stored record of an isolated team's branch. The git work on it is in `services.landing`."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.services.landing.branch import Branch, OpenMerge, Upstream
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces.records import Repository
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import branches

UPSTREAM = "(upstream)"
"""The key in `Team.troubles` of the job that merges the upstream in. No member has that name."""

_OF_TEAM = select(branches).where(branches.c.team == bindparam("id"))
_HEAD = select(branches.c.head).where(branches.c.team == bindparam("id"))
_PLAIN_COLUMNS = ("name", "machine", "pool", "base", "head", "setup", "closed_at", "kept")


@dataclass(frozen=True)
class Reservation:
    """The record, written beforehand, that the branch is about to move to a task's commit.

    If the process is killed during the move, the next one asks git whether the move was made.
    """

    task: int
    attempt: int
    commit: str
    """The commit that is to become the branch's head."""


def of(tx: Transaction, team_id: str) -> Branch | None:
    """Return a team's branch, or None if the team is not isolated."""
    rows = tx.rows(_OF_TEAM, id=team_id)
    if not rows:
        return None
    repository = Repository.model_validate(rows[0]["repository"])
    guard = GuardRules.model_validate(rows[0]["guard"])
    upstream = Upstream.model_validate(rows[0]["upstream"])
    values = {name: rows[0][name] for name in _PLAIN_COLUMNS}
    values["window"] = rows[0]["queue_window"]
    return Branch(id=team_id, repository=repository, guard=guard, upstream=upstream, **values)


def get(tx: Transaction, team_id: str) -> Branch:
    """Return the branch of a team that is known to be isolated."""
    branch = of(tx, team_id)
    assert branch
    return branch


def head_of(tx: Transaction, team_id: str) -> str:
    return str(tx.rows(_HEAD, id=team_id)[0]["head"])


def open_names(tx: Transaction) -> set[str]:
    """Return the names of the branches whose copies have not been removed yet."""
    return set(tx.execute(select(branches.c.name).where(branches.c.closed_at.is_(None))).scalars())


def with_holdout(tx: Transaction) -> list[str]:
    """Return the ids of the teams whose branches are open, and have held-back tests."""
    rows = tx.execute(
        select(branches.c.team, branches.c.guard).where(branches.c.closed_at.is_(None))
    )
    return [row.team for row in rows if GuardRules.model_validate(row.guard).holdout]


def add(tx: Transaction, branch: Branch) -> None:
    values = {name: getattr(branch, name) for name in _PLAIN_COLUMNS}
    values |= {"team": branch.id, "repository": branch.repository.model_dump()}
    values |= {"guard": branch.guard.model_dump(), "upstream": branch.upstream.model_dump()}
    tx.execute(branches.insert(), values | {"queue_window": branch.window})


def _save(tx: Transaction, team_id: str, **values: object) -> None:
    tx.execute(branches.update().where(branches.c.team == team_id), values)
    tx.notify(teams.topic_of(team_id))


def set_head(tx: Transaction, team_id: str, commit: str) -> None:
    _save(tx, team_id, head=commit)


def note_dropped(tx: Transaction, team_id: str, ref: str) -> None:
    """Record a ref that keeps commits which the person has taken off the branch."""
    _save(tx, team_id, kept=sorted({*get(tx, team_id).kept, ref}))


def set_start(tx: Transaction, branch: Branch) -> None:
    """Record where a branch starts, and what its repository is like, as found at a launch."""
    found = {"repository": branch.repository.model_dump(), "upstream": branch.upstream.model_dump()}
    _save(tx, branch.id, base=branch.base, head=branch.head, **found)


def _set_upstream(tx: Transaction, team_id: str, **changes: object) -> None:
    upstream = get(tx, team_id).upstream.model_copy(update=changes)
    _save(tx, team_id, upstream=upstream.model_dump())


def note_landing(tx: Transaction, team_id: str, task: int, commit: str) -> None:
    """Record that a task has moved the branch, after which its upstream is looked at again."""
    upstream = get(tx, team_id).upstream
    set_head(tx, team_id, commit)
    if upstream.open_merge and upstream.open_merge.task == task:
        note_merged(tx, team_id, upstream.open_merge.commit)
    elif upstream.is_due:
        return
    look_at_upstream_again(tx, team_id)


def note_merged(tx: Transaction, team_id: str, commit: str) -> None:
    """Record that the branch now has a later commit of its upstream."""
    _set_upstream(tx, team_id, is_due=False, open_merge=None, merged=commit)


def note_upstream_seen(tx: Transaction, team_id: str, left_open: OpenMerge | None) -> None:
    """Record that there is nothing to merge, or else the merge that a task is to finish."""
    _set_upstream(tx, team_id, is_due=False, open_merge=left_open)


def merge_anew(tx: Transaction, team_id: str) -> None:
    """Forget the merge that a task was to finish, and have the upstream looked at again."""
    _set_upstream(tx, team_id, is_due=True, open_merge=None)


def look_at_upstream_again(tx: Transaction, team_id: str) -> None:
    branch = get(tx, team_id)
    _set_upstream(tx, team_id, is_due=bool(branch.upstream.ref) and branch.head != branch.base)


def set_repository(tx: Transaction, team_id: str, repository: Repository) -> None:
    _save(tx, team_id, repository=repository.model_dump())


def set_setup(tx: Transaction, team_id: str, setup: str | None) -> None:
    _save(tx, team_id, setup=setup)


def set_window(tx: Transaction, team_id: str, window: int | None) -> None:
    _save(tx, team_id, queue_window=window)


def set_guard(tx: Transaction, team_id: str, guard: GuardRules) -> None:
    _save(tx, team_id, guard=guard.model_dump())


def close(tx: Transaction, team_id: str, kept: list[str]) -> None:
    """Record that the copies are gone, and which refs and folders keep work that did not land."""
    _save(tx, team_id, closed_at=tx.now, kept=kept)


def reopen(tx: Transaction, team_id: str) -> None:
    _save(tx, team_id, closed_at=None)


def reservation(tx: Transaction, team_id: str) -> Reservation | None:
    rows = tx.rows(_OF_TEAM, id=team_id)
    if not rows or rows[0]["landing_commit"] is None:
        return None
    (row,) = rows
    return Reservation(row["landing_task"], row["landing_attempt"], row["landing_commit"])


def reserve(tx: Transaction, team_id: str, move: Reservation) -> None:
    _save(
        tx,
        team_id,
        landing_task=move.task,
        landing_attempt=move.attempt,
        landing_commit=move.commit,
    )


def clear_reservation(tx: Transaction, team_id: str) -> None:
    _save(tx, team_id, landing_task=None, landing_attempt=None, landing_commit=None)
