"""The tools that list and find sessions, and read a session's recent messages."""

from typing import Annotated, Self

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt, page_of
from dsh_switchboard.core.text import shorten
from dsh_switchboard.core.tools import EVERYONE, IN_DSH, Role, tool
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import roster, routing
from dsh_switchboard.store import Transaction

_LONGEST_TEXT = 4000
# By default, `session_read` cuts every text but the last to this many characters.
_SHORT_TEXT = 300


class Entry(Receipt):
    session_id: SessionId
    title: str | None
    live: bool
    running: bool
    persisted: bool
    """Whether dsh keeps a log of the session, which it does not for a peer."""
    created_at: int
    workspace: str | None
    machine: str
    kind: Role
    parent_session_id: SessionId | None = None
    archived: bool | None = None
    held_by: str | None = None
    """What keeps the session from going on, such as a halt or a cap, in words."""

    @classmethod
    def of(cls, session: roster.Session, holds: Holds) -> Self:
        entry = cls(
            session_id=session.id,
            title=shorten(session.title, 200) if session.title else session.title,
            live=session.live,
            running=holds.is_working(session),
            persisted=session.role != "peer",
            created_at=session.created_at,
            workspace=session.cwd,
            machine=session.machine,
            kind=session.role,
        )
        if session.parent:
            entry.parent_session_id = session.parent
        if session.archived:
            entry.archived = True
        if hold := holds.on(session):
            entry.held_by = hold.cause
        return entry


class Roster(Receipt):
    query: str | None = None
    count: int
    total: int
    truncated: bool
    you: SessionId
    sessions: list[Entry]


def roster_receipt(
    tx: Transaction, call: Call, sessions: list[roster.Session], total: int
) -> Roster:
    holds = Holds(tx, sessions)
    entries = page_of(Entry.of(session, holds) for session in sessions)
    return Roster(
        count=len(entries),
        total=total,
        truncated=len(entries) < total,
        you=call.session_id,
        sessions=entries,
    )


class List(Arguments):
    limit: Annotated[int, clamped(50, 200)] = 50
    workspace: Name | None = Field(None, description="A path or project.")
    include_archived: bool = False


@tool(EVERYONE, concurrent=True, chatter=True)
async def session_list(call: Call, args: List) -> Roster:
    """ "Which sessions are there?" Lists all, latest first."""
    return await call.store.read(_search, call, args, None)


class Find(Arguments):
    query: Name
    limit: Annotated[int, clamped(20, 50)] = 20
    workspace: Name | None = Field(None, description="A path or project.")
    include_archived: bool = False


@tool(EVERYONE, concurrent=True, chatter=True)
async def session_find(call: Call, args: Find) -> Roster:
    """ "Find the session about X": by title or id. For fixes, use plasmid_search."""
    receipt = await call.store.read(_search, call, args, args.query)
    receipt.query = args.query
    return receipt


def _search(tx: Transaction, call: Call, args: List | Find, text: str | None) -> Roster:
    sessions, total = roster.search(
        tx, args.limit, text=text, workspace=args.workspace, include_archived=args.include_archived
    )
    return roster_receipt(tx, call, sessions, total)


class Read(Arguments):
    session_id: Name
    max_events: Annotated[int, clamped(20, 500)] = Field(
        20, description="If given, long texts are cut less."
    )


class Said(Receipt):
    seq: int
    type: str
    time: int
    text: str
    tool: str | None = None


class Conversation(Receipt):
    session_id: SessionId
    count: int
    total: int
    events: list[Said]


@tool(IN_DSH, concurrent=True, chatter=True)
async def session_read(call: Call, args: Read) -> Conversation:
    """ "What is that session doing?" Its latest messages and tool calls."""
    session = (await call.store.read(addresses.resolve, args.session_id)).session
    host = await routing.host_to_read(call.hub, session)
    transcript = await host.logs.transcript(session.id, args.max_events, _LONGEST_TEXT)
    lines = [Said(**line.model_dump(exclude_none=True)) for line in transcript.lines]
    if "max_events" not in args.model_fields_set:
        # The last line is usually the session's result, so it alone stays long.
        for line in lines[:-1]:
            if len(line.text) > _SHORT_TEXT:
                line.text = f"{line.text[:_SHORT_TEXT]}...(truncated)"
    newest_first = page_of(reversed(lines))
    return Conversation(
        session_id=session.id,
        count=len(newest_first),
        total=transcript.total,
        events=newest_first[::-1],
    )
