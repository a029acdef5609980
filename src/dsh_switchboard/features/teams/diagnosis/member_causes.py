"""Why a member is, or is not, moving. The first cause that applies is the one that is given."""

from dsh_switchboard.core.agents import TITLES, Agent
from dsh_switchboard.core.clock import HOUR_MS, time_of_day
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams.diagnosis.causes import Cause, Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import LIMITED, Member
from dsh_switchboard.features.teams.records import UsageLimit
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import lost_directories, roster
from dsh_switchboard.services.sessions.roster import Session

# A background job that outlasts this is probably a server that the member has left running.
_JOB_PATIENCE_MS = HOUR_MS


def lost_captain() -> Cause:
    return Cause("no-captain", _("the captain is archived or gone, so it waits for the person"))


def limit_in_words(agent: Agent, limit: UsageLimit, now: int) -> str:
    about = {"client": TITLES[agent], "time": time_of_day(limit.until, now)}
    if limit.is_stated:
        return _("{client} is at its usage limit until {time}", **about)
    return _("{client} is at its usage limit, and is tried again at {time}", **about)


def waits_for_limit(snapshot: Snapshot, member: Member) -> bool:
    """Return whether nothing but its client's usage limit keeps a member from working."""
    has_met_limit = member.turn == LIMITED or snapshot.limit_on(member.agent) is not None
    return has_met_limit and of(snapshot, member).code == "outage"


def of(snapshot: Snapshot, member: Member) -> Cause:
    if member.key not in snapshot.member_causes:
        snapshot.member_causes[member.key] = _diagnose(snapshot, member)
    return snapshot.member_causes[member.key]


def note_summoned(snapshot: Snapshot, member: Member) -> None:
    """Update a snapshot for a member that has just been sent mail which starts a turn."""
    snapshot.member_causes[member.key] = Cause("starting", f"{member.name} has mail to read")


def _diagnose(snapshot: Snapshot, member: Member) -> Cause:
    session = snapshot.sessions.get(member.session)
    if cause := _of_place_in_team(snapshot, member, session):
        return cause
    if session is None or session.gone or session.archived:
        return Cause("unreachable", _("{name}'s session is archived or gone", name=member.name))
    return (
        _of_holds(snapshot, member, session)
        or _of_directory(snapshot, member, session)
        or _of_activity(snapshot, member, session)
        or _of_last_turn(snapshot, member, session)
    )


def _of_place_in_team(snapshot: Snapshot, member: Member, session: Session | None) -> Cause | None:
    """Return a cause if the team cannot run, or the member is being started, moved or stopped."""
    name = member.name
    if snapshot.team.ended_at and not snapshot.is_stopping(member):
        return Cause("stopped", _("the team has ended"))
    if snapshot.has_lost_captain and not (session and session.running):
        return lost_captain()
    if snapshot.is_stopping(member):
        return Cause("queued", _("{name} is being stopped", name=name))
    if snapshot.is_left_behind(member) and not (session and session.live):
        if snapshot.scheduling_process is None:
            return Cause("offline", _("the captain is offline"), member.turn_at)
        held = _of_holds(snapshot, member, session) if session else None
        return held or Cause("starting", _("{name} is moving to the new captain", name=name))
    if member.reserved_by:
        # A member has rights once they are approved. After that, it waits only for dsh, which runs
        # a limited number of subagents at a time.
        needs = _("a free slot") if member.rights else _("its start to be allowed")
        if member.duty:
            needs = _("its session")
        elif member.rights and not snapshot.has_begun:
            needs = _("the checks on the starting commit")
        text = _("{name} waits for {needs}", name=name, needs=needs)
        return Cause("starting", text, member.created_at)
    return None


