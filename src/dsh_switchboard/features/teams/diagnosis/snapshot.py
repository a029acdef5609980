"""A snapshot: one team as a transaction sees it, with each part read at most once.

A step that changes the team keeps up to date the parts that it goes on to use. After any other
change, take a new snapshot.
"""

from functools import cached_property

from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.features.teams import branches, members, runs, start_checks, tasks
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.causes import Cause
from dsh_switchboard.features.teams.members import CAPTAIN, Member, stops
from dsh_switchboard.features.teams.members.stops import Stop
from dsh_switchboard.features.teams.records import Team, UsageLimit
from dsh_switchboard.features.teams.tasks import Task, attempts, copies
from dsh_switchboard.features.teams.tasks.attempts import Attempt
from dsh_switchboard.features.teams.tasks.copies import CopyState
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents import capabilities
from dsh_switchboard.services.agents.capabilities import Capabilities
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.holds.holds import Hold, Holds
from dsh_switchboard.services.landing.branch import Branch, OpenMerge
from dsh_switchboard.services.landing.contents import Contents, has_branch
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# A team has 16 members at most, so only a member that claims task after task can come near this.
_TAKEN_AT_MOST = 200


class Snapshot:
    def __init__(self, tx: Transaction, team: Team) -> None:
        self.tx = tx
        self.team = team
        self.members = members.of_team(tx, team)
        """The members by key, including a captain."""
        self.taken = tasks.in_status(tx, team, tasks.TAKEN, _TAKEN_AT_MOST)
        """The tasks that members hold."""
        self.member_causes: dict[str, Cause] = {}
        """The cause of each member that has been diagnosed so far, by key."""

    @cached_property
    def sessions(self) -> dict[SessionId, Session]:
        """The sessions of the members and of their parents, as far as they exist."""
        ids = [member.session for member in self.members.values()]
        ids += [member.parent for member in self.members.values() if member.parent]
        return roster.by_ids(self.tx, ids)

    @cached_property
    def stops(self) -> list[Stop]:
        return stops.of_team(self.tx, self.team.id)

    @cached_property
    def offers(self) -> dict[str, Attempt]:
        """The open offers, by the key of the member."""
        return attempts.offers(self.tx, self.team.id)

    @cached_property
    def holds(self) -> Holds:
        return Holds(self.tx, self.sessions.values())

    @cached_property
    def open_requests(self) -> dict[SessionId, Approval]:
        """The requests that wait for the person's answer, by the session that has asked."""
        return {approval.session: approval for approval in approvals.pending(self.tx)}

    @cached_property
    def branch(self) -> Branch | None:
        """The team's branch, or None if the team is not isolated."""
        return branches.of(self.tx, self.team.id)

    @cached_property
    def has_branch(self) -> bool:
        """Whether git still has the team's branch. This refuses if its repository has gone."""
        return self.branch is not None and has_branch(self.branch)

    @cached_property
    def contents(self) -> Contents:
        """What git says has become of the tasks that landed."""
        return branch_summary.outcome_of(self.tx, self.branch)

    @cached_property
    def start(self) -> start_checks.StartCheck:
        return start_checks.of(self.tx, self.team.id)

    @property
    def has_begun(self) -> bool:
        """Whether work may be given out, which it may not before the start has been checked."""
        return self.start.state == "over"

    @property
    def is_upstream_due(self) -> bool:
        """Whether the work is over, but for a look at whether its upstream has moved."""
        upstream = self.branch.upstream if self.branch and not self.team.open_count else None
        return upstream is not None and upstream.is_due and upstream.open_merge is None

    def merge_of(self, number: int | None) -> OpenMerge | None:
        """Return the merge of the upstream that a task is to finish, if that is what it is for."""
        merge = self.branch.upstream.open_merge if self.branch else None
        return merge if merge and merge.task == number else None

    @cached_property
    def run(self) -> runs.Run | None:
        """The record of the run that this team is, or None if it was formed in a chat."""
        return None if self.team.captain else runs.of(self.tx, self.team.id)

    @cached_property
    def _hired_for(self) -> dict[int, Task]:
        numbers = {member.task for member in self.members.values() if member.task}
        return tasks.numbered(self.tx, self.team, numbers - {task.number for task in self.taken})

    @cached_property
    def _copies(self) -> dict[str, CopyState]:
        return copies.of_team(self.tx, self.team.id) if self.branch else {}

    # Who decides for the team, and where it runs.

    @property
    def captain(self) -> Member | None:
        return self.members.get(CAPTAIN)

    @property
    def captains_session(self) -> Session | None:
        return self.sessions.get(self.team.captain) if self.team.captain else None

    @property
    def has_lost_captain(self) -> bool:
        """Whether the team has a captain whose session is archived or gone."""
        session = self.captains_session
        return session is not None and (session.archived or session.gone)

    @property
    def scheduling_process(self) -> ProcessId | None:
        """The process that starts the team's members, or None while the team is offline."""
        if self.captain:
            return self.host_of(self.captain)
        is_alive = any(each.id == self.team.process for each in processes.alive(self.tx))
        return self.team.process if is_alive else None

    @property
    def is_stopped_run(self) -> bool:
        return self.run is not None and self.scheduling_process is None

    @property
    def project(self) -> str | None:
        session = self.captains_session
        return session.project if session else self.team.project

    # The members and their work.

    @property
    def workers(self) -> list[Member]:
        """The members other than the captain."""
        return [member for member in self.members.values() if not member.is_captain]

    def name_of(self, key: str) -> str | None:
        """Return a member's name, or its key if it is not in the team. `NOBODY` gives None."""
        if key in self.members:
            return self.members[key].name
        return key or None

    def tasks_of(self, member: Member) -> list[Task]:
        """Return all the tasks that a member holds, including those that it has handed in."""
        return [task for task in self.taken if task.assignee == member.key]

    def work_of(self, member: Member) -> list[Task]:
        """Return the tasks that a member holds and has not handed in."""
        return [task for task in self.tasks_of(member) if not task.stage]

    def waits_for_room(self, member: Member) -> bool:
        """Return whether a run's agent has its task back, and must wait for its turn to work."""
        return member.waits_for_room and bool(self.work_of(member))

    @cached_property
    def files_in_use(self) -> dict[int, list[str]]:
        """The files that each of a run's tasks names, if it has an agent or is handed in."""
        numbers = {task.number for task in self.taken}
        numbers |= {member.task for member in self.members.values() if member.task}
        return runs.files_of(self.tx, self.team.id, numbers)

    def task_of(self, member: Member) -> Task:
        """Return the task for which a run has hired an agent, in whatever status it is."""
        assert member.task
        held = (task for task in self.taken if task.number == member.task)
        return next(held, None) or self._hired_for[member.task]

    def asker_about(self, task: Task) -> Member | None:
        """Return the agent whose question about a task waits for the person's answer."""
        asking = (each for each in self.workers if each.question is not None)
        return next((each for each in asking if each.task == task.number), None)

    def question_about(self, task: Task) -> str | None:
        asker = self.asker_about(task)
        return asker.question if asker else None

    def reviewer_of(self, task: Task) -> Member | None:
        """Return who must review a task. If the reviewer is not in the team, that is the captain.

        In a run, this returns None until a reviewer has been hired. If the captain holds the task
        itself, it returns None too, and only the person can decide.
        """
        reviewer = self.members.get(task.reviewer or CAPTAIN, self.captain)
        return None if reviewer and reviewer.key == task.assignee else reviewer

    def reviews_of(self, member: Member) -> list[Task]:
        """Return the tasks that wait for a member's review, in the order in which it gets them.

        One that it has been asked about already comes first, and then those that waited longest.
        """
        in_review = (task for task in self.taken if task.stage == "in-review")
        theirs = [task for task in in_review if self.reviewer_of(task) is member]
        return sorted(theirs, key=lambda task: (task.review_message is None, task.changed_at))

    def owes_work(self, member: Member) -> bool:
        """Return whether a member has a task to finish, or a review that it has been asked for."""
        is_reviewing = any(task.review_message for task in self.reviews_of(member))
        return is_reviewing or bool(self.work_of(member))

    # The members' copies, in an isolated team.

    def copy_of(self, member: Member) -> CopyState:
        """Return the state of a member's copy, which is blank if nothing is stored about it."""
        return self._copies.setdefault(member.key, CopyState(team=member.team, member=member.key))

    def is_copy_ready(self, member: Member) -> bool:
        """Return whether a member could start a task at the branch's head, if there is a branch."""
        if self.branch is None:
            return True
        copy = self.copy_of(member)
        # A run's agent is hired once its task is ready, so its copy has all that the task needs.
        # Following every landing could keep it from ever starting.
        is_recent = copy.ready_at is not None if member.duty else copy.ready_at == self.branch.head
        return is_recent and not copy.is_wanted

    def needs_copy(self, member: Member) -> bool:
        """Return whether a member's copy must be made ready, or was removed in mid-task."""
        if self.branch is None:
            return False
        if self.copy_of(member).is_wanted:
            return True
        # Only the machine that has the copies can see that one has gone.
        if self.branch.machine != self.tx.machine or not self.work_of(member):
            return False
        return not (copies.path_of(self.branch, member) / ".git" / "HEAD").is_file()

    # The programs that run the members.

    def limit_on(self, agent: Agent) -> UsageLimit | None:
        """Return the usage limit that keeps a client from working now, if there is one."""
        return self.team.limits_at(self.tx.now).get(agent)

    def route_for(self, role: str, task: int) -> Route:
        """Return a role's first route for a task that has no limit, or else the soonest free."""
        assert self.run

        def free_at(route: Route) -> int:
            limit = self.limit_on(route.agent)
            return limit.until if limit else 0

        step = runs.task(self.tx, self.team.id, task).step
        return min(self.run.rules.role(role).step(step).routes, key=free_at)

    def has_dearer_model(self, task: Task) -> bool:
        """Return whether a run's task has a further model to move up to."""
        if self.run is None:
            return False
        planned = runs.task(self.tx, self.team.id, task.number)
        return planned.step < len(self.run.rules.role(planned.acting_role).dearer)

    # The members' sessions.

    def capabilities_of(self, member: Member) -> Capabilities:
        return capabilities.of(self.sessions.get(member.session))

    def root_of(self, member: Member) -> Session | None:
        """Return the top-level session that must be loaded for a member to run."""
        return self.sessions.get(member.parent or member.session)

    def host_of(self, member: Member) -> ProcessId | None:
        """Return the process in which a member runs, or would if it got mail."""
        root = self.root_of(member)
        return root.holder if root else None

    def is_left_behind(self, member: Member) -> bool:
        """Return whether a member is still the subagent of a former captain."""
        has_started = not member.reserved_by
        return has_started and member.parent is not None and member.parent != self.team.parent

    def is_stopping(self, member: Member) -> bool:
        return any(stop.session == member.session for stop in self.stops)

    def stop_of_last_holder(self, task: Task) -> Stop | None:
        """Return the stop of a member that has lost a task, and may still be working on it."""
        return next((stop for stop in self.stops if stop.task == task.number), None)

    def is_waiting(self, member: Member) -> bool:
        """Return whether a member is in a call of `team_wait` that is still being served."""
        session = self.sessions.get(member.session)
        # If the session is no longer in the process where the call began, the call has died.
        is_served = session is not None and session.live and session.holder == member.wait_host
        return is_served and member.wait_until > self.tx.now

    def halt_on(self, task: Task | None = None) -> Hold | None:
        """Return the halt, if any, under which no command may run for the team or for a task.

        That is a halt on the captain or on the task's holder. With no captain, one on the team,
        its project or everything counts instead.
        """
        holder = self.members.get(task.assignee) if task else None
        for member in (self.captain, holder):
            session = self.sessions.get(member.session) if member else None
            hold = self.holds.on(session) if session else None
            if hold and hold.halts:
                return hold
        return None if self.captain else self.holds.on_team(self.team.id, self.project)
