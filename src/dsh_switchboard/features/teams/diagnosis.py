"""Why each member and each open task is, or is not, moving. Worked out from the store alone."""

from dsh_switchboard.core.clock import HOUR_MS, duration
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.causes import MOVING, Cause, Code, TeamState
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.notices import branch_words
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task, dependencies
from dsh_switchboard.services import pauses
from dsh_switchboard.services.authority import approvals
from dsh_switchboard.services.authority.approvals import Approval
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.presence import processes, roster
from dsh_switchboard.services.presence.roster import Session
from dsh_switchboard.services.usage import budgets
from dsh_switchboard.services.workspaces import directories

_NO_CAPTAIN = Cause("no-captain", "the captain is archived or gone, so it waits for the person")
# A job that outlasts this is probably a server that the member has left running.
_JOB_PATIENCE_MS = HOUR_MS
_FAILED_STOPS = 4
_UNASSIGNED_CONSIDERED = 16


def condition(snapshot: Snapshot, member: Member) -> Cause:
    if member.key not in snapshot.conditions:
        snapshot.conditions[member.key] = _condition(snapshot, member)
    return snapshot.conditions[member.key]


def _condition(snapshot: Snapshot, member: Member) -> Cause:
    name, session = member.name, snapshot.sessions.get(member.session)
    if snapshot.team.ended_at and not snapshot.is_stopping(member):
        return Cause("stopped", "the team has ended")
    if snapshot.has_no_captain and not (session and session.running):
        return _NO_CAPTAIN
    if snapshot.is_stopping(member):
        return Cause("queued", f"{name} is being stopped")
    if snapshot.is_left_behind(member) and not (session and session.live):
        if snapshot.host_of(snapshot.captain) is None:
            return Cause("offline", "the captain is offline", member.turn_at)
        paused = session and _held(snapshot, member, session)
        return paused or Cause("starting", f"{name} is moving to the new captain")
    if member.reserved_by:
        needs = "a free slot" if member.rights else "its start to be allowed"
        return Cause("starting", f"{name} waits for {needs}", member.created_at)
    if session is None or session.gone or session.archived:
        return Cause("unreachable", f"{name}'s session is archived or gone")
    if held := _held(snapshot, member, session):
        return held
    if snapshot.work_of(member) and (member.wants_copy or snapshot.has_lost_copy(member)):
        trouble = snapshot.team.troubles.get(member.key)
        text = f"{name}'s copy was removed, and is being made again"
        return Cause("starting", f"{text}: {trouble}" if trouble else text, stuck=bool(trouble))
    if not snapshot.branch and directories.cannot_run(snapshot.tx, session):
        return Cause("unreachable", f"{name}'s {directories.trouble(snapshot.tx, session)}")
    if snapshot.is_waiting(member):
        target = f"t{member.wait_task}" if member.wait_task else member.wait_member
        return Cause("waiting", f"{name} waits for {target or 'mail'}")
    if session.running or (session.role == "peer" and session.live):
        return Cause("working", f"{name} is at work")
    if snapshot.host_of(member) is None:
        who = "the captain" if member.kind == "spawned" else name
        cut = f"{name}'s turn was cut off, and " if member.turn == "open" else ""
        return Cause("offline", f"{cut}{who} is offline", session.active_at)
    if queue.starts_turn(snapshot.tx, session.id, loaded=session.live):
        return Cause("starting", f"{name} has mail to read", session.active_at)
    return _at_rest(snapshot, member, session)


def _held(snapshot: Snapshot, member: Member, session: Session) -> Cause | None:
    name = member.name
    if snapshot.team.imported and not session.running:
        return Cause("paused", "the team is held until `switchboard import --release`")
    hold, in_force = snapshot.holds.on(session), snapshot.holds.pauses
    if hold and hold.halts:
        return Cause("paused", f"{name} is held by {hold.cause}", hold.halts[0].paused_at)
    # A plain pause stops no turn, but keeps a member at rest from getting its next task.
    if not session.running and (hits := in_force.between(snapshot.team.captain, session, None)):
        since = in_force.by_place[hits[0].scope, hits[0].key].paused_at
        return Cause("paused", f"{name} is held by the pause on {pauses.describe(hits)}", since)
    if hold and hold.caps:
        cap = hold.caps[0]
        return Cause("budget", f"the cap of {cap.size} on {cap.subject} is reached", cap.since)
    if route := snapshot.unpriced.get(session.id):
        return Cause("budget", f"{route} has no price, and is under a cap in dollars")
    if hold and hold.budget:
        limit = hold.budget.limit
        text = f"the budget of {limit:,} tokens is used up, and only the person can raise it"
        return Cause("budget", text, _budget_reached_at(snapshot))
    asked = snapshot.asking.get(session.id)
    if asked and asked.id != snapshot.team.approval and _rests_on(snapshot, asked, member, session):
        text = f"{name} waits for the person to answer {asked.id}: {asked.summary}"
        return Cause("approval", text, asked.created_at)
    return None


