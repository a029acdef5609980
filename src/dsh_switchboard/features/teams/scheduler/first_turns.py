"""When a new member of a captain's team makes its first model request.

It waits for its first mail, and reads its first prompt together with that. The exception is a
member that has a prompt from the captain and no task, which starts on that prompt. Even that one
waits if an offer is on its way, and starts without it if another member gets there first.
"""

from typing import Literal

from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import summons
from dsh_switchboard.features.teams.members import LIMIT, Member
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.tasks import NOBODY
from dsh_switchboard.services.mail import queue

Trigger = Literal["prompt", "offer", "mail"]
"""What starts a member's first turn."""

_HELD_BACK = "an offer is on its way"


def trigger_for(snapshot: Snapshot, member: Member) -> Trigger:
    tx, team = snapshot.tx, snapshot.team
    # A member of a plan's team is told to do only the tasks that it is given.
    has_prompt = member.prompt and not member.prompt.startswith(for_members.FROM_A_PLAN)
    if not has_prompt or tasks.has_pending_for(tx, team, member.key):
        return "mail"
    ahead = [
        each
        for each in snapshot.workers
        if each.place < member.place
        and not (snapshot.tasks_of(each) or tasks.ready_for(tx, team, each.key))
    ]
    return "offer" if len(tasks.ready_for(tx, team, NOBODY, LIMIT)) > len(ahead) else "prompt"


def expect_offer(snapshot: Snapshot, member: Member) -> None:
    """Store, as withdrawn, the mail that is to start a member if no offer comes.

    Any later summons takes its place as the member's last, and so calls it off.
    """
    if member.summons is None:
        message = summons.send(snapshot, member, for_members.NO_TASK_YET)
        queue.change(snapshot.tx, [message], status="withdrawn", reason=_HELD_BACK)


def start_those_passed_over(snapshot: Snapshot) -> None:
    """Start on their prompts the members whose offer has not come. Call this after `hand_out`."""
    for member in snapshot.workers:
        if member.last_words or not member.summons or snapshot.copy_of(member).is_wanted:
            continue
        if member_causes.of(snapshot, member).code == "idle":
            message = queue.find(snapshot.tx, member.summons)
            if message and message.reason == _HELD_BACK:
                summons.send(snapshot, member, message.body, caps=message.caps or [])
