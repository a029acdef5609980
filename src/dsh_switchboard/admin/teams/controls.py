"""The person's controls of teams, for the command line and the board.

Each function takes the team's `name` or id, and returns the text that tells the person what
happened.
"""

from dsh_switchboard.admin.controls import session_called
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.ids import PERSON, SessionId, short_id
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.core.money import Unit, dollars, in_words
from dsh_switchboard.features.teams import controls, members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import (
    budget,
    stopping,
)
from dsh_switchboard.features.teams.jobs import closing
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import briefs, for_captains, outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services import audit
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import owed_wakes, posting
from dsh_switchboard.services.money import budgets
from dsh_switchboard.store import Transaction


async def end(call: Call, name: str) -> str:
    def write(tx: Transaction) -> tuple[Team, int, list[SessionId]]:
        team = teams.live_named(tx, name)
        open_tasks = team.open_count  # Ending the team cancels them, so they are counted first.
        to_stop = controls.end(tx, team, THE_PERSON)
        return team, open_tasks, to_stop

    team, cancelled, to_stop = await call.store.write(write)
    said = _(
        "Ended the team {label}. Open tasks cancelled: {cancelled}.",
        label=team.label,
        cancelled=f"{cancelled:,}",
    )
    await _require_stopped(call, team, to_stop, said)
    try:
        # An isolated team's copies are now removed. The result says where its work is kept.
        about_branch = await closing.wait_until_removed(call.hub, team.id)
    except OutcomeUnknown as unfinished:
        raise OutcomeUnknown(unfinished.reason, f"{said} {unfinished.message}") from None
    return f"{said} {about_branch}" if about_branch else said


async def remove(call: Call, name: str, member_id: str) -> str:
    def write(tx: Transaction) -> tuple[Team, Member, list[str]]:
        team = teams.live_named(tx, name)
        member = members.named(members.of_team(tx, team), member_id)
        return team, member, controls.remove_member(tx, team, THE_PERSON, member)

    team, member, freed = await call.store.write(write)
    said = _("Removed {name} from the team {label}.", name=member.name, label=team.label)
    if freed:
        said += " " + _("It held {ids}, which anyone can now take.", ids=", ".join(freed))
    if member.is_guest:
        return _(
            "{said} It is a session of its own, so it is told, and is not interrupted.", said=said
        )
    await _require_stopped(call, team, [member.session], said)
    return said


async def _require_stopped(call: Call, team: Team, sessions: list[SessionId], said: str) -> None:
    """Wait for sessions to stop, and raise if any has not. `said` tells what was done so far."""
    running, _error = await stopping.wait_until_stopped(call.hub, team.id, sessions)
    if running:
        names = ", ".join(map(short_id, running))
        fact = _("{said} These have not stopped yet: {names}.", said=said, names=names)
        message = with_advice(fact, _("Check with `switchboard doctor`."))
        raise OutcomeUnknown("not-stopped", message)


async def hand_over(call: Call, name: str, address: str) -> str:
    def write(tx: Transaction) -> str:
        team = teams.live_named(tx, name)
        session = session_called(tx, address)
        if session.id == team.captain:
            # An archived captain is refused here, so that the person does not think all is well.
            controls.require_fit_to_lead(tx, team, session)
            return _("{name} already leads the team {label}.", name=session.name, label=team.label)
        controls.hand_over(tx, team, THE_PERSON, session)
        brief = briefs.for_new_captain(Snapshot(tx, team))
        notice = posting.notify(tx, session.id, brief, wakes=True, tag=controls.captaincy_tag(team))
        owed_wakes.owe(tx, notice.seq)  # If the session is offline, its dsh loads it for the brief.
        when = "" if session.live else " " + _("It is loaded as soon as its dsh runs.")
        return _(
            "{name} now leads the team {label}, and is sent a brief.{when}",
            name=session.name,
            label=team.label,
            when=when,
        )

    return await call.store.write(write)


async def set_budget(call: Call, name: str, limit: int, unit: Unit = "tokens") -> str:
    if limit <= 0:
        raise Refusal("invalid-argument", _("A budget must be more than zero."))

    def write(tx: Transaction) -> str:
        team = teams.live_named(tx, name)
        before = budgets.of(tx, team.id)
        if (limit, unit) != (before.limit, before.unit):
            budget.raise_to(tx, team, limit, unit)
            outbox.mention(tx, team, for_captains.budget_set(team, limit, unit))
            with speaking("en"):
                detail = f"team {team.label}: {in_words(limit, unit)}"
            audit.record(tx, PERSON, "set budget", detail)
        now = budgets.of(tx, team.id)
        held = " " + _("That uses it up, so its members are held.") if now.is_used_up else ""
        return _(
            "The team {label} may spend {size}, and has spent {spent}.{held}",
            label=team.label,
            size=now.size,
            spent=dollars(now.spent) if unit == "usd" else f"{now.spent:,}",
            held=held,
        )

    return await call.store.write(write)