def _of_holds(snapshot: Snapshot, member: Member, session: Session) -> Cause | None:
    """Return a cause if a pause, a limit on spending or a question to the person holds a member."""
    name, team = member.name, snapshot.team
    if team.imported and not session.running:
        return Cause("paused", _("the team is held until the person releases the import"))
    hold = snapshot.holds.on(session)
    # The person's prompt gets a turn under a halt.
    if hold and hold.halts and not snapshot.holds.has_passed(session):
        text = _("{name} is held by {cause}", name=name, cause=hold.cause)
        return Cause("paused", text, hold.halts[0].paused_at)
    # A plain pause stops no turn, but it keeps an idle member from getting its next task.
    all_pauses = snapshot.holds.pauses
    applicable = [] if session.running else all_pauses.between(team.sender, session, domain=None)
    if applicable:
        text = _(
            "{name} is held by the pause on {hits}", name=name, hits=pauses.describe(applicable)
        )
        first_pause = all_pauses.by_scope_and_key[applicable[0].scope, applicable[0].key]
        return Cause("paused", text, first_pause.paused_at)
    # A reached cap holds the member either directly, or by keeping back the mail with its work.
    reached_caps = hold.caps if hold and hold.caps else snapshot.holds.on_waiting_work(session)
    if reached_caps:
        cap = reached_caps[0]
        text = _("the cap of {size} on {subject} is reached", size=cap.size, subject=cap.subject)
        return Cause("budget", text, cap.since)
    if hold and hold.unpriced:
        text = _("{route} has no price, and is under a limit in dollars", route=hold.unpriced)
        return Cause("budget", text)
    if hold and hold.budget:
        text = _(
            "the budget of {size} is used up, and only the person can raise it",
            size=hold.budget.size,
        )
        return Cause("budget", text, _budget_reached_at(snapshot))
    request = snapshot.open_requests.get(session.id)
    # A request for more budget is made in the captain's name, but does not hold the captain up.
    if request is None or request.id == team.approval:
        return None
    if _waits_for_answer(snapshot, member, session, request):
        text = _(
            "{name} waits for the person to answer {id}: {summary}",
            name=name,
            id=request.id,
            summary=request.in_words,
        )
        return Cause("approval", text, request.created_at)
    return None


def _budget_reached_at(snapshot: Snapshot) -> int:
    """Return when the budget ran out: when a raise was asked for, or else at the last charge."""
    if snapshot.team.approval:
        return approvals.get(snapshot.tx, snapshot.team.approval).created_at
    return budgets.of(snapshot.tx, snapshot.team.id).last_spent_at


def _waits_for_answer(
    snapshot: Snapshot, member: Member, session: Session, request: Approval
) -> bool:
    """Return whether a member's work waits for the answer to its request.

    It does while the tool call that made the request is open. After that it does only if the member
    asked during a task that it still holds, and has ended its turn since.
    """
    if request.awaited_until > snapshot.tx.now:
        return True
    during_task = any(task.changed_at <= request.created_at for task in snapshot.tasks_of(member))
    return during_task and not session.running


def _of_directory(snapshot: Snapshot, member: Member, session: Session) -> Cause | None:
    """Return a cause if the directory in which a member works has gone."""
    if snapshot.work_of(member) and snapshot.needs_copy(member):
        text = _("{name}'s copy was removed, and is being made again", name=member.name)
        if trouble := snapshot.team.troubles.get(member.key):
            return Cause("starting", f"{text}: {trouble}", stuck=True)
        return Cause("starting", text)
    if not snapshot.branch and lost_directories.cannot_run(snapshot.tx, session):
        trouble = lost_directories.describe_loss(snapshot.tx, session)
        return Cause("unreachable", f"{member.name}'s {trouble}")
    return None


def _of_activity(snapshot: Snapshot, member: Member, session: Session) -> Cause | None:
    """Return a cause if a member is in a turn, is about to begin one, or is offline."""
    name = member.name
    if snapshot.is_waiting(member):
        target = member.wait_member or _("mail")
        if member.wait_task:
            target = f"t{member.wait_task}"
        return Cause("waiting", _("{name} waits for {target}", name=name, target=target))
    # An agent that does not report its turns counts as working for as long as it is there.
    may_be_working = session.live and not snapshot.capabilities_of(member).reports_turns
    if session.running or may_be_working:
        return Cause("working", _("{name} is at work", name=name))
    if snapshot.host_of(member) is None:
        # A subagent can run only while its parent, the captain, is loaded.
        who = _("the captain") if member.parent else name
        text = _("{who} is offline", who=who)
        if member.turn == "open":
            text = _("{name}'s turn was cut off, and {who} is offline", name=name, who=who)
        return Cause("offline", text, session.active_at)
    if queue.starts_turn(snapshot.tx, session.id, loaded=session.live):
        return Cause("starting", _("{name} has mail to read", name=name), session.active_at)
    return None


