"""Why each member and each open task is, or is not, moving. Worked out from the store alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Member, Team
from dsh_switchboard.features.teams.scheduler import budget
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tasks.task_records import Task
from dsh_switchboard.services import pauses
from dsh_switchboard.services.authority import approvals
from dsh_switchboard.services.authority.approvals import Approval
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.presence import roster
from dsh_switchboard.services.presence.roster import Session
from dsh_switchboard.store import Transaction

Code = Literal[
    "working",
    "starting",
    "waiting",
    "queued",
    "offered",
    "dependency",
    "dependency-failed",
    "paused",
    "approval",
    "budget",
    "turn-error",
    "cut-off",
    "stopped",
    "idle",
    "deadlock",
    "offline",
    "unreachable",
    "unclaimed",
    "no-member",
    "captain",
]
MOVING: tuple[Code, ...] = ("working", "starting", "waiting", "queued", "offered", "dependency")
_HELD_AT_MOST = 200


@dataclass(frozen=True)
class Cause:
    code: Code
    text: str
    since: int = 0

    @property
    def key(self) -> str:
        """The same for as long as it is the same stall."""
        return f"{self.code}:{self.since}"


class Snapshot:
    """A team as one transaction sees it."""

    def __init__(self, tx: Transaction, team: Team) -> None:
        self.tx, self.team = tx, team
        self.members = member_records.members_of(tx, team)
        self.taken = task_records.in_status(tx, team, task_records.TAKEN, _HELD_AT_MOST)
        self._conditions: dict[str, Cause] = {}

    @cached_property
    def sessions(self) -> dict[SessionId, Session]:
        return roster.by_ids(self.tx, (member.session for member in self.members.values()))

    @cached_property
    def holds(self) -> pauses.Holds:
        return pauses.Holds(self.tx, self.sessions.values())

    @cached_property
    def _asking(self) -> dict[SessionId, Approval]:
        return {approval.session: approval for approval in approvals.pending(self.tx)}

    @property
    def workers(self) -> list[Member]:
        return [member for member in self.members.values() if member.kind != "captain"]

    def name_of(self, key: str) -> str | None:
        return self.members[key].name if key in self.members else key or None

    def tasks_of(self, member: Member) -> list[Task]:
        return [task for task in self.taken if task.assignee == member.key]

    def host_of(self, member: Member) -> ProcessId | None:
        """The process in which it runs, or would be resumed."""
        root = self.sessions.get(self.team.captain if member.kind == "spawned" else member.session)
        return root.holder if root else None

    def is_waiting(self, member: Member) -> bool:
        session = self.sessions.get(member.session)
        there = session is not None and session.live and session.holder == member.wait_host
        return there and member.wait_until > self.tx.now

    def is_peer(self, member: Member) -> bool:
        session = self.sessions.get(member.session)
        return session is not None and session.role == "peer"

    def summoned(self, member: Member) -> None:
        self._conditions[member.key] = Cause("starting", f"{member.name} has mail to read")

    def condition(self, member: Member) -> Cause:
        if member.key not in self._conditions:
            self._conditions[member.key] = self._condition(member)
        return self._conditions[member.key]

    def _condition(self, member: Member) -> Cause:
        name, session = member.name, self.sessions.get(member.session)
        if member.reserved_by:
            needs = "a free slot" if member.rights else "its start to be allowed"
            return Cause("starting", f"{name} waits for {needs}", member.created_at)
        if session is None or session.gone or session.archived:
            return Cause("unreachable", f"{name}'s session is archived or gone")
        if held := self._held(member, session):
            return held
        if self.is_waiting(member):
            target = f"t{member.wait_task}" if member.wait_task else member.wait_member
            return Cause("waiting", f"{name} waits for {target or 'mail'}")
        if session.running or (session.role == "peer" and session.live):
            return Cause("working", f"{name} is at work")
        if self.host_of(member) is None:
            who = "the captain" if member.kind == "spawned" else name
            cut = f"{name}'s turn was cut off, and " if member.turn == "open" else ""
            return Cause("offline", f"{cut}{who} is offline", session.active_at)
        if queue.starts_turn(self.tx, session.id, loaded=session.live):
            return Cause("starting", f"{name} has mail to read", session.active_at)
        return self._at_rest(member, session)

    def _held(self, member: Member, session: Session) -> Cause | None:
        name = member.name
        if self.team.imported and not session.running:
            return Cause("paused", "the team is held until `switchboard import --release`")
        hold, in_force = self.holds.on(session), self.holds.pauses
        if hold and hold.halts:
            return Cause("paused", f"{name} is held by {hold.cause}", hold.halts[0].paused_at)
        # A plain pause stops no turn, but keeps a member at rest from getting its next task.
        if not session.running and (hits := in_force.between(self.team.captain, session, None)):
            since = in_force.by_place[hits[0].scope, hits[0].key].paused_at
            return Cause("paused", f"{name} is held by the pause on {pauses.describe(hits)}", since)
        if hold and hold.budget:
            limit = hold.budget.limit
            text = f"the budget of {limit:,} tokens is used up, and only the person can raise it"
            return Cause("budget", text, budget.reached_at(self.tx, self.team))
        asked = self._asking.get(session.id)
        if asked and asked.id != self.team.approval and self._rests_on(asked, member, session):
            text = f"{name} waits for the person to answer {asked.id}: {asked.summary}"
            return Cause("approval", text, asked.created_at)
        return None

    def _rests_on(self, asked: Approval, member: Member, session: Session) -> bool:
        """Its call is still waiting, or it has stopped since asking about a task that it holds."""
        if asked.awaited_until > self.tx.now:
            return True
        since_claim = any(task.changed_at <= asked.created_at for task in self.tasks_of(member))
        return since_claim and not session.running

    def _at_rest(self, member: Member, session: Session) -> Cause:
        name, since = member.name, member.turn_at
        summons = queue.find(self.tx, member.summons) if member.summons else None
        if summons and summons.status == "failed":
            text = f"mail to {name} failed: {summons.reason}"
            return Cause("unreachable", text, summons.changed_at)
        if member.turn in ("error", "max-tokens"):
            text = f"{name}'s turn ended in error: {member.error or member.turn}"
            return Cause("turn-error", text, since)
        # A killed host may take its last events with it, so a new host trusts no idle holder.
        restarted = member.turn_host != self.host_of(member)
        if member.turn == "stopped" or (member.turn == "aborted" and not restarted):
            return Cause("stopped", f"{name}'s turn was stopped", since)
        if member.turn in ("open", "aborted") or (restarted and self.tasks_of(member)):
            return Cause("cut-off", f"{name}'s turn was cut off by a crash or an exit", since)
        if session.live and any(each.running for each in roster.descendants(self.tx, [session.id])):
            return Cause("working", f"{name}'s subagents are at work")
        if member.cycle:
            return Cause("deadlock", f"waits go in a circle: {member.cycle}", since)
        return Cause("idle", f"{name} ended its turn without reporting", since)

    def cause(self, task: Task) -> Cause:
        """For a task that is held or ready."""
        member = self.members.get(task.assignee)
        if member and member.kind == "captain":
            code: Code = "captain" if task.ready else "working"
            return Cause(code, "it is the captain's own", task.changed_at)
        if member and task.ready and (busy := self.tasks_of(member)):
            return Cause("queued", f"{member.name} still holds {busy[0].id}")
        if member:
            condition = self.condition(member)
            if task.ready and condition.code in ("working", "idle", "waiting"):
                return Cause("queued", f"{member.name} gets it when it is free")
            return condition
        if task.assignee:
            return Cause("no-member", f"{task.assignee} is not in the team", task.changed_at)
        for member in self.workers:
            if member.offer == task.number:
                return Cause("offered", f"it is offered to {member.name}")
        others = [self.condition(each) for each in self.workers if each.key not in task.declined]
        if any(each.code in (*MOVING, "idle", "cut-off") for each in others):
            return Cause("queued", "it waits for a free member")
        why = "every member has passed on it" if self.workers else "the team has no members"
        return others[0] if others else Cause("unclaimed", why, task.changed_at)

    def causes(self, tasks: list[Task], needs: dict[int, list[int]]) -> dict[int, Cause]:
        """For any open tasks. `needs` gives their dependencies."""
        blocked = [task for task in tasks if task.status == "pending" and task.blockers]
        needed = task_records.numbered(
            self.tx, self.team, (n for t in blocked for n in needs[t.number])
        )
        stuck = blocked and any(self.team.counts.get(status) for status in task_records.DEAD_ENDS)
        dead_ends = task_records.dead_ends_above(self.tx, self.team) if stuck else {}
        found = {}
        for task in tasks:
            if task.status == "pending" and task.blockers:
                unfinished = [n for n in needs[task.number] if needed[n].status != "completed"]
                if dead := next((dead_ends[n] for n in unfinished if n in dead_ends), None):
                    text = f"it depends on {dead.id}, which is {dead.status}"
                    found[task.number] = Cause("dependency-failed", text)
                else:
                    text = "it waits for " + ", ".join(f"t{n}" for n in unfinished[:10])
                    found[task.number] = Cause("dependency", text)
            elif task.status in task_records.OPEN:
                found[task.number] = self.cause(task)
        return found
