"""Whether a team whose captain is offline goes on when dsh starts, and else what the person can do.

Members are their captain's subagents, so they run only while dsh has the captain loaded. Loading it
costs nothing by itself, but the members then spend money, which must not come as a surprise.
"""

from dataclasses import dataclass

from dsh_switchboard.core.clock import DAY_MS
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import history
from dsh_switchboard.services.mail import owed_wakes
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import processes

ABANDONED_AFTER_MS = 3 * DAY_MS
"""How long a team may stand still and yet go on by itself. It is enough for a weekend."""


@dataclass(frozen=True)
class Remedy:
    """How a team with an offline captain gets going."""

    text: str
    command: str | None
    """What the person can run for that. It is None if they need do nothing."""


def goes_on_at_start(snapshot: Snapshot) -> bool:
    """Return whether a dsh that starts is to load this team's captain."""
    team = snapshot.team
    if not team.open_count or team.imported or snapshot.has_lost_captain:
        return False
    return not (_is_abandoned(snapshot) or _was_stopped(snapshot))


def _is_abandoned(snapshot: Snapshot) -> bool:
    tx, team = snapshot.tx, snapshot.team
    # The captain's turns do not count, since its chat may have gone on to other things.
    turns = (member.turn_at for member in snapshot.workers)
    last_active = max(
        history.last_change(tx, team.id), budgets.of(tx, team.id).last_spent_at, *turns
    )
    return last_active + ABANDONED_AFTER_MS <= tx.now


def _was_stopped(snapshot: Snapshot) -> bool:
    """Return whether the person has pressed Stop in the team, and nothing else was still moving."""
    if all(member.turn != "stopped" for member in snapshot.members.values()):
        return False
    was_cut_off = any(member.turn in ("open", "aborted") for member in snapshot.workers)
    return not (
        was_cut_off or any(task.stage in ("checking", "merging") for task in snapshot.taken)
    )


def remedy(snapshot: Snapshot) -> Remedy:
    """Say what gets a team going whose captain is offline."""
    tx, team, captain = snapshot.tx, snapshot.team, snapshot.captains_session
    name = one_line(captain.name, 40) if captain else team.sender
    about = {"team": team.label, "captain": name}
    # A peer has no dsh home. Only the person can open its window again.
    if captain and captain.home and not any(map(captain.is_at_home_in, processes.alive(tx))):
        if goes_on_at_start(snapshot):
            text = _("dsh is not running. Team {team} goes on when you start it.", team=team.label)
        else:
            text = _(
                "dsh is not running. Team {team} goes on when you start it and open its captain's "
                "chat, {captain}.",
                **about,
            )
        return Remedy(text, "switchboard web")
    if captain and owed_wakes.is_load_owed(tx, captain.id):
        return Remedy(
            _("Team {team} goes on by itself, once nothing holds its captain.", team=team.label),
            None,
        )
    text = _("Team {team} goes on when you open its captain's chat, {captain}.", **about)
    return Remedy(text, f"switchboard send {team.captain} 'Carry on' --wake")
