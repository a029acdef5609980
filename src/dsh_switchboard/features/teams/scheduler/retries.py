"""Setting a run's agents to work again on the tasks that were sent back, before any new task.

A task that has moved up gets a fresh session, with the files and the evidence. The dearer model has
none of the old conversation in its cache, and would pay in full for every wrong turn in it.
"""

from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import sending_back
from dsh_switchboard.features.teams.run_rules import staffing
from dsh_switchboard.features.teams.scheduler import takeovers
from dsh_switchboard.features.teams.tasks import history


def begin_those_with_room(snapshot: Snapshot) -> bool:
    """Return whether any agent goes on, which outdates the snapshot."""
    going_on = staffing.may_go_on(snapshot)
    for member in going_on:
        assert member.rights
        task, present = snapshot.task_of(member), member.rights.route
        route = snapshot.route_for(member.role, task.number)
        if runs.task(snapshot.tx, task.team, task.number).step and route != present:
            takeovers.move(snapshot, member, route, f"{route} takes over from {present}")
        else:
            evidence = history.last_evidence(snapshot.tx, task)
            sending_back.tell_holder(snapshot, task, member, evidence)
    return bool(going_on)