def _budget_reached_at(snapshot: Snapshot) -> int:
    if snapshot.team.approval:
        return approvals.get(snapshot.tx, snapshot.team.approval).created_at
    return budgets.last_spent_at(snapshot.tx, snapshot.team.id)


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
        text = f"mail to {name} failed: {summons.reason}"
        return Cause("unreachable", text, summons.changed_at)
    if member.turn == "error" and member.failures:
        return Cause("outage", f"{name} waits for the provider to recover", since)
    if member.turn in ("error", "max-tokens"):
        text = f"{name}'s turn ended in error: {member.error or member.turn}"
        return Cause("turn-error", text, since)
    # A killed host may take its last events with it, so a new host trusts no idle holder.
    restarted = member.turn_host != snapshot.host_of(member)
    if member.turn == "stopped" or (member.turn == "aborted" and not restarted):
        return Cause("stopped", f"{name}'s turn was stopped", since)
    if member.turn in ("open", "aborted") or (restarted and snapshot.owes_work(member)):
        return Cause("cut-off", f"{name}'s turn was cut off by a crash or an exit", since)
    if session.live and any(each.running for each in roster.descendants(snapshot.tx, [session.id])):
        return Cause("working", f"{name}'s subagents are at work")
    if member.job and session.live and (snapshot.owes_work(member) or member.offer):
        code: Code = "waiting" if since + _JOB_PATIENCE_MS > snapshot.tx.now else "idle"
        return Cause(code, f"{name} waits for its background job: {member.job}", since)
    if member.cycle:
        return Cause("deadlock", f"waits go in a circle: {member.cycle}", since)
    return Cause("idle", f"{name} ended its turn without reporting", since)


def at_the_front(snapshot: Snapshot) -> list[Task]:
    """The open tasks on which all the others wait."""
    tx, team = snapshot.tx, snapshot.team
    front = list(snapshot.taken)
    if team.counts.get("pending"):
        for key in snapshot.members:
            front += tasks.ready_for(tx, team, key)
        front += tasks.ready_for(tx, team, tasks.NOBODY, _UNASSIGNED_CONSIDERED)
        front += tasks.ready_for_strangers(tx, team, snapshot.members)
    return front


def cause(snapshot: Snapshot, task: Task) -> Cause:
    """For a task that is held or ready."""
    member = snapshot.members.get(task.assignee)
    if task.stage:
        return _of_stage(snapshot, task)
    if task.ready and (preparing := _of_copies(snapshot, task)):
        return preparing
    if snapshot.has_no_captain and (task.ready or task.assignee == CAPTAIN):
        return _NO_CAPTAIN
    if task.ready and (last := snapshot.last_holder_at_work(task)):
        if last.attempts >= _FAILED_STOPS:
            return Cause("unreachable", f"dsh has failed to stop {last.name}", last.at)
        return Cause("queued", f"it waits for {last.name} to stop")
    if member and member.kind == "captain":
        code: Code = "captain" if task.ready else "working"
        return Cause(code, "it is the captain's own", task.changed_at)
    if member and task.ready and (busy := snapshot.tasks_of(member)):
        return Cause("queued", f"{member.name} still holds {busy[0].id}")
    if member:
        holder = condition(snapshot, member)
        if task.ready and holder.code in ("working", "idle", "waiting"):
            return Cause("queued", f"{member.name} gets it when it is free")
        return holder
    if task.assignee:
        return Cause("no-member", f"{task.assignee} is not in the team", task.changed_at)
    for member in snapshot.workers:
        if member.offer == task.number:
            if (offered := condition(snapshot, member)).code == "outage":
                return offered
            return Cause("offered", f"it is offered to {member.name}")
    others = [
        condition(snapshot, each)
        for each in snapshot.workers
        if each.key not in (*task.declined, task.reviewer)
    ]
    if any(each.code in (*MOVING, "idle", "cut-off") for each in others):
        return Cause("queued", "it waits for a free member")
    why = "every member has passed on it" if snapshot.workers else "the team has no members"
    why = "only its reviewer is there to take it" if snapshot.workers and not task.declined else why
    return others[0] if others else Cause("unclaimed", why, task.changed_at)


