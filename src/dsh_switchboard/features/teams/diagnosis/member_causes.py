"""Why a member is, or is not, moving. Worked out from the store alone."""

from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.diagnosis.causes import Cause, Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import lost_directories, roster
from dsh_switchboard.services.sessions.roster import Session

# A job that outlasts this is probably a server that the member has left running.
_JOB_PATIENCE_MS = HOUR_MS


def no_captain() -> Cause:
    return Cause("no-captain", _("the captain is archived or gone, so it waits for the person"))


def condition(snapshot: Snapshot, member: Member) -> Cause:
    if member.key not in snapshot.conditions:
        snapshot.conditions[member.key] = _condition(snapshot, member)
    return snapshot.conditions[member.key]


def _condition(snapshot: Snapshot, member: Member) -> Cause:
    name, session = member.name, snapshot.sessions.get(member.session)
    if snapshot.team.ended_at and not snapshot.is_stopping(member):
        return Cause("stopped", _("the team has ended"))
    if snapshot.has_no_captain and not (session and session.running):
        return no_captain()
    if snapshot.is_stopping(member):
        return Cause("queued", _("{name} is being stopped", name=name))
    if snapshot.is_left_behind(member) and not (session and session.live):
        if snapshot.host_of(snapshot.captain) is None:
            return Cause("offline", _("the captain is offline"), member.turn_at)
        paused = session and _held(snapshot, member, session)
        return paused or Cause("starting", _("{name} is moving to the new captain", name=name))
    if member.reserved_by:
        needs = _("a free slot") if member.rights else _("its start to be allowed")
        return Cause(
            "starting", _("{name} waits for {needs}", name=name, needs=needs), member.created_at
        )
    if session is None or session.gone or session.archived:
        return Cause("unreachable", _("{name}'s session is archived or gone", name=name))
    if held := _held(snapshot, member, session):
        return held
    if snapshot.work_of(member) and (member.wants_copy or snapshot.has_lost_copy(member)):
        trouble = snapshot.team.troubles.get(member.key)
        text = _("{name}'s copy was removed, and is being made again", name=name)
        return Cause("starting", f"{text}: {trouble}" if trouble else text, stuck=bool(trouble))
    if not snapshot.branch and lost_directories.cannot_run(snapshot.tx, session):
        trouble = lost_directories.trouble(snapshot.tx, session)
        return Cause("unreachable", f"{name}'s {trouble}")
    if snapshot.is_waiting(member):
        target = f"t{member.wait_task}" if member.wait_task else member.wait_member or _("mail")
        return Cause("waiting", _("{name} waits for {target}", name=name, target=target))
    if session.running or (session.lacks_hooks and session.live):
        return Cause("working", _("{name} is at work", name=name))
    if snapshot.host_of(member) is None:
        who = _("the captain") if member.kind == "spawned" else name
        was_cut_off = member.turn == "open"
        text = (
            _("{name}'s turn was cut off, and {who} is offline", name=name, who=who)
            if was_cut_off
            else _("{who} is offline", who=who)
        )
        return Cause("offline", text, session.active_at)
    if queue.starts_turn(snapshot.tx, session.id, loaded=session.live):
        return Cause("starting", _("{name} has mail to read", name=name), session.active_at)
    return _at_rest(snapshot, member, session)


def _held(snapshot: Snapshot, member: Member, session: Session) -> Cause | None:
    name = member.name
    if snapshot.team.imported and not session.running:
        return Cause("paused", _("the team is held until the person releases the import"))
    hold, in_force = snapshot.holds.on(session), snapshot.holds.pauses
    if hold and hold.halts:
        return Cause(
            "paused",
            _("{name} is held by {cause}", name=name, cause=hold.cause),
            hold.halts[0].paused_at,
        )
    # A plain pause stops no turn, but keeps a member at rest from getting its next task.
    if not session.running and (hits := in_force.between(snapshot.team.captain, session, None)):
        since = in_force.by_place[hits[0].scope, hits[0].key].paused_at
        return Cause(
            "paused",
            _("{name} is held by the pause on {hits}", name=name, hits=pauses.describe(hits)),
            since,
        )
    if reached := (hold and hold.caps) or snapshot.holds.on_waiting_work(session):
        cap = reached[0]
        return Cause(
            "budget",
            _("the cap of {size} on {subject} is reached", size=cap.size, subject=cap.subject),
            cap.since,
        )
    if hold and hold.unpriced:
        text = _("{route} has no price, and is under a cap in dollars", route=hold.unpriced)
        return Cause("budget", text)
    if hold and hold.budget:
        limit = hold.budget.limit
        text = _(
            "the budget of {limit} tokens is used up, and only the person can raise it",
            limit=f"{limit:,}",
        )
        return Cause("budget", text, _budget_reached_at(snapshot))
    asked = snapshot.asking.get(session.id)
    if asked and asked.id != snapshot.team.approval and _rests_on(snapshot, asked, member, session):
        text = _(
            "{name} waits for the person to answer {id}: {summary}",
            name=name,
            id=asked.id,
            summary=asked.summary,
        )
        return Cause("approval", text, asked.created_at)
    return None


def _budget_reached_at(snapshot: Snapshot) -> int:
    if snapshot.team.approval:
        return approvals.get(snapshot.tx, snapshot.team.approval).created_at
    return budgets.of(snapshot.tx, snapshot.team.id).last_spent_at


def _rests_on(snapshot: Snapshot, asked: Approval, member: Member, session: Session) -> bool:
    """Its call is still waiting, or it has stopped since asking about a task that it holds."""
    if asked.awaited_until > snapshot.tx.now:
        return True
    since_claim = any(task.changed_at <= asked.created_at for task in snapshot.tasks_of(member))
    return since_claim and not session.running


def _at_rest(snapshot: Snapshot, member: Member, session: Session) -> Cause:
    name, since = member.name, member.turn_at
    summons = queue.find(snapshot.tx, member.summons) if member.summons else None
    if summons and summons.status == "failed":
        text = _("mail to {name} failed: {reason}", name=name, reason=summons.reason)
        return Cause("unreachable", text, summons.changed_at)
    if member.turn == "error" and member.failures:
        return Cause("outage", _("{name} waits for the provider to recover", name=name), since)
    if member.turn in ("error", "max-tokens"):
        text = _(
            "{name}'s turn ended in error: {error}", name=name, error=member.error or member.turn
        )
        return Cause("turn-error", text, since)
    # A killed host may take its last events with it, so a new host trusts no idle holder.
    restarted = member.turn_host != snapshot.host_of(member)
    if member.turn == "stopped" or (member.turn == "aborted" and not restarted):
        return Cause("stopped", _("{name}'s turn was stopped", name=name), since)
    if member.turn in ("open", "aborted") or (restarted and snapshot.owes_work(member)):
        return Cause(
            "cut-off", _("{name}'s turn was cut off by a crash or an exit", name=name), since
        )
    if session.live and any(each.running for each in roster.descendants(snapshot.tx, [session.id])):
        return Cause("working", _("{name}'s subagents are at work", name=name))
    if member.job and session.live and (snapshot.owes_work(member) or member.offer):
        code: Code = "waiting" if since + _JOB_PATIENCE_MS > snapshot.tx.now else "idle"
        return Cause(
            code, _("{name} waits for its background job: {job}", name=name, job=member.job), since
        )
    if member.cycle:
        return Cause("deadlock", _("waits go in a circle: {cycle}", cycle=member.cycle), since)
    return Cause("idle", _("{name} ended its turn without reporting", name=name), since)
