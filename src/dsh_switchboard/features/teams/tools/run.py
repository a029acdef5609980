"""The tools of a run's agents. Only a run's own dsh offers them, and a call ends the turn."""

from typing import Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import TOP_LEVEL, tool
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.run_rules import reports
from dsh_switchboard.features.teams.tools import unread_notes
from dsh_switchboard.features.teams.tools.tasks import team_review_task
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction


class Noted(Receipt):
    note: str


def _agent_at_work(tx: Transaction, call: Call) -> tuple[Snapshot, Member]:
    """Return the caller's run and its place there, or refuse unless it has a task in hand."""
    team, member = members.require(tx, call.session_id)
    snapshot = Snapshot(tx, team)
    if member.duty != "task" or not snapshot.work_of(member):
        raise Refusal("not-assignee", "You have no task in hand. End your turn.")
    return snapshot, member


class Report(Arguments):
    outcome: Literal["nothing-to-change", "failed"]
    reason: Body


@tool(TOP_LEVEL)
async def task_report(call: Call, args: Report) -> Noted:
    """Say that your task needs no change, or that it cannot be done. To hand in work that you have
    done, just end your turn."""

    def report(tx: Transaction) -> None:
        snapshot, member = _agent_at_work(tx, call)
        unread_notes.require_none(tx, snapshot.task_of(member), member)
        reports.hand_in(snapshot, member, args.reason, args.outcome)

    await unread_notes.write(call, report)
    return Noted(note="It is recorded.")


class Question(Arguments):
    question: Body = Field(description="With all that is needed to answer it.")


@tool(TOP_LEVEL)
async def ask_person(call: Call, args: Question) -> Noted:
    """Ask the person what only they can decide. Your task waits for the answer, maybe for hours."""

    def ask(tx: Transaction) -> None:
        snapshot, member = _agent_at_work(tx, call)
        unread_notes.require_none(tx, snapshot.task_of(member), member)
        reports.ask(snapshot, member, args.question)

    await unread_notes.write(call, ask)
    return Noted(note="The person is asked. Their answer comes as your next message.")


TOOLS = (task_report, ask_person, team_review_task)
