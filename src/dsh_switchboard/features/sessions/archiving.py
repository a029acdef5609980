"""The tools with which a session archives its finished subagents, lists them and restores them."""

from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import TOP_LEVEL, tool
from dsh_switchboard.features.sessions.listing import Roster, roster_receipt
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


class Several(Arguments):
    session_ids: list[Name] = Field(min_length=1, max_length=200)


class Outcome(Receipt):
    session_id: str
    ok: bool
    archived: bool | None
    reason: str | None = None
    error: str | None = None


class Outcomes(Receipt):
    results: list[Outcome]


async def _set_archived(call: Call, address: str, archived: bool) -> Outcome:
    def look(tx: Transaction) -> list[roster.Session]:
        return roster.lineage(tx, addresses.resolve(tx, address).session)

    session = None
    try:
        session, *ancestors = await call.store.read(look)
        if call.session_id not in (ancestor.id for ancestor in ancestors):
            raise Refusal("not-owner", "It is not one of your own subagents.")
        if archived and session.live:
            raise Refusal("session-live", "It is still loaded. Archive it once it has finished.")
        await call.host.sessions.set_archived(session.id, archived)
    except SwitchboardError as error:
        return Outcome(
            session_id=session.id if session else address,
            ok=False,
            archived=session.archived if session else None,
            reason=error.reason,
            error=error.message,
        )
    return Outcome(session_id=session.id, ok=True, archived=archived)


@tool(TOP_LEVEL)
async def session_archive(call: Call, args: Several) -> Outcomes:
    """ "Hide my finished subagents." Their logs stay."""
    return Outcomes(
        results=[await _set_archived(call, id_, archived=True) for id_ in args.session_ids]
    )


@tool(TOP_LEVEL)
async def session_unarchive(call: Call, args: Several) -> Outcomes:
    """ "Bring my archived subagents back." """
    return Outcomes(
        results=[await _set_archived(call, id_, archived=False) for id_ in args.session_ids]
    )


class ListArchived(Arguments):
    limit: Annotated[int, clamped(50, 200)] = 50


@tool(TOP_LEVEL, concurrent=True)
async def session_list_archived(call: Call, args: ListArchived) -> Roster:
    """ "Which of my subagents are archived?" """
    descendants = await call.store.read(roster.descendants, [call.session_id])
    archived = [session for session in descendants if session.archived]
    return await call.store.read(roster_receipt, call, archived[: args.limit], len(archived))
