"""The board's views of sessions and domains, of mail, and of the audit log and the grants.

A grant is an approval that holds until the person revokes it. The parameter `q` is the text in a
view's search box. A view reads one row more than a page holds, to learn if there is another page.
"""

from dsh_switchboard.admin import search
from dsh_switchboard.admin.overview import reading
from dsh_switchboard.core.text import fold
from dsh_switchboard.entrypoints.board.query import ROWS, Context, Query
from dsh_switchboard.features.mail import states
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

# This is the size of a page of a view's second list, the domains or the grants.
_SIDE_ROWS = 20


def listing(tx: Transaction, query: Query) -> Context:
    text = query["q"]
    found, _total = roster.search(
        tx, ROWS + 1, where=search.in_sessions(text), include_archived=bool(text), skip=query.skip()
    )
    page = query.page(found)
    domains = [each for each in ownership.everything(tx) if each.owner and fold(text) in each.key]
    return {
        "page": page,
        # A session's standing is its state, with its domains, pauses and unread mail.
        "standings": reading.standings(tx, list(page.items)),
        "projects": sorted({each.project for each in page.items if each.project}),
        "domains": query.page_of(domains, _SIDE_ROWS, "domains"),
    }


def session(tx: Transaction, query: Query) -> Context:
    found = roster.get(tx, query["session"])
    return {
        "standing": reading.standings(tx, [found])[0],
        "cost": totals.total(tx, session=found.id),
    }


def mail(tx: Transaction, query: Query) -> Context:
    """Show recent mail, or only that which matches a search, or is `to` one session."""
    statuses = UNREAD if query["unread"] else None
    if message := queue.find(tx, fold(query["q"])):
        found = [message]
    else:
        where, recipient = search.in_mail(query["q"]), query["to"] or None
        found = queue.recent(tx, ROWS + 1, statuses, query.skip(), where, recipient=recipient)
    page = query.page(found)
    delivery_states = states(tx, list(page.items))
    return {"page": page, "mail": list(zip(page.items, delivery_states, strict=True))}


def audit_log(tx: Transaction, query: Query) -> Context:
    return {
        "page": query.page(
            audit.recent(tx, ROWS + 1, query.skip(), search.in_audit_log(tx, query["q"]))
        ),
        "grants": query.page_of(approvals.granted(tx), _SIDE_ROWS, "grants"),
    }
