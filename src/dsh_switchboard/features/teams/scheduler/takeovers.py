"""Having another program or model take a run's task over, in the same copy and attempt."""

from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import stopping
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.scheduler import starts
from dsh_switchboard.features.teams.tasks import history, transitions
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.money import accounts


def move(snapshot: Snapshot, member: Member, route: Route, said: str) -> None:
    """Have a run's agent started anew on a route. `said` is for the task's history."""
    tx, team, task = snapshot.tx, snapshot.team, snapshot.task_of(member)
    assert member.rights
    history.add(tx, task, "moved", THE_SCHEDULER, said)
    old = accounts.nearest(tx, [member.session])
    stopping.order(tx, member, for_good=True)
    starts.replace_lost_session(tx, member)
    if old:  # The old session may report a request late, which the run's cap must still count.
        accounts.open(tx, old.session, team=old.team, member=old.member, in_budget=old.in_budget)
        accounts.bill_to(tx, old.session, old.task, old.attempt)
        accounts.close(tx, old.session, still_billed=True)
    member_transitions.change_agent(tx, member, runs.rights_on(route, member.rights.sandbox))
    if member.duty == "review":  # The new session is asked for its verdict as the old one was.
        transitions.note_review_request(tx, team, task, None)
