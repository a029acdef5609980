"""The state of a whole team, as listings and the board show it."""

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.clock import duration
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams.diagnosis import branch_summary, member_causes, offline
from dsh_switchboard.features.teams.diagnosis.causes import TeamState
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.services.money import budgets


def of(snapshot: Snapshot) -> tuple[TeamState, str | None]:
    """Return a team's state in a word, and what the person should know about it, if anything."""
    tx, team = snapshot.tx, snapshot.team
    if team.ended_at:
        return "ended", branch_summary.in_words(tx, snapshot.branch)
    if snapshot.has_lost_captain:
        return "waiting", with_advice(
            _("It is waiting for you, since its captain is archived or gone."),
            _(
                "Restore it, or run `switchboard team hand-over {id} SESSION` or `switchboard team "
                "end {id}`.",
                id=team.id,
            ),
        )
    if snapshot.run and snapshot.is_stopped_run:
        way_on = _("To go on: `{command}`.", command=snapshot.run.command)
        return "offline", with_advice(_("It is not running."), way_on)
    if team.is_finished:
        return "finished", branch_summary.in_words(tx, snapshot.branch)
    if (budget := budgets.of(tx, team.id)).is_used_up:
        way_out = _("Run `{command}`.", command=budget.command_to_raise)
        return "waiting", with_advice(
            _("It is waiting for you, since its budget is used up."), way_out
        )
    if snapshot.scheduling_process is None:
        return "offline", offline.remedy(snapshot).text
    failing = [member for member in snapshot.members.values() if member.failures]
    limits = " ".join(usage_limits(snapshot))
    if team.outage_since and failing:
        return (
            "outage",
            f"{_outage(snapshot, tx.now - team.outage_since, failing)} {limits}".rstrip(),
        )
    is_held_up = any(member_causes.waits_for_limit(snapshot, each) for each in snapshot.workers)
    return "outage" if limits and is_held_up else "running", limits or None


def usage_limits(snapshot: Snapshot) -> list[str]:
    """Return a sentence for each client that is at its usage limit."""
    now = snapshot.tx.now
    return [
        _("{text}.", text=member_causes.limit_in_words(agent, limit, now))
        for agent, limit in sorted(snapshot.team.limits_at(now).items())
    ]


def _outage(snapshot: Snapshot, lasted_ms: int, failing: list[Member]) -> str:
    """Describe an outage. `failing` are the members whose turns the provider has failed."""
    # A member's retry is planned if it has a time, and under way if a new turn has begun.
    if snapshot.run or any(member.retry_at or member.turn != "error" for member in failing):
        then = _("Turns are being retried.")
    else:
        then = _("It goes on at the captain's next turn.")
    error = next((member.error for member in failing if member.error), "")
    return _(
        "There has been a provider outage for {since}: {error} {then}",
        since=duration(lasted_ms),
        error=one_line(error, 200),
        then=then,
    )
