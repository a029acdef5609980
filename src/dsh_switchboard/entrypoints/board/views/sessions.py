"""The board's views of sessions and domains, of mail, and of the audit log and the grants.

A grant is an approval that holds until the person revokes it. The parameter `q` is the text in a
view's search box. A view reads one row more than a page holds, to learn if there is another page.
"""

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
        tx, ROWS + 1, text=text, include_archived=bool(text), skip=query.skip()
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


def _recipient_called(tx: Transaction, wanted: str) -> str:
    """Return the id of the session that best matches a search, or else the search itself."""
    named, _total = roster.search(tx, ROWS, text=wanted)
    named.sort(key=lambda each: fold(each.name) != wanted)  # An exact name comes first.
    return named[0].id if named else wanted


def mail(tx: Transaction, query: Query) -> Context:
    """Show recent mail. A search names a message by its id, or a recipient by its title or id."""
    wanted = fold(query["q"])
    statuses = UNREAD if query["unread"] else None
    message = queue.find(tx, wanted) if wanted else None
    if message:
        found = [message]
    else:
        recipient = _recipient_called(tx, wanted) if wanted else None
        found = queue.recent(tx, ROWS + 1, statuses, query.skip(), recipient=recipient)
    page = query.page(found)
    delivery_states = states(tx, list(page.items))
    return {"page": page, "mail": list(zip(page.items, delivery_states, strict=True))}


def audit_log(tx: Transaction, query: Query) -> Context:
    return {
        "page": query.page(audit.recent(tx, ROWS + 1, query.skip(), query["q"])),
        "grants": query.page_of(approvals.granted(tx), _SIDE_ROWS, "grants"),
    }
