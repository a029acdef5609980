"""The tools that send mail to any session, read one's own, and show what became of a message."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Body, Name, clamped
from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.host.sessions import Woken
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.holds import Hold, Holds
from dsh_switchboard.services.hub import Call, Feature
from dsh_switchboard.services.mail import (
    addresses,
    arrival,
    asking,
    pages,
    questions,
    queue,
    undeliverable,
    waking,
)
from dsh_switchboard.services.mail.message import Draft, Message, Status
from dsh_switchboard.services.mail.pages import Item
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.sessions import lost_directories, roster
from dsh_switchboard.store import Transaction

_RECENT_SHOWN = 20


class Send(asking.Asking):
    target_session_id: Name
    text: Body
    wake: bool = Field(False, description="Start it now if offline.")


class Sent(pauses.PauseKeys, asking.Answered):
    delivered: Literal["live", "queued", "woken"]
    target_session_id: SessionId
    message_id: MessageId
    from_: SessionId = Field(serialization_alias="from")
    from_name: str | None
    status: Status
    agent_options: Woken | None = None
    wake_error: str | None = None
    wake_blocked: str | None = None


@tool(EVERYONE, chatter=True)
async def session_send(call: Call, args: Send) -> Sent:
    """ "Tell or ask another session." Offline, it gets it later. send_message reaches only your
    parent or children."""

    def accept(tx: Transaction) -> tuple[Posted, bool]:
        """Store the message. Return it, and whether its recipient is to be woken now."""
        address = addresses.resolve(tx, args.target_session_id)
        target = address.session
        draft = Draft(
            sender=call.session_id,
            recipient=target.id,
            body=args.text,
            domain=address.domain,
            resumes=args.wake,
        )
        how_to_reply = f"session_send to {call.session_id}"
        posted = asking.post(tx, call, args, draft, target, how_to_reply)
        is_waking = args.wake and not target.live and posted.message.delay == "none"
        if is_waking:
            waking.reserve(tx, call, target)  # This counts against the limit on wakes.
        if args.wake:
            # The wake is stored, so that it still happens if it cannot be made now.
            waking.owe(tx, call, posted)
        return posted, is_waking

    posted, is_waking = await call.store.write(accept)
    optional_keys = pauses.keys_for(posted.pauses)
    if args.wake and posted.pauses:
        optional_keys["wake_blocked"] = "domain-paused"
    if is_waking:
        try:
            optional_keys["agent_options"] = await waking.wake(call.hub, posted.recipient)
        except SwitchboardError as error:
            optional_keys["wake_error"] = error.message
            is_waking = False
            if error.reason == "host-offline" and posted.recipient.role != "peer":
                optional_keys["note"] = _(
                    "The wake is kept, and is carried out when its dsh next runs."
                )
    message = await arrival.wait_if_expected(
        call.store, posted, expected=is_waking or posted.recipient.live
    )
    # A wake that finds the session deleted also fails the message, so read its status again.
    if "wake_error" in optional_keys:
        with suppress(SwitchboardError):
            message = await call.store.read(queue.get, message.id)
    if note := posted.note_on(message):
        optional_keys.setdefault("note", note)
    arrived = message.status in ("delivered", "read")
    delivered = "queued"
    if arrived:
        delivered = "woken" if is_waking else "live"
    receipt = Sent.model_validate(
        {
            "delivered": delivered,
            "target_session_id": message.recipient,
            "message_id": message.id,
            "from_": message.sender,
            "from_name": message.sender_name,
            "status": message.status,
            **optional_keys,
        }
    )
    if undeliverable.is_lost(message):
        keys = receipt.model_dump(by_alias=False, exclude={"from_"}) | {"from": message.sender}
        raise undeliverable.refusal(message, keys | {"delivered": "failed"})
    # If the message is a question, this may wait for the answer, and adds it to the receipt.
    await asking.conclude(call, args, posted, receipt, reachable=arrived or posted.recipient.live)
    return receipt


class Check(Arguments):
    wait_seconds: Annotated[int, clamped(0, 50)] = Field(0, description="If there is none yet.")
    id: Name | None = Field(None, description="To read again.")
    offset: Annotated[int, clamped(0, 10**9)] = Field(0, description="A nextOffset.")


class Mailbox(Receipt):
    # `batch` is the handle of this result's mail. It must come first, since the shim looks for it
    # at the start of the result, to learn that the mail was read.
    batch: str | None = None
    session_id: SessionId
    count: int
    remaining: int
    messages: list[Item]
    note: str | None = None


@tool(EVERYONE, chatter=True)
async def mailbox_check(call: Call, args: Check) -> Mailbox:
    """ "Read my mail", a page at a time. In dsh it also comes by itself."""
    if args.id:
        batch = None
        items = [await _read_again(call, args.id, args.offset)]
    else:
        batch, items = await pages.take(call, call.may_wait(args.wait_seconds))
    unread = await call.store.read(queue.count_pending, call.session_id)
    mailbox = Mailbox(
        session_id=call.session_id, count=len(items), remaining=unread, messages=items
    )
    if batch and items:
        mailbox.batch = batch
    if items and items[-1].next_offset:
        mailbox.note = pages.GOES_ON
    return mailbox


async def _read_again(call: Call, message_id: str, offset: int) -> Item:
    message, now = await call.store.read(lambda tx: (queue.get(tx, fold(message_id)), tx.now))
    was_shown = message.status == "read" or bool(message.batch)
    if message.recipient != call.session_id or not was_shown:
        raise Refusal("not-found", "You have not received that message. Call without an id.")
    return pages.item_of(call, message, now, offset)


class Which(Arguments):
    id: Name | None = None


class State(Receipt):
    """One message's progress, as `message_status` shows it."""

    id: MessageId
    from_: SessionId = Field(serialization_alias="from")
    to: SessionId
    domain: str | None
    status: Status
    unread: bool
    waiting_for: str | None
    reason: str | None
    sent_at: str
    changed_at: str
    preview: str
    question: str | None = None


