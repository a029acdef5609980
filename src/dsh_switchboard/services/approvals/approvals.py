"""Stores the requests for the person's approval, and their answers.

dsh's dialog, the command line and the board all show and answer the same rows. A request that is
allowed can be used once, unless it is for a *standing grant*, which lasts until it is revoked. A
denial stands until the person next prompts the session.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic_core import to_jsonable_python
from sqlalchemy import BigInteger, ColumnElement, bindparam, false, or_, select

from dsh_switchboard.core import language
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.clock import DAY_MS, HOUR_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, MessageId, ProcessId, SessionId, new_id
from dsh_switchboard.core.language import Language, _
from dsh_switchboard.core.settings import Action
from dsh_switchboard.core.text import digest, fold
from dsh_switchboard.services import audit
from dsh_switchboard.services.mail import owed_wakes, posting
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.authority import approvals
from dsh_switchboard.store.tables.mail import messages

REQUEST_LIFE_MS = DAY_MS
"""How long a request can be answered."""
ANSWER_LIFE_MS = HOUR_MS
"""How long an answer that expires, such as a permission for one use, remains valid."""
_ROWS_AT_MOST = 1000

Place = Literal["dialog", "command line", "board"]
"""Where the person can answer."""


@dataclass(frozen=True)
class Need:
    """One thing that a caller needs the person to allow."""

    action: Action
    """The kind of thing, by which the person's standing rules allow or deny it."""
    subject: object
    """What is asked for, in values that outlast a new title, price or wording."""
    describe: Callable[[], str]
    """Returns the words that the person reads, in the present language."""
    arguments: object = None
    """Details that the person does not see. If they change, the person is asked again."""

    @property
    def summary(self) -> str:
        return language.in_english(self.describe)


@dataclass(frozen=True)
class Approval:
    """A request to the person, with its answer once there is one."""

    id: str
    session: SessionId
    tool: str
    actions: list[Action]
    summary: str
    """What is asked, in English."""
    translations: dict[Language, str]
    subject: str | None
    """A digest of what its needs ask for, which is what a denial or a standing grant covers."""
    fingerprint: str
    """A digest of the tool, the subject and all details, which is what a single yes covers."""
    lasting: bool
    """Whether this asks for a standing grant. It is cleared if the person allows only one use."""
    status: Literal["pending", "allowed", "denied", "retracted", "revoked"]
    """Its state. Switchboard retracts what is no longer needed, and the person revokes a grant."""
    spent: bool
    """Whether the answer no longer counts: a permission was used, or a prompt lifted a denial."""
    created_at: int
    awaited_until: int
    """The time at which the tool call stops waiting. A later answer is sent as mail."""
    expires_at: int | None
    """When the request, or later its answer, lapses. None means never."""
    answered_in: Place | None
    waiter: ProcessId | None = None
    """The process in which a tool call waits for the answer, until that call has had it."""
    notice: MessageId | None = None
    """The message that brings the answer to a caller that had stopped waiting."""

    @property
    def in_words(self) -> str:
        """What is asked, in the present language."""
        return self.translations.get(language.current(), self.summary)

    @property
    def question(self) -> str:
        """What is asked, with how long a yes lasts if that is more than once."""
        if not self.lasting:
            return self.in_words
        how_long = _("(a standing grant, until `switchboard revoke {id}`)", id=self.id)
        return with_advice(self.in_words, how_long)


def _where(tx: Transaction, *conditions: ColumnElement[bool], limit: int) -> list[Approval]:
    return [Approval(**row) for row in tx.rows(_NEWEST.where(*conditions), most=limit)]


def _unexpired(now: int | ColumnElement[int]) -> ColumnElement[bool]:
    # An answer that is mailed stays valid until ANSWER_LIFE_MS after the mail reaches the session,
    # since the session may be halted or offline until after `expires_at`.
    on_its_way = select(messages.c.id).where(
        messages.c.id == approvals.c.notice,
        (messages.c.status == "pending") | (messages.c.changed_at > now - ANSWER_LIFE_MS),
    )
    expires_at = approvals.c.expires_at
    return or_(expires_at.is_(None), expires_at > now, on_its_way.exists())


# These statements are built once, because building one costs more than running it.
_NEWEST = select(approvals).order_by(approvals.c.created_at.desc()).limit(bindparam("most"))
_PENDING = _NEWEST.where(
    approvals.c.status == "pending", _unexpired(bindparam("now", type_=BigInteger))
)
_ANSWERED = _NEWEST.where(
    approvals.c.status.in_(("allowed", "denied")), approvals.c.waiter.is_not(None)
)


def _update(tx: Transaction, approval_id: str, **values: object) -> None:
    tx.execute(approvals.update().where(approvals.c.id == approval_id).values(values))
    tx.notify("approvals")


