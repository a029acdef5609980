"""The job that runs a team's checks on its starting commit, before anything is spent."""

from dsh_switchboard.core.text import some_of
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, start_checks
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.jobs.branch_log import git_for
from dsh_switchboard.features.teams.jobs.due import Job, commands_of
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing import start
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.findings import Start
from dsh_switchboard.store import Transaction


def _branch_if_still_due(tx: Transaction, job: Job) -> Branch | None:
    snapshot = Snapshot(tx, teams.get(tx, job.team))
    is_due = snapshot.start.state == "due" and commands_of(snapshot) == job.commands
    return snapshot.branch if is_due and not snapshot.team.ended_at else None


async def check_start(hub: Hub, job: Job) -> None:
    branch = await hub.store.read(_branch_if_still_due, job)
    if branch is None:
        return
    team = await hub.store.read(teams.get, job.team)
    commands = [each for each in team.checks if each.is_command]
    found = await start.check(Checker.of(hub), git_for(hub, branch), commands)
    await hub.store.write(_record, job, found)


def _record(tx: Transaction, job: Job, found: Start) -> None:
    branch = _branch_if_still_due(tx, job)
    if branch is None:
        return
    is_red = found.obstacle or (found.failure and not branch.guard.allow_failing)
    start_checks.note_found(tx, job.team, found, may_begin=not is_red)
    if is_red and runs.of(tx, job.team):
        runs.note_problem(tx, job.team, _for_the_person(found))


def _for_the_person(found: Start) -> str:
    if found.obstacle:
        return ending.no_agent_can_start(found.obstacle)
    way_on = "With --allow-failing, the tests that fail now may go on failing, and no others."
    if found.must_be_mended:
        way_on = (
            f"With --allow-failing the run starts all the same. As no failing test is named by "
            f"{some_of(found.must_be_mended)}, the first task must then make that pass."
        )
    return (
        f"The checks fail before any task is done, so no agent was set to work.\n{found.failure}\n"
        f"Commit a fix, or correct the checks. {way_on}"
    )
