"""The board's views of lessons, the events that they cite, skills and plugins."""

import json

from dsh_switchboard.admin import extensions
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.board.query import ROWS, Context, Query
from dsh_switchboard.features.lessons import files, matching, records
from dsh_switchboard.services import peers
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import routing
from dsh_switchboard.store import Transaction

_EVENT_NUMBER_DIGITS = 9


def lessons(tx: Transaction, query: Query) -> Context:
    """Show the one lesson whose id was typed, or else those that match the search.

    `stale` has, by lesson, the files that it rests on and that have changed since it was filed.
    """
    is_id = records.canonical(query["q"]) is not None
    lesson = records.find(tx, query["q"]) if is_id else None
    if lesson:
        outside_any_checkout = files.Place()
        page = query.page([lesson])
        stale = {lesson.id: files.changed(tx, lesson.files, outside_any_checkout)}
    else:
        # A search cannot skip results. One more than this page needs shows if there is another.
        found = matching.search(tx, query.skip() + ROWS + 1, query["q"])
        page, stale = query.page_of([each for each, _relevance in found.hits]), found.stale
    failures = {
        each.id: [it for it in records.recent_reports(tx, each) if it["outcome"] == "failed"]
        for each in page.items
        if each.failed
    }
    return {"page": page, "stale": stale, "failures": failures, "is_one": lesson is not None}


async def event(call: Call, query: Query) -> Context:
    """Show the event in a session's log that a lesson cites as `SESSION:NUMBER`."""
    address, _colon, seq = query["handle"].rpartition(":")
    if not (seq.isascii() and seq.isdigit() and len(seq) <= _EVENT_NUMBER_DIGITS):
        raise Refusal("event-not-found", _("That evidence names no event."))
    session = (await call.store.read(addresses.resolve, address)).session
    if session.role == "peer":  # A peer has no log in dsh, so its events are in the store.
        logged = await call.store.read(peers.event, session.id, int(seq))
        found = vars(logged) if logged else None
        said = ""
    else:
        logs = (await routing.host_to_read(call.hub, session)).logs
        # A page of the log is tried first, since it gives the event's readable text too.
        entries = (await logs.page(session.id, start=int(seq), most=1)).entries
        cited = [each for each in entries if each.event["seq"] == int(seq)]
        if cited:
            found, said = cited[0].event, cited[0].text
        else:  # The page lacks that event, so it is asked for by its number.
            found = (await logs.window(session.id, int(seq), before=0, after=0)).events[0]
            said = ""
    whole = json.dumps(found, indent=2, ensure_ascii=False)
    speaker = found.get("speaker") if found else None
    return {"session": session, "seq": seq, "said": said, "whole": whole, "speaker": speaker}


async def skills_and_plugins(call: Call, query: Query) -> Context:
    skills, partial = await extensions.skills(call)
    return {
        "partial": partial,
        "skills": query.page_of(skills),
        "plugins": query.page_of(await extensions.plugins(call), parameter="plugins"),
    }


async def skill(call: Call, query: Query) -> Context:
    return {"skill": await extensions.skill(call, query["skill"])}
