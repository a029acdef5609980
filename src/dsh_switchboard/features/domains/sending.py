"""The tools that send mail to a domain's owner, and withdraw a message that is still queued."""

from typing import Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import digest, fold, one_line
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.domains import file_sync, index_file, states, targets
from dsh_switchboard.host.mail import Mode
from dsh_switchboard.host.sessions import Woken
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.pauses import ApplicablePause, Pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import arrival, asking, posting, queue, undeliverable, waking
from dsh_switchboard.services.mail.addresses import Address
from dsh_switchboard.services.mail.message import Draft, Message, Status
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_BY_LABEL = "Nobody has claimed this domain, so an index label decided. Have its owner claim it."


class Send(asking.Asking):
    target: Name = Field(description="A domain or session.")
    message: Body
    mode: Mode = Field(
        "followup", description="steer: mid-turn. followup: next turn. inject: no wake."
    )
    wake: Literal["false", "true", "probe"] = Field(
        "false", description="If offline. probe sends nothing."
    )
    reply_to: Name | None = Field(None, description="Address for answers.")
    dry_run: bool = False
    force: bool = Field(False, description="Pass a pause. Asks the person.")


class Sent(states.StateKeys, asking.Answered):
    delivered: bool
    target: str
    session_id: SessionId
    key: str | None
    matched_by: str
    """How `target` named the session, such as by its id or by a domain that it owns."""
    mode: Mode
    message_id: MessageId | None = None
    status: Status | None = None
    dry_run: bool | None = None
    woken: bool | None = None
    agent_options: Woken | None = None
    """The model of a session that this call woke."""
    wake_wiring: dict[str, str | None] | None = None
    """Fixed values that are kept for programs written for dsh-domain-bridge."""
    paused_override: bool | None = None
    """Whether the person let the message pass a pause."""
    unresolved: list[dict[str, str]] | None = None
    """The recipient, if it has no project, so that no project's pause can cover it."""
    hint: str | None = None


@tool(EVERYONE, chatter=True)
async def send_to_domain(call: Call, args: Send) -> Sent:
    """ "Tell or ask whoever owns X." Paused, it is queued."""
    await file_sync.sync(call.hub)
    labels = await index_file.read(call.settings)

    def look(tx: Transaction) -> tuple[Address, list[ApplicablePause]]:
        address = targets.resolve(tx, labels, args.target, waking=args.wake != "false")
        if address.session.id == call.session_id:
            raise Refusal("self-send", "That is your own address. Nothing was sent.")
        applicable = Pauses(tx).between(call.session_id, address.session, address.domain)
        will_be_queued = bool(applicable) and not args.force
        will_be_online = address.session.live or args.wake != "false"
        if not (will_be_online or will_be_queued):
            raise targets.offline(tx, labels, address)
        return address, applicable

    address, applicable = await call.store.read(look)
    receipt = _receipt(args, address, applicable)
    if applicable and not args.force:
        if args.dry_run or args.wake == "probe":
            raise _pause_refusal(args, receipt, applicable, posted=None)
        posted = await call.store.write(lambda tx: _post(tx, call, args, address, forced=False))
        if posted.pauses:
            raise _pause_refusal(args, receipt, posted.pauses, posted)
        # The pause was lifted between the look and the write.
        return await _await_delivery(call, args, _receipt(args, address, []), posted)
    if args.dry_run:
        receipt.dry_run = True
        receipt.note = "A dry run: nothing was sent."
        return receipt
    forced = bool(applicable)  # Any pause that is left is one that the caller asks to pass.
    if forced:
        await _authorize_force(call, args, address, applicable)
        receipt.paused_override = True
    if not address.session.live:
        await call.store.write(_reserve_wake, call, address, forced)
        receipt.agent_options = await waking.wake(call.hub, address.session)
        receipt.woken = True
        receipt.wake_wiring = states.WAKE_WIRING
    if args.wake == "probe":
        receipt.note = "A probe: the session is online, and nothing was sent."
        return receipt
    posted = await call.store.write(_post, call, args, address, forced)
    if posted.message.delay == "pause":  # A pause has begun since the look.
        raise _pause_refusal(args, receipt, posted.pauses, posted)
    return await _await_delivery(call, args, receipt, posted)


def _receipt(args: Send, address: Address, applicable: list[ApplicablePause]) -> Sent:
    session = address.session
    receipt = Sent.model_validate(
        {
            "delivered": False,
            "target": args.target,
            "session_id": session.id,
            "key": address.domain,
            "matched_by": address.matched_by,
            "mode": args.mode,
            **(states.keys_for(session.live, applicable) if applicable else {}),
        }
    )
    if address.matched_by == "index-label":
        receipt.hint = _BY_LABEL
    if unresolved := pauses.unresolved([session]):
        receipt.unresolved = unresolved
    return receipt


