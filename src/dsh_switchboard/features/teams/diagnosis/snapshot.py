"""A team, read once for all that one transaction decides about it."""

from functools import cached_property

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.features.teams import branches, members, tasks
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis.causes import Cause
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.members.stops import Stop
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.holds.holds import Hold, Holds
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

_TAKEN_AT_MOST = 200


class Snapshot:
    def __init__(self, tx: Transaction, team: Team) -> None:
        self.tx, self.team = tx, team
        self.members = members.of_team(tx, team)
        self.taken = tasks.in_status(tx, team, tasks.TAKEN, _TAKEN_AT_MOST)
        self.conditions: dict[str, Cause] = {}
        """By member, as far as they have been diagnosed."""

    @cached_property
    def sessions(self) -> dict[SessionId, Session]:
        everyone = self.members.values()
        parents = (member.parent for member in everyone if member.parent)
        return roster.by_ids(self.tx, [*(member.session for member in everyone), *parents])

    @cached_property
    def stops(self) -> list[Stop]:
        return stops.of_team(self.tx, self.team.id)

    @cached_property
    def holds(self) -> Holds:
        return Holds(self.tx, self.sessions.values())

    @cached_property
    def asking(self) -> dict[SessionId, Approval]:
        return {approval.session: approval for approval in approvals.pending(self.tx)}

    @property
    def workers(self) -> list[Member]:
        return [member for member in self.members.values() if member.kind != "captain"]

    @property
    def captain(self) -> Member:
        return self.members[members.CAPTAIN]

    def name_of(self, key: str) -> str | None:
        return self.members[key].name if key in self.members else key or None

    def tasks_of(self, member: Member) -> list[Task]:
        return [task for task in self.taken if task.assignee == member.key]

    def work_of(self, member: Member) -> list[Task]:
        """Those of its tasks that it has not handed in."""
        return [task for task in self.tasks_of(member) if not task.stage]

    def reviewer_of(self, task: Task) -> Member:
        return self.members.get(task.reviewer or "", self.captain)

    def reviews_of(self, member: Member) -> list[Task]:
        """The one that it has been asked for comes first."""
        found = [t for t in self.taken if t.stage == "in-review" and self.reviewer_of(t) is member]
        return sorted(found, key=lambda task: (not task.review_message, task.changed_at))

    def owes_work(self, member: Member) -> bool:
        return bool(self.work_of(member) or any(t.review_message for t in self.reviews_of(member)))

    @cached_property
    def branch(self) -> Branch | None:
        return branches.of(self.tx, self.team.id)

    def is_copy_ready(self, member: Member) -> bool:
        """Whether it can start a task from the branch's head. True if the team has no branch."""
        if self.branch is None:
            return True
        return member.copy_at == self.branch.head and not member.wants_copy

    def has_lost_copy(self, member: Member) -> bool:
        """Only the copies' own machine can tell."""
        branch = self.branch
        if branch is None or branch.machine != self.tx.machine or not self.work_of(member):
            return False
        return not (branch.path_of(member) / ".git" / "HEAD").is_file()

    @property
    def has_no_captain(self) -> bool:
        session = self.sessions.get(self.team.captain)
        return session is not None and (session.archived or session.gone)

    def root_of(self, member: Member) -> Session | None:
        """The top-level session that must be loaded for it to run."""
        spawned = member.kind == "spawned"
        return self.sessions.get(
            (member.parent or self.team.captain) if spawned else member.session
        )

    def host_of(self, member: Member) -> ProcessId | None:
        """The process in which it runs, or would be resumed."""
        root = self.root_of(member)
        return root.holder if root else None

    def is_left_behind(self, member: Member) -> bool:
        """Whether it is still a former captain's subagent."""
        return not member.reserved_by and member.parent not in (None, self.team.captain)

    def is_stopping(self, member: Member) -> bool:
        return any(stop.session == member.session for stop in self.stops)

    def last_holder_at_work(self, task: Task) -> Stop | None:
        """The stop of one that has lost the task, and has yet to stop."""
        return next((stop for stop in self.stops if stop.task == task.number), None)

    def halt_on(self, task: Task | None = None) -> Hold | None:
        """The halt on the captain or the task's holder, under which none of its commands run."""
        holder = self.members.get(task.assignee) if task else None
        for member in filter(None, (self.captain, holder)):
            session = self.sessions.get(member.session)
            if session and (hold := self.holds.on(session)) and hold.halts:
                return hold
        return None

    def is_waiting(self, member: Member) -> bool:
        session = self.sessions.get(member.session)
        there = session is not None and session.live and session.holder == member.wait_host
        return there and member.wait_until > self.tx.now

    def is_peer(self, member: Member) -> bool:
        session = self.sessions.get(member.session)
        return session is not None and session.role == "peer"

    def lacks_hooks(self, member: Member) -> bool:
        session = self.sessions.get(member.session)
        return session is not None and session.lacks_hooks

    def summoned(self, member: Member) -> None:
        self.conditions[member.key] = Cause("starting", f"{member.name} has mail to read")
