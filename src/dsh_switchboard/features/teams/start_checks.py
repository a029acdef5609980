"""The stored record of the check of a branch's starting commit. No work begins until it is over.

`jobs.starting` runs the checks, and `scheduler.red_starts` tells a captain that they fail.
"""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import bindparam, select

from dsh_switchboard.features.teams import branches as team_branches
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.services.landing.findings import Start
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import branches

State = Literal["due", "red", "over"]
START = "(start)"
"""The job's key in `Team.troubles`. No member can have that name."""

_OF_TEAM = select(branches.c.start_state, branches.c.start).where(
    branches.c.team == bindparam("id")
)


@dataclass
class StartCheck:
    state: State = "over"
    found: Start | None = None
    """How the checks have fared, if they have run."""
    awaited_until: int = 0
    """The time until which the call that forms the team waits, to put the result in its receipt."""
    told_at: int | None = None
    """The time at which the captain was told that the checks fail."""


def of(tx: Transaction, team_id: str) -> StartCheck:
    rows = tx.rows(_OF_TEAM, id=team_id)
    if not rows:
        return StartCheck()
    values = dict(rows[0]["start"])
    found = values.pop("found", None)
    return StartCheck(rows[0]["start_state"], found and Start.model_validate(found), **values)


def _save(tx: Transaction, team_id: str, check: StartCheck) -> None:
    details = {
        "found": check.found.model_dump() if check.found else None,
        "awaited_until": check.awaited_until,
        "told_at": check.told_at,
    }
    values = {"start_state": check.state, "start": details}
    tx.execute(branches.update().where(branches.c.team == team_id), values)
    tx.notify(teams.topic_of(team_id))


def make_due(tx: Transaction, team: teams.Team, awaited_until: int = 0) -> None:
    """Have the start checked, if the team has a command or a hook that every task must pass."""
    branch = team_branches.of(tx, team.id)
    has_hooks = branch is not None and bool(branch.repository.hooks.names)
    has_commands = has_hooks or any(each.is_command for each in team.checks)
    earlier = of(tx, team.id)
    # A run that has nothing left to do ends before this check does, and reports the earlier one.
    found = earlier.found if has_commands and earlier.state == "over" else None
    _save(tx, team.id, StartCheck("due" if has_commands else "over", found, awaited_until))


def renew(tx: Transaction, team: teams.Team) -> None:
    """Have the start checked with the corrected commands, unless the work has begun."""
    if of(tx, team.id).state != "over":
        make_due(tx, team)


def note_found(tx: Transaction, team_id: str, found: Start, *, may_begin: bool) -> None:
    awaited_until = of(tx, team_id).awaited_until
    _save(tx, team_id, StartCheck("over" if may_begin else "red", found, awaited_until))


def note_told(tx: Transaction, team_id: str) -> None:
    _save(tx, team_id, StartCheck("red", of(tx, team_id).found, told_at=tx.now))


def begin_anyway(tx: Transaction, team_id: str) -> None:
    _save(tx, team_id, StartCheck("over", of(tx, team_id).found))