def _pause_refusal(
    args: Send, receipt: Sent, applicable: list[ApplicablePause], posted: Posted | None
) -> Refusal:
    """Return the refusal for a send that met a pause. `posted` is the message, if it was queued."""
    details = (
        receipt.model_dump(by_alias=False) | pauses.keys_for(applicable) | {"queued": bool(posted)}
    )
    if args.wake != "false":
        details["wake_blocked"] = "domain-paused"
    outcome = "Nothing was stored."
    if posted:
        message = posted.message
        details["message_id"] = message.id
        key = message.domain or message.recipient
        details["queue"] = {"id": message.id, "key": key, "status": message.status}
        outcome = "Your message is queued and arrives after the resume. Do not send it again."
    return Refusal("domain-paused", f"Paused: {pauses.describe(applicable)}. {outcome}", **details)


async def _authorize_force(
    call: Call, args: Send, address: Address, applicable: list[ApplicablePause]
) -> None:
    to, start = address.domain or address.session.id, one_line(args.message[:1000], 200)

    def describe() -> str:
        paused = pauses.describe(applicable)
        return _(
            "send past the pause on {paused}, to {to}: {text}", paused=paused, to=to, text=start
        )

    subject = [[(each.scope, each.key) for each in applicable], to, start]
    # The approval holds only for exactly this recipient, text and mode.
    approved_details = [address.session.id, digest(args.message), args.mode, args.wake]
    await authorize(call, Need("force_send", subject, describe, approved_details))


def _reserve_wake(tx: Transaction, call: Call, address: Address, forced: bool) -> None:
    applicable = Pauses(tx).between(call.session_id, address.session, address.domain)
    if applicable and not forced:
        raise pauses.refusal(applicable, wake_blocked="domain-paused", queued=False)
    waking.reserve(tx, call, address.session)


def _post(tx: Transaction, call: Call, args: Send, address: Address, forced: bool) -> Posted:
    """Store the message. `forced` says that the person has allowed it to pass a pause."""
    target = address.session
    if address.domain:
        # The domain may have changed hands since the address was resolved.
        owner = ownership.declared(tx, address.domain).owner
        if owner != target.id:
            target = roster.get(tx, str(owner))
    # The answer to a question can go only to its asker, so a question ignores `replyTo`.
    reply_address = args.reply_to if args.reply_to and not args.asks else call.session_id
    reply_to = one_line(reply_address, 200)
    draft = Draft(
        sender=call.session_id,
        recipient=target.id,
        body=args.message,
        channel="domain",
        mode=args.mode,
        domain=address.domain,
        resumes=args.wake == "true",
        passes_pause=forced,
    )
    posted = asking.post(tx, call, args, draft, target, f"send_to_domain with target {reply_to}")
    if args.wake == "true":
        # The wake is stored, so that it still happens if the recipient's dsh exits before it reads.
        waking.owe(tx, call, posted)
    return posted


async def _await_delivery(call: Call, args: Send, receipt: Sent, posted: Posted) -> Sent:
    """Wait briefly for delivery, and for an answer if asked to, and complete the receipt."""
    expected = bool(receipt.woken) or posted.recipient.live
    message = await arrival.wait_if_expected(call.store, posted, expected=expected)
    receipt.session_id = message.recipient
    receipt.message_id = message.id
    receipt.status = message.status
    receipt.delivered = message.status in ("delivered", "read")
    if note := posted.note_on(message):
        receipt.note = note
    elif not receipt.delivered:
        receipt.note = "It is stored, and arrives when the recipient can read it. Do not resend."
    if undeliverable.is_lost(message):
        raise undeliverable.refusal(message, receipt.model_dump(by_alias=False) | {"queued": False})
    await asking.conclude(call, args, posted, receipt, reachable=expected)
    return receipt


class Withdraw(Arguments):
    id: Name
    domain: Name | None = None
    force: bool = Field(False, description="For another's. Asks the person.")


class Withdrawn(Receipt):
    id: MessageId
    status: Literal["withdrawn"] = "withdrawn"
    forced: bool | None = None


@tool(EVERYONE)
async def withdraw_domain_message(call: Call, args: Withdraw) -> Withdrawn:
    """ "Take my queued message back." """
    message = await call.store.read(queue.get, fold(args.id))
    if args.domain and not _is_to(message, args.domain):
        raise Refusal("not-found", f"{message.id} went to {message.domain or message.recipient}.")
    is_anothers = message.sender != call.session_id
    if is_anothers and not (args.force or call.role == "person"):
        raise Refusal("not-owner", "Ask the sender to withdraw this message, or use force.")
    if is_anothers and message.status == "pending":
        about = {"id": message.id, "sender": message.sender, "recipient": message.recipient}
        need = Need(
            "force_withdraw",
            message.id,
            lambda: _("withdraw {id}, from {sender} to {recipient}", **about),
        )
        await authorize(call, need)

    def withdraw(tx: Transaction) -> None:
        posting.withdraw(tx, message.id, call.session_id)
        audit.record(tx, call.session_id, "withdrew", message.id)

    await call.store.write(withdraw)
    return Withdrawn(id=message.id, forced=True) if is_anothers else Withdrawn(id=message.id)


def _is_to(message: Message, address: str) -> bool:
    """Return whether an address is the message's recipient, or its domain's key or bare name."""
    key = message.domain or ""
    return ownership.normal(address) in (key, key.partition(":")[2], message.recipient)
