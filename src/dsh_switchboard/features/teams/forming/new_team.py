"""Forming a captain's team from a description of its members, tasks and checks."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.money import Unit
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import branches, members, plan_files, start_checks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.forming import planning
from dsh_switchboard.features.teams.forming.captain import Captain
from dsh_switchboard.features.teams.forming.planning import Intended, NewTask
from dsh_switchboard.features.teams.forming.recruiting import Outcome, Recruit, Recruitment
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import red_starts
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services import project_file
from dsh_switchboard.services.checks.new_checks import NewCheck, Origin
from dsh_switchboard.services.landing import opening
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.plans import Plan
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.store import Transaction


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a new team is to be."""

    name: str
    goal: str = ""
    members: Sequence[Recruit] = ()
    tasks: Sequence[NewTask] = ()
    budget: int | None = None
    budget_unit: Unit = "tokens"
    checks: Sequence[NewCheck] = ()
    """The checks that every task must pass."""
    isolate: bool = False
    """Whether each member works in a copy, and the work lands on a new branch."""
    setup: str | None = None
    """The command that installs what a copy needs."""
    plan: Plan | None = None
    """The plan that the tasks come from, whose prose and files the members get."""
    may_change_tests: Collection[int] = ()
    """The places in `tasks` of those that the plan allows to break old tests."""
    guard: GuardRules = field(default_factory=GuardRules)
    window: int | None = None


@dataclass(frozen=True)
class Formed:
    team: Team
    members: list[Outcome]
    """What became of each member that was asked for, in order."""
    tasks: list[Task]
    notes: list[str]
    """What the captain should know about the branch, such as that it lacks uncommitted changes."""
    about_start: str | None
    """Why no member has started yet, if the checks on the starting commit run or fail."""


async def form(captain: Captain, wanted: Description) -> Formed:
    """Create a team with all its tasks, or refuse and create nothing. Members may fail singly."""
    store = captain.hub.store
    if wanted.setup and not wanted.isolate:
        raise Refusal("invalid-argument", "setup is run in copies, so it needs isolate.")
    await store.read(_require_in_no_team, captain.session)
    intended = await store.read(planning.intended_members, captain.session, wanted.members)
    planning.require_sound(intended, wanted.tasks)
    only_reads = all(fold(each.sandbox or "") == "read-only" for each in wanted.members)
    if wanted.isolate or not only_reads:
        await captain.require_may_set_to_work()
    recruitment = Recruitment(captain, wanted.members)
    await recruitment.vet()
    all_checks = [*wanted.checks, *(check for task in wanted.tasks for check in task.checks)]
    # The checks run later, so the captain's rights and the present commit are noted for them now.
    origin = await Origin.of(all_checks, captain.directory, captain.author_of)
    team_id = teams.new_team_id()
    branch = None
    notes: list[str] = []
    if wanted.isolate:
        branch, notes = await _open_branch(captain, team_id, wanted)
    briefing = ""
    if wanted.plan:
        briefing = for_members.about_plan(wanted.plan, branch)
        source = for_members.source_of_task(wanted.plan, branch)
        wanted = replace(wanted, tasks=[_with_source(each, source) for each in wanted.tasks])

    def create(tx: Transaction) -> tuple[Team, list[Task]]:
        team = _store_team(tx, captain, team_id, wanted, origin)
        if branch:
            branches.add(tx, branch)
            start_checks.make_due(tx, team, awaited_until=tx.now + red_starts.WAIT_MS)
        recruitment.reserve(tx, team, briefing)
        return team, _store_tasks(tx, captain, team, wanted, intended, origin)

    try:
        if branch and wanted.plan:
            await to_thread.run_sync(plan_files.write, branch, wanted.plan)
        team, created = await store.write(create)
    except Refusal:
        if branch:
            await opening.abandon(captain.hub.host.commands, branch)
        raise
    outcomes = await recruitment.start(team)
    about_start = None
    if branch and (await red_starts.wait_for_result(captain.hub, team.id)).state != "over":
        about_start = await store.write(red_starts.note_for_receipt, team)
    return Formed(team, outcomes, created, notes, about_start)


def _with_source(task: NewTask, source: str) -> NewTask:
    description = f"{task.description or ''}\n\n{source}".lstrip("\n")
    return task.model_copy(update={"description": description})


def _require_in_no_team(tx: Transaction, session_id: SessionId) -> None:
    member = members.of_session(tx, session_id)
    if member is None:
        return
    team = teams.get(tx, member.team)
    if member.is_captain:
        member_count = len(members.of_team(tx, team)) - 1  # The captain does not count.
        message = (
            f"You already lead the team {team.label}. Add to it with team_add_members and "
            f"team_create_task. team_delete would stop its {member_count} members, with all that "
            f"they know, cancel its {team.open_count} open tasks, and put their outputs out of "
            "your reach. To ask for a higher budget, or for other checks or another setup, repeat "
            "this call with only the team's name and what is to change."
        )
    else:
        message = f"You are already in the team {team.label}. team_remove_member lets you leave."
    raise Refusal("already-in-team", message)


async def _open_branch(
    captain: Captain, team_id: str, wanted: Description
) -> tuple[Branch, list[str]]:
    hub, directory = captain.hub, captain.directory
    await captain.require_may_isolate()
    assert directory
    if not await hub.host.commands.can_confine():
        message = "Isolation needs dsh's sandbox. On Linux, install bubblewrap and restart dsh."
        raise Refusal("sandbox-unavailable", message)
    # No command is to run. This only asks what the captain's own sandbox lets it write.
    rights = await captain.author_of(scripts=[])
    if rights.root_for(Path(directory)) is None:
        message = f"You cannot write {directory}, so you cannot give a team a branch there."
        raise Refusal("restricted", message)
    return await opening.open_branch(
        hub.host.commands,
        Path(directory),
        branch_id=team_id,
        title=wanted.name,
        machine=hub.settings.machine_name,
        setup=wanted.setup,
        window=wanted.window,
        guard=_guard_for(wanted, Path(projects.checkout_root(os.path.realpath(directory)))),
        names_in_use=await hub.store.read(branches.open_names),
    )


def _guard_for(wanted: Description, top: Path) -> GuardRules:
    plan_path = [wanted.plan.path] if wanted.plan and wanted.plan.path else []
    return wanted.guard.for_checkout(top, [top / project_file.NAME, *plan_path])


def _store_team(
    tx: Transaction, captain: Captain, team_id: str, wanted: Description, origin: Origin
) -> Team:
    _require_in_no_team(tx, captain.session)  # A second call may have got here first.
    team = Team(
        id=team_id,
        name=wanted.name,
        goal=wanted.goal,
        captain=captain.session,
        created_at=tx.now,
        checks=origin.stamp(wanted.checks),
    )
    member_transitions.create_team(tx, team)
    if wanted.budget:
        teams.set_budget(tx, team, wanted.budget, wanted.budget_unit)
    return team


def _store_tasks(
    tx: Transaction,
    captain: Captain,
    team: Team,
    wanted: Description,
    intended: dict[str, Intended],
    origin: Origin,
) -> list[Task]:
    """Add every task. A refusal undoes the whole team, so that no task is ever left out."""
    created = []
    for place, new in enumerate(wanted.tasks):
        draft = planning.draft(tx, team, new, intended, origin)
        draft.texts.tests_may_change = place in wanted.may_change_tests
        created.append(planning.add(tx, team, captain.actor, draft))
    return created