class States(Receipt):
    count: int
    messages: list[State]
    received: list[State] | None = None
    open_questions: list[State] | None = None
    note: str | None = None


def states(tx: Transaction, messages: list[Message]) -> list[State]:
    """Describe messages as their senders and the person see them, with what each is waiting for."""
    recipients = roster.by_ids(tx, (message.recipient for message in messages))
    holds = Holds(tx, recipients.values())

    def waiting_for(message: Message) -> str | None:
        if message.status in ("delivering", "delivered"):
            return _("the recipient's next step")
        if message.status != "pending":
            return None
        recipient = recipients.get(message.recipient)
        if not message.passes_pause:
            applicable = holds.pauses.between(message.sender, recipient, message.domain)
            if applicable:
                return _("a resume of {subject}", subject=pauses.describe(applicable))
        if message.delay == "loop":
            return _("other work or a person's prompt (loop breaker)")
        if reached := turn_caps.reached(tx, message.recipient, message.caps):
            return _("the end of {cause}", cause=Hold(halts=[], budget=None, caps=reached).cause)
        if message.delay == "import":
            return _("the person to release the import")
        if recipient and recipient.archived:
            return _("the recipient to be unarchived")
        if recipient and recipient.role == "peer":
            return _("the recipient's mailbox_check")
        if recipient and lost_directories.cannot_run(tx, recipient):
            return _("the recipient's directory {cwd} to be restored", cwd=recipient.cwd)
        hold = holds.on_any_turn(recipient) if recipient else None
        if hold:
            return _("the end of {cause}", cause=hold.cause)
        return _("its turn") if recipient and recipient.live else _("the recipient to start")

    def described(message: Message) -> State:
        state = State(
            id=message.id,
            from_=message.sender,
            to=message.recipient,
            domain=message.domain,
            status=message.status,
            unread=message.status != "read",
            waiting_for=waiting_for(message),
            reason=message.reason,
            sent_at=iso(message.created_at),
            changed_at=iso(message.changed_at),
            preview=one_line(message.body[:1000], 100),
        )
        if question := asked.get(message.id):
            state.question = question.outcome or "open"
        return state

    asked = questions.among(tx, messages)
    return [described(message) for message in messages]


@tool(EVERYONE, concurrent=True, chatter=True)
async def message_status(call: Call, args: Which) -> States:
    """ "Was my message read?" With no id, each recent one."""

    def look(tx: Transaction) -> States:
        if args.id:
            message = queue.get(tx, fold(args.id))
            if call.session_id not in (message.sender, message.recipient):
                raise Refusal("not-owner", "That message is between other sessions.")
            return States(count=1, messages=states(tx, [message]))
        cut_lists: list[str] = []

        def shown(key: str, messages: list[Message]) -> list[State]:
            if len(messages) > _RECENT_SHOWN:
                cut_lists.append(key)
            return states(tx, messages[:_RECENT_SHOWN])

        most = _RECENT_SHOWN + 1  # The one extra shows whether a list is cut.
        sent = shown("messages", queue.recent(tx, most, sender=call.session_id))
        found = States(count=len(sent), messages=sent)
        if call.role == "peer":
            # A tool's result can be lost on its way to a peer, so a peer is shown the ids with
            # which to read its mail again.
            read = queue.recent(tx, most, ["read"], recipient=call.session_id)
            found.received = shown("received", read)
        own = [
            it for it in questions.still_open(tx) if call.session_id in (it.sender, it.recipient)
        ]
        if own:
            asked = [queue.get(tx, it.id) for it in own[:most]]
            found.open_questions = shown("openQuestions", asked)
        if cut_lists:
            found.note = (
                f"There are more than the {_RECENT_SHOWN} listed in {' and '.join(cut_lists)}. "
                "Give an id to see any other."
            )
        return found

    return await call.store.read(look)


FEATURE = Feature("mail", [session_send, mailbox_check, message_status])
