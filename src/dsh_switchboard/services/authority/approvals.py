"""The approvals table, which is the truth wherever a request is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, or_, select

from dsh_switchboard.core.clock import DAY_MS, HOUR_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, MessageId, ProcessId, SessionId, new_id
from dsh_switchboard.core.settings import Action
from dsh_switchboard.core.text import digest, fold
from dsh_switchboard.services import audit
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.authority import approvals

REQUEST_LIFE_MS = DAY_MS
ANSWER_LIFE_MS = HOUR_MS

Place = Literal["dialog", "command line", "board"]


@dataclass(frozen=True)
class Need:
    """One thing to be allowed. The person reads `summary`; the grant also binds `arguments`."""

    action: Action
    summary: str
    arguments: object = None


@dataclass(frozen=True)
class Approval:
    id: str
    session: SessionId
    tool: str
    actions: list[Action]
    summary: str
    fingerprint: str
    lasting: bool
    status: Literal["pending", "allowed", "denied", "retracted"]
    spent: bool
    """The caller has been given the answer."""
    created_at: int
    awaited_until: int
    expires_at: int | None
    answered_in: Place | None
    waiter: ProcessId | None = None
    """The process in which a call waits for the answer, until that call has had it."""
    notice: MessageId | None = None
    """The mail that brings the answer to a caller that no longer waited."""


def _where(tx: Transaction, *conditions: ColumnElement[bool], limit: int) -> list[Approval]:
    query = select(approvals).where(*conditions).order_by(approvals.c.created_at.desc())
    return [Approval(**row) for row in tx.execute(query.limit(limit)).mappings()]


def _unexpired(tx: Transaction) -> ColumnElement[bool]:
    return or_(approvals.c.expires_at.is_(None), approvals.c.expires_at > tx.now)


def _update(tx: Transaction, approval_id: str, **values: object) -> None:
    tx.execute(approvals.update().where(approvals.c.id == approval_id).values(values))
    tx.notify("approvals")


def get(tx: Transaction, approval_id: str) -> Approval:
    for approval in _where(tx, approvals.c.id == fold(approval_id), limit=1):
        return approval
    raise Refusal(
        "not-found", f"There is no approval {approval_id!r}. See `switchboard approvals`."
    )


def pending(tx: Transaction, limit: int = 1000) -> list[Approval]:
    return _where(tx, approvals.c.status == "pending", _unexpired(tx), limit=limit)


def recent(tx: Transaction, limit: int) -> list[Approval]:
    return _where(tx, limit=limit)


def request(
    tx: Transaction,
    session: SessionId,
    tool: str,
    needs: Sequence[Need],
    *,
    awaited_ms: int,
    lasting: bool = False,
) -> Approval:
    """The open request or unspent answer for exactly this, or else a new request."""
    bound = to_jsonable_python([tool, [(n.action, n.summary, n.arguments) for n in needs]])
    fingerprint = digest(bound)
    same = (approvals.c.session == session, approvals.c.fingerprint == fingerprint)
    for known in _where(tx, *same, ~approvals.c.spent, _unexpired(tx), limit=1):
        if known.status == "pending":
            _update(tx, known.id, awaited_until=tx.now + awaited_ms)
        return known
    approval = Approval(
        id=new_id("a", 5),
        session=session,
        tool=tool,
        actions=[need.action for need in needs],
        summary="; ".join(need.summary for need in needs),
        fingerprint=fingerprint,
        lasting=lasting,
        status="pending",
        spent=False,
        created_at=tx.now,
        awaited_until=tx.now + awaited_ms,
        expires_at=tx.now + REQUEST_LIFE_MS,
        answered_in=None,
    )
    tx.execute(approvals.insert(), vars(approval))
    audit.record(tx, session, "asked", f"{approval.id} {tool}: {approval.summary}")
    tx.notify("approvals")
    return approval


def decide(tx: Transaction, approval_id: str, *, allow: bool, place: Place) -> Approval:
    """Record the person's answer. The first one wins."""
    approval = get(tx, approval_id)
    if approval.status != "pending":
        where = f" in the {approval.answered_in}" if approval.answered_in else ""
        raise Refusal("already-answered", f"{approval.id} was already {approval.status}{where}.")
    if approval.expires_at is not None and approval.expires_at <= tx.now:
        raise Refusal("expired", f"{approval.id} has expired. The session can ask again.")
    status = "allowed" if allow else "denied"
    expires_at = None if allow and approval.lasting else tx.now + ANSWER_LIFE_MS
    _update(tx, approval.id, status=status, answered_in=place, expires_at=expires_at)
    audit.record(tx, PERSON, status, f"{approval.id} in the {place}: {approval.summary}")
    if approval.awaited_until <= tx.now:
        advice = f"Repeat the same {approval.tool} call." if allow else "Do not ask again."
        text = f"The person {status} request {approval.id} ({approval.summary}). {advice}"
        posting.notify(tx, approval.session, text, wakes=allow)
    return get(tx, approval.id)


def stop_waiting(tx: Transaction, approval_id: str) -> None:
    """From now on, an answer reaches the session as a notice."""
    _update(tx, approval_id, awaited_until=tx.now)


def retract(tx: Transaction, approval_id: str) -> None:
    """The question no longer arises."""
    if get(tx, approval_id).status == "pending":
        _update(tx, approval_id, status="retracted", spent=True)


def spend(tx: Transaction, approval: Approval) -> None:
    """Use an answer up, unless it is a lasting yes."""
    if approval.status == "allowed" and approval.lasting:
        return
    _update(tx, approval.id, spent=True)
    if approval.status == "allowed":
        audit.record(tx, approval.session, "used", f"{approval.id}: {approval.summary}")
