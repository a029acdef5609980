"""The tool that shows a team at a glance, with the cause of each open task."""

from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.money import usd
from dsh_switchboard.core.receipts import PAGE_LIMIT, Receipt, leading, page_of, size_of
from dsh_switchboard.core.text import one_line, shorten
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams import members, tasks, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import (
    branch_summary,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member, former
from dsh_switchboard.features.teams.tasks import (
    Task,
    history,
)
from dsh_switchboard.features.teams.views import MemberRow, TaskRow, Tokens
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.money import totals
from dsh_switchboard.store import Transaction

_INBOX_SHOWN = 5
_SETBACKS_SHOWN = 4


class TeamStatus(Receipt):
    in_team: bool
    note: str | None = None
    team_id: str | None = None
    name: str | None = None
    goal: str | None = None
    branch: str | None = None
    captain: SessionId | None = None
    you_are_captain: bool | None = None
    counts: dict[str, int] | None = None
    tokens: Tokens | None = None
    usd: float | None = None
    """What the team has cost, with its captain. It is null if none of its models has a price."""
    members: list[MemberRow] | None = None
    tasks: list[TaskRow] | None = None
    inbox: list[dict[str, object]] | None = None


class Which(Arguments):
    task_id: Name | None = Field(None, description="Show it whole.")
    offset: Annotated[int, clamped(0, 10**9)] = Field(0, description="A nextOffset.")


@tool(EVERYONE, concurrent=True, chatter=True)
async def team_status(call: Call, args: Which) -> TeamStatus:
    """ "How is my team doing?" Members, tokens, and why tasks wait."""

    def look(tx: Transaction) -> TeamStatus:
        me = members.of_session(tx, call.session_id)
        if me is None:
            return TeamStatus(in_team=False, note=former.refusal(tx, call.session_id).message)
        snapshot = Snapshot(tx, teams.get(tx, me.team))
        team = snapshot.team
        status = TeamStatus(
            in_team=True,
            team_id=team.id,
            name=team.name,
            captain=team.captain,
            you_are_captain=me.is_captain,
        )
        if snapshot.branch:
            status.branch = snapshot.branch.name
        if args.task_id:
            task = tasks.get(tx, team, args.task_id)
            status.tasks = [_whole(snapshot, task, args.offset)]
            if len(history.setbacks(tx, task, _SETBACKS_SHOWN + 1)) > _SETBACKS_SHOWN:
                status.note = f"history has only the latest {_SETBACKS_SHOWN} failures and notes."
            return status
        status.goal, status.counts = shorten(team.goal, 300), team.counts
        status.tokens, status.members = views.spending(snapshot)
        nanos = totals.total(tx, team=team.id).nanos
        status.usd = None if nanos is None else usd(nanos)
        status.inbox = _inbox(snapshot, me)
        if args.offset:  # In a listing, the offset is the number of the last task not to list.
            chosen = tasks.after(tx, team, args.offset, views.TASKS_SHOWN)
        else:
            chosen = views.most_telling(snapshot)
        status.tasks = page_of(views.task_rows(snapshot, chosen), PAGE_LIMIT - size_of(status))
        status.note = "Texts are cut: taskId shows one task whole."
        if left_out := team.task_count - len(status.tasks):
            status.note += f" Not all tasks are listed ({left_out:,} are left out): "
            status.note += "offset n lists those after tn."
        if unread := max(queue.unread_count(tx, me.session) - len(status.inbox), 0):
            status.note += f" inbox leaves out {unread:,} of your unread messages."
        return status

    return await call.store.read(look)


def _setbacks_and_notes(tx: Transaction, task: Task) -> list[history.Entry]:
    """Return the latest of a task's setbacks and of the person's notes on it, oldest first."""
    notes = [each for each in history.of(tx, task) if each.event == "noted"]
    both = history.setbacks(tx, task, _SETBACKS_SHOWN) + notes[-_SETBACKS_SHOWN:]
    return sorted(both, key=lambda each: each.at)


def _whole(snapshot: Snapshot, task: Task, offset: int) -> TaskRow:
    """Return one task in full, or as much of it as fits into one result.

    The description and the output count as one text, of which the part from `offset` is returned.
    """
    (row,) = views.task_rows(snapshot, [task])
    texts = tasks.texts(snapshot.tx, task)
    row.checks = [each.arguments() for each in tasks.checks_of(snapshot.team, texts)]
    if commit := branch_summary.contents_of(snapshot.tx, snapshot.branch).commit_of(task.number):
        row.commit = commit
    if offset == 0 and (entries := _setbacks_and_notes(snapshot.tx, task)):
        row.history = [
            {"event": each.event, "by": each.actor, "text": shorten(each.text or "", 1000)}
            for each in entries
        ]
    both = texts.description + (texts.output or "")
    part = leading(both[offset:], PAGE_LIMIT - size_of(row))
    description_left = max(len(texts.description) - offset, 0)
    row.description = part[:description_left]
    row.output = part[description_left:] if texts.output else texts.output
    if offset + len(part) < len(both):
        row.next_offset = offset + len(part)
    return row


def _inbox(snapshot: Snapshot, me: Member) -> list[dict[str, object]]:
    """Return the start of a member's unread mail, which stays unread. Paused mail is left out."""
    tx, session = snapshot.tx, snapshot.sessions.get(me.session)
    in_dsh_inbox = queue.handed_over(tx, me.session)
    still_queued = queue.oldest_pending(tx, me.session, _INBOX_SHOWN)
    unread = [*in_dsh_inbox, *still_queued]

    def is_paused(message: Message) -> bool:
        if message.status != "pending":
            return False
        return bool(snapshot.holds.pauses.between(message.sender, session, message.domain))

    return [
        {
            "id": each.id,
            "from": each.sender,
            "text": one_line(each.body[:1000], 200),
            "ts": each.created_at,
        }
        for each in unread[:_INBOX_SHOWN]
        if not is_paused(each)
    ]