def _of_usage_limit(snapshot: Snapshot, member: Member) -> Cause | None:
    """Return a cause if a member has met its client's usage limit, or would if it got work."""
    limit = snapshot.limit_on(member.agent)
    if limit is None and member.turn != LIMITED:
        return None
    has_done_its_duty = member.duty and member.summons and not snapshot.owes_work(member)
    # The end of the limit would not mend these, so the captain must still hear of them.
    has_other_cause = member.turn in ("stopped", "error", "max-tokens") and not member.failures
    if has_done_its_duty or (has_other_cause and not member.duty):
        return None
    if limit is None:  # It has just ended, and the scheduler is about to say so.
        return Cause("outage", _("{name} waits for the provider to recover", name=member.name))
    return Cause("outage", limit_in_words(member.agent, limit, snapshot.tx.now), limit.since)


def _of_last_turn(snapshot: Snapshot, member: Member, session: Session) -> Cause:
    """Return the cause of a member that is at rest, from the way in which its last turn ended."""
    name, since = member.name, member.turn_at
    if member.question is not None:
        text = _("{name} asks: {question}", name=name, question=one_line(member.question, 300))
        return Cause("question", text, since)
    if snapshot.waits_for_room(member):
        return Cause("queued", _("{name} goes on when another agent has finished", name=name))
    if cause := _of_usage_limit(snapshot, member):
        return cause
    if member.duty and not snapshot.owes_work(member):  # It has nothing to be restarted for.
        return Cause("idle", _("{name} has nothing in hand", name=name), since)
    summons = queue.find(snapshot.tx, member.summons) if member.summons else None
    if summons and summons.status == "failed":
        text = _("mail to {name} failed: {reason}", name=name, reason=summons.reason)
        return Cause("unreachable", text, summons.changed_at)
    if member.turn == "error" and member.failures:
        return Cause("outage", _("{name} waits for the provider to recover", name=name), since)
    if member.turn in ("error", "max-tokens"):
        error = member.error or member.turn
        text = _("{name}'s turn ended in error: {error}", name=name, error=error)
        return Cause("turn-error", text, since)
    dsh_has_restarted = member.turn_host != snapshot.host_of(member)
    # `stopped` is the person's Stop, and `aborted` is any other cancellation. If the same dsh still
    # runs, that cancellation was not its exit, so it was meant too.
    if member.turn == "stopped" or (member.turn == "aborted" and not dsh_has_restarted):
        return Cause("stopped", _("{name}'s turn was stopped", name=name), since)
    # A dsh that is killed may never report its last turns. So after a restart, any member with
    # work to do counts as cut off, even if its last known turn was completed.
    if member.turn in ("open", "aborted") or (dsh_has_restarted and snapshot.owes_work(member)):
        text = _("{name}'s turn was cut off by a crash or an exit", name=name)
        return Cause("cut-off", text, since)
    if session.live and any(each.running for each in roster.descendants(snapshot.tx, [session.id])):
        return Cause("working", _("{name}'s subagents are at work", name=name))
    has_task = snapshot.owes_work(member) or member.key in snapshot.offers
    if member.job and session.live and has_task:
        code: Code = "waiting" if since + _JOB_PATIENCE_MS > snapshot.tx.now else "idle"
        text = _("{name} waits for its background job: {job}", name=name, job=member.job)
        return Cause(code, text, since)
    if member.cycle:
        return Cause("deadlock", _("waits go in a circle: {cycle}", cycle=member.cycle), since)
    return Cause("idle", _("{name} ended its turn without reporting", name=name), since)
