"""The tools that read and search the raw events in any session's log.

`seq` is an event's number in its log. An event is identified as `sessionId:seq`, which is how a
lesson cites its evidence. These tools have nothing to do with archiving a session.
"""

from typing import Annotated, Any

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import PAGE_LIMIT, Receipt, leading, page_of, size_of
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.core.tools import IN_DSH, tool
from dsh_switchboard.host.logs import Logs
from dsh_switchboard.services.hub import Call, Feature
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import routing

_EXCERPT_CHARACTERS = 400


class Whose(Arguments):
    session_id: Name


async def _log_of(call: Call, args: Whose) -> tuple[Logs, SessionId]:
    session = (await call.store.read(addresses.resolve, args.session_id)).session
    return (await routing.host_to_read(call.hub, session)).logs, session.id


class Read(Whose):
    seq: int = Field(ge=0, lt=2**53)
    before: Annotated[int, clamped(0, 50)] = Field(0, description="Events.")
    after: Annotated[int, clamped(0, 50)] = Field(0, description="Events.")
    offset: int | None = Field(None, ge=0, description="0, then nextOffset.")


class Window(Receipt):
    session: dict[str, Any]
    target: dict[str, Any]
    events: list[dict[str, Any]]
    start_seq: int
    end_seq: int
    truncated: bool
    text: str | None = None
    next_offset: int | None = None
    note: str | None = None


def _page_of_target(window: Window, offset: int) -> Window:
    """Turn a receipt into one page of its target event's JSON text, starting at `offset`."""
    whole = compact_json(window.target)
    window.target = {key: window.target.get(key) for key in ("seq", "type", "time")}
    window.text = leading(whole[offset:])
    window.events = []
    window.truncated = offset + len(window.text) < len(whole)
    if window.truncated:
        window.next_offset = offset + len(window.text)
    return window


@tool(IN_DSH, concurrent=True)
async def archive_read_event(call: Call, args: Read) -> Window:
    """ "Show that log event whole", with its neighbours."""
    logs, session_id = await _log_of(call, args)
    window = await logs.window(session_id, args.seq, args.before, args.after)
    nearest_first = sorted(window.events, key=lambda event: abs(event["seq"] - args.seq))
    target = nearest_first[0]
    room = PAGE_LIMIT - size_of(target)
    # The target is in the receipt twice, as `target` and among `events`. If there is no room for
    # that, `events` is left empty, since one whole copy is better than two cut ones.
    kept = page_of(nearest_first, room) if size_of(target) <= room else []
    seqs = [event["seq"] for event in kept] or [args.seq]
    receipt = Window(
        session=window.session,
        target=target,
        events=sorted(kept, key=lambda event: event["seq"]),
        start_seq=min(seqs),
        end_seq=max(seqs),
        truncated=len(kept) < len(window.events),
    )
    if args.offset is not None:
        return _page_of_target(receipt, args.offset)
    # The dispatcher cuts a result that is too large, so the model is told how to page instead.
    if room < 0:
        receipt.note = "The event is cut. To read all of it, call again with offset 0."
    return receipt


class List(Whose):
    limit: Annotated[int, clamped(100, 500)] = 100


class Filter(Whose):
    types: list[Name] = Field([], description="Such as tool/result.")
    text: Name | None = None
    limit: Annotated[int, clamped(50, 500)] = 50


class Events(Receipt):
    count: int
    truncated: bool
    events: list[dict[str, Any]]


def _newest(total: int, events: list[dict[str, Any]]) -> Events:
    """Return a receipt with as many of the newest events as fit, oldest first."""
    page = page_of(reversed(events))[::-1]
    return Events(count=total, truncated=len(page) < total, events=page)


@tool(IN_DSH, concurrent=True)
async def archive_list_events(call: Call, args: List) -> Events:
    """ "List that log's latest events": seq and type."""
    logs, session_id = await _log_of(call, args)
    listing = await logs.index(session_id, types=[], text=None, last=args.limit, longest=0)
    return _newest(listing.total, listing.events)


@tool(IN_DSH, concurrent=True)
async def archive_filter_events(call: Call, args: Filter) -> Events:
    """ "Search that session's log", as for evidence."""
    logs, session_id = await _log_of(call, args)
    types = [each.lower() for each in args.types]
    listing = await logs.index(session_id, types, args.text, args.limit, _EXCERPT_CHARACTERS)
    return _newest(listing.total, listing.events)


class Family(Receipt):
    target: dict[str, Any]
    ancestors: list[dict[str, Any]]
    descendants: list[dict[str, Any]]
    complete: bool
    unresolved_parent_id: str | None = None


@tool(IN_DSH, concurrent=True)
async def archive_trace(call: Call, args: Whose) -> Family:
    """ "Who started that session, and whom did it start?" """
    logs, session_id = await _log_of(call, args)
    return Family.model_validate((await logs.trace(session_id)).model_dump(exclude_unset=True))


FEATURE = Feature(
    "archive", [archive_read_event, archive_list_events, archive_filter_events, archive_trace]
)