def get(tx: Transaction, approval_id: str) -> Approval:
    if found := _where(tx, approvals.c.id == fold(approval_id), limit=1):
        return found[0]
    missing = _("There is no approval {id}.", id=repr(approval_id))
    raise Refusal("not-found", with_advice(missing, _("See `switchboard approvals`.")))


def pending(tx: Transaction, limit: int = _ROWS_AT_MOST) -> list[Approval]:
    return [Approval(**row) for row in tx.rows(_PENDING, now=tx.now, most=limit)]


def recent(tx: Transaction, limit: int) -> list[Approval]:
    return _where(tx, limit=limit)


def granted(tx: Transaction, limit: int = _ROWS_AT_MOST) -> list[Approval]:
    """Return the standing grants."""
    return _where(tx, approvals.c.status == "allowed", approvals.c.lasting, limit=limit)


def request(
    tx: Transaction,
    session: SessionId,
    tool: str,
    needs: Sequence[Need],
    *,
    awaited_ms: int,
    lasting: bool = False,
    waiter: ProcessId | None = None,
) -> Approval:
    """Return the session's open request or valid answer for these needs, or else add a request.

    `awaited_ms` says how long the caller will wait for an answer, and `waiter` in which process.
    """

    def describe() -> str:
        return "; ".join(need.describe() for need in needs)

    subject = digest(to_jsonable_python([(need.action, need.subject) for need in needs]))
    fingerprint = digest(tool, subject, to_jsonable_python([need.arguments for need in needs]))
    is_grant = approvals.c.lasting & (approvals.c.status == "allowed") if lasting else false()
    covers_subject = (approvals.c.subject == subject) & (
        (approvals.c.status == "denied") | is_grant
    )
    is_same_request = (approvals.c.fingerprint == fingerprint) | covers_subject
    of_this_request = (approvals.c.session == session, is_same_request)
    if found := _where(tx, *of_this_request, ~approvals.c.spent, _unexpired(tx.now), limit=1):
        known = found[0]
        if known.status == "pending":
            _update(tx, known.id, awaited_until=tx.now + awaited_ms, waiter=waiter)
        return known
    approval = Approval(
        id=new_id("a", 5),
        session=session,
        tool=tool,
        actions=[need.action for need in needs],
        summary=language.in_english(describe),
        translations=language.translations_of(describe),
        subject=subject,
        fingerprint=fingerprint,
        lasting=lasting,
        status="pending",
        spent=False,
        created_at=tx.now,
        awaited_until=tx.now + awaited_ms,
        expires_at=tx.now + REQUEST_LIFE_MS,
        answered_in=None,
        waiter=waiter,
    )
    tx.execute(approvals.insert(), vars(approval))
    audit.record(tx, session, "asked", f"{approval.id} {tool}: {_for_the_log(approval)}")
    tx.notify("approvals")
    return approval


def _for_the_log(approval: Approval) -> str:
    return f"{approval.summary} (a standing grant)" if approval.lasting else approval.summary


def decide(
    tx: Transaction, approval_id: str, *, allow: bool, place: Place, once: bool = False
) -> Approval:
    """Record the person's answer. Only the first answer counts, and a second is refused.

    With `once`, a yes is for one use, even if a standing grant was asked for.
    """
    approval = get(tx, approval_id)
    if approval.status != "pending":
        where = ""
        if approval.answered_in:
            where = " " + _("in the {place}", place=_(approval.answered_in))
        about = {"id": approval.id, "status": _(approval.status), "where": where}
        raise Refusal("already-answered", _("{id} was already {status}{where}.", **about))
    if approval.expires_at is not None and approval.expires_at <= tx.now:
        raise Refusal("expired", _("{id} has expired. The session can ask again.", id=approval.id))
    if allow and once:
        approval = replace(approval, lasting=False)
    status = "allowed" if allow else "denied"
    asker = roster.find(tx, approval.session)
    is_peer = asker is not None and asker.role == "peer"
    # A denial lasts until the person next prompts the session. A peer's client may never report its
    # prompts, so a denial to a peer expires instead. Of permissions, only a standing grant lasts.
    never_expires = approval.lasting if allow else not is_peer
    expires_at = None if never_expires else tx.now + ANSWER_LIFE_MS
    terms = {"lasting": approval.lasting, "expires_at": expires_at}
    _update(tx, approval.id, status=status, answered_in=place, **terms)
    audit.record(tx, PERSON, status, f"{approval.id} in the {place}: {_for_the_log(approval)}")
    if _is_unattended(tx, approval):
        _mail_answer(tx, get(tx, approval.id))
    return get(tx, approval.id)


def _is_unattended(tx: Transaction, approval: Approval) -> bool:
    """Say whether no tool call waits for the answer, since it timed out or its process died."""
    if approval.awaited_until <= tx.now:
        return True
    return bool(approval.waiter) and all(each.id != approval.waiter for each in processes.alive(tx))


