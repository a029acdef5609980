"""The ways in which a run's agent ends or interrupts its work: handing in, giving up and asking."""

from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.actors import THE_PERSON, THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import follow_ups, stages, stopping, summons
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_run_agents
from dsh_switchboard.features.teams.tasks import Task, history, transitions


def hand_in(
    snapshot: Snapshot, member: Member, output: str | None, report: runs.Report | None = None
) -> None:
    """Hand in what is in an agent's copy. `jobs.checking` acts on the report, if there is one."""
    task = snapshot.task_of(member)
    member_transitions.set_question(snapshot.tx, member, None)
    runs.note_report(snapshot.tx, task.team, task.number, report)
    stages.hand_in(snapshot, member.actor, task, output)


def give_up(snapshot: Snapshot, member: Member, why: str) -> None:
    """Interrupt an agent that cannot go on, and fail its task."""
    tx, team = snapshot.tx, snapshot.team
    if member.duty == "task":
        # The task fails once its work is committed, so that the next attempt can take that up.
        hand_in(snapshot, member, why, "failed")
    else:
        said = f"Its reviewer gave no verdict. {why}" if member.duty == "review" else why
        move = transitions.report(tx, team, THE_SCHEDULER, snapshot.task_of(member), "failed", said)
        follow_ups.announce(tx, team, move)
    stopping.order(tx, member)


def ask(snapshot: Snapshot, member: Member, question: str) -> None:
    """Have an agent wait for the person's answer. The board and `alerts` show them the question."""
    # A model may ask several questions in one step, and each must reach the person.
    all_asked = f"{member.question}\n\n{question}" if member.question else question
    member_transitions.set_question(snapshot.tx, member, all_asked)
    history.add(snapshot.tx, snapshot.task_of(member), "asked", member.actor, all_asked)


def answer(snapshot: Snapshot, task: Task, text: str) -> None:
    """Give the person's answer to the agent that has asked about a task."""
    member = snapshot.asker_about(task)
    assert member
    member_transitions.set_question(snapshot.tx, member, None)
    summons.send(snapshot, member, for_run_agents.answer(text))
    history.add(snapshot.tx, task, "answered", THE_PERSON, text)