def _of_copies(snapshot: Snapshot, task: Task) -> Cause | None:
    for member in snapshot.members.values():
        if member.wants_copy and task.assignee in (member.key, tasks.NOBODY):
            if trouble := snapshot.team.troubles.get(member.key):
                return Cause(
                    "starting", f"{member.name}'s copy is not ready: {trouble}", stuck=True
                )
            return Cause("starting", f"{member.name}'s copy is being made ready")
    return None


def _of_stage(snapshot: Snapshot, task: Task) -> Cause:
    assert task.stage
    if trouble := snapshot.team.troubles.get(task.id):
        return Cause(task.stage, trouble, task.changed_at, stuck=True)
    if halt := snapshot.halt_on(task):
        return Cause("paused", f"it is held by {halt.cause}", halt.halts[0].paused_at)
    if task.stage != "in-review":
        doing = "its checks are running" if task.stage == "checking" else "it is in the merge queue"
        is_served = any(each.home for each in processes.alive(snapshot.tx))
        is_served = is_served or snapshot.host_of(snapshot.captain) is not None
        return Cause(task.stage, doing if is_served else "it goes on when dsh runs")
    reviewer = snapshot.reviewer_of(task)
    state, text = condition(snapshot, reviewer), f"it waits for {reviewer.name}'s review"
    if not task.review_message or state.is_moving or state.code in ("cut-off", "outage"):
        return Cause("in-review", text)
    return Cause("in-review", f"{text}, and {state.text}", state.since, stuck=True)


def causes(snapshot: Snapshot, chosen: list[Task], needs: dict[int, list[int]]) -> dict[int, Cause]:
    """For those of the tasks that are open. `needs` gives their dependencies."""
    tx, team = snapshot.tx, snapshot.team
    blocked = [task for task in chosen if task.status == "pending" and task.blockers]
    unfinished = dependencies.unfinished(tx, team, {n for t in blocked for n in needs[t.number]})
    dead_ends = dependencies.dead_ends_above(tx, team, blocked)
    found = {}
    for task in chosen:
        if dead := dead_ends.get(task.number):
            text = f"it depends on {dead.id}, which is {dead.status}"
            found[task.number] = Cause("dependency-failed", text)
        elif task.status == "pending" and task.blockers:
            ids = [f"t{number}" for number in needs[task.number] if number in unfinished]
            found[task.number] = Cause("dependency", f"it waits for {', '.join(ids[:10])}")
        elif task.status in tasks.OPEN:
            found[task.number] = cause(snapshot, task)
    return found


def of_team(snapshot: Snapshot) -> tuple[TeamState, str | None]:
    """The team's state in a word, and what the person should know about it."""
    team = snapshot.team
    if team.ended_at:
        return "ended", branch_words.summary(snapshot.tx, snapshot.branch)
    if snapshot.has_no_captain:
        return "waiting", (
            "It is waiting for you, since its captain is archived or gone. Restore it, or run "
            f"`switchboard team hand-over {team.id} SESSION` or `switchboard team end {team.id}`."
        )
    if team.is_finished:
        return "finished", branch_words.summary(snapshot.tx, snapshot.branch)
    if team.budget and budgets.spent(snapshot.tx, team.id) >= team.budget:
        way_out = f"`switchboard team budget {team.id} TOKENS`"
        return "waiting", f"It is waiting for you, since its budget is used up. Run {way_out}."
    if snapshot.host_of(snapshot.captain) is None:
        return "offline", "Its captain is offline. Open that chat, and the team goes on."
    if team.outage_since and (hit := [m for m in snapshot.members.values() if m.failures]):
        since = duration(snapshot.tx.now - team.outage_since)
        goes_on = any(each.retry_at or each.turn != "error" for each in hit)
        then = "Turns are being retried." if goes_on else "It goes on at the captain's next turn."
        error = one_line(next((each.error for each in hit if each.error), ""), 200)
        return "outage", f"There has been a provider outage for {since}: {error} {then}"
    return "running", None