def _mail_answer(tx: Transaction, approval: Approval) -> None:
    """Mail the answer to the session, and if it was allowed, wake it to repeat its call."""
    allowed = approval.status == "allowed"
    advice = f"Repeat the same {approval.tool} call." if allowed else "Do not ask again."
    text = f"The person {approval.status} request {approval.id} ({approval.summary}). {advice}"
    caps = turn_caps.of(tx, approval.session)  # The repeated call stays under the same caps.
    notice = posting.notify(tx, approval.session, text, wakes=allowed, caps=caps)
    if allowed:
        owed_wakes.owe(tx, notice.seq)
    _update(tx, approval.id, waiter=None, notice=notice.id)


def uncollected(tx: Transaction) -> list[Approval]:
    """Return the answered requests whose tool call ended without collecting the answer."""
    answered = [Approval(**row) for row in tx.rows(_ANSWERED, most=_ROWS_AT_MOST)]
    return [each for each in answered if _is_unattended(tx, each)]


def mail_uncollected(tx: Transaction) -> None:
    """Mail each uncollected answer to the session that asked."""
    for approval in uncollected(tx):
        _mail_answer(tx, approval)


def stop_waiting(tx: Transaction, approval_id: str) -> None:
    """Record that the tool call has stopped waiting, so that the answer is sent as mail."""
    _update(tx, approval_id, awaited_until=tx.now)


def forget_calls(tx: Transaction, process: ProcessId) -> None:
    """Record that no tool call waits under this process id any more, so answers go by mail.

    A sidecar that restarts keeps the id of its dsh, but the calls that waited in it are lost.
    """
    for approval in _where(tx, approvals.c.waiter == process, limit=_ROWS_AT_MOST):
        stop_waiting(tx, approval.id)


def denials(tx: Transaction, session_id: SessionId) -> list[Approval]:
    """Return the standing denials of a session and of its subagents.

    The person never prompts a subagent, so its denials are lifted with those of its ancestors.
    """
    unlifted = _where(tx, approvals.c.status == "denied", ~approvals.c.spent, limit=_ROWS_AT_MOST)
    askers = roster.by_ids(tx, (each.session for each in unlifted))
    family = set()
    for asker in askers.values():
        if any(each.id == session_id for each in roster.lineage(tx, asker)):
            family.add(asker.id)
    return [each for each in unlifted if each.session in family]


def lift_denials(tx: Transaction, session_id: SessionId) -> None:
    for approval in denials(tx, session_id):
        _update(tx, approval.id, spent=True)


def revoke(tx: Transaction, approval_id: str) -> Approval:
    """End a standing grant."""
    approval = get(tx, approval_id)
    if not (approval.lasting and approval.status == "allowed"):
        what = _(approval.status) if approval.lasting else _("not a standing grant")
        fact = _("{id} is {status}.", id=approval.id, status=what)
        raise Refusal("not-found", with_advice(fact, _("See `switchboard approvals --granted`.")))
    _update(tx, approval.id, status="revoked", spent=True)
    audit.record(tx, PERSON, "revoked", f"{approval.id}: {approval.summary}")
    return get(tx, approval.id)


def retract(tx: Transaction, approval_id: str) -> None:
    """Withdraw a request that is still open, because the answer is no longer needed."""
    if get(tx, approval_id).status == "pending":
        _update(tx, approval_id, status="retracted", spent=True)


def retract_all(tx: Transaction, sessions: Sequence[SessionId], tool_prefix: str = "") -> None:
    """Withdraw these sessions' open requests, unused permissions and standing grants.

    With `tool_prefix`, only those for tools whose names start with it are withdrawn.
    """
    theirs = (approvals.c.session.in_(sessions), approvals.c.tool.startswith(tool_prefix))
    still_count = (approvals.c.status.in_(("pending", "allowed")), ~approvals.c.spent)
    for approval in _where(tx, *theirs, *still_count, limit=_ROWS_AT_MOST):
        _update(tx, approval.id, status="retracted", spent=True, waiter=None)


def mark_collected(tx: Transaction, approval: Approval) -> None:
    """Record that the caller has had the answer, which uses up a permission for one use."""
    if approval.waiter:
        _update(tx, approval.id, waiter=None)
    if approval.status == "allowed" and not approval.lasting:
        _update(tx, approval.id, spent=True)
        audit.record(tx, approval.session, "used", f"{approval.id}: {approval.summary}")


def prune(tx: Transaction, before: int, keep: Collection[str]) -> int:
    """Delete old approvals that no longer count, except the ids in `keep`. Return how many.

    A standing grant still counts, and so does a denial that no prompt has lifted.
    """
    is_over = approvals.c.spent | ~_unexpired(tx.now)
    old = (approvals.c.created_at <= before, is_over, approvals.c.id.not_in(keep))
    return tx.execute(approvals.delete().where(*old)).rowcount
