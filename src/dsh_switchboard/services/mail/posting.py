"""Puts messages into the queue, and withdraws or fails the ones that will not be delivered."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, SWITCHBOARD, MessageId, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.services.holds.pauses import ApplicablePause, Pauses
from dsh_switchboard.services.mail import loop_breaker, questions, queue
from dsh_switchboard.services.mail.message import UNREAD, Delay, Draft, Message
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.sessions import lost_directories, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

_IDS_IN_A_NOTICE = 20


@dataclass(frozen=True)
class Posted:
    """A message that has just been stored, with what its sender may need to know."""

    message: Message
    recipient: Session
    pauses: list[ApplicablePause]
    """The pauses between sender and recipient, even if this message passes them."""
    ahead: int
    """How many unread messages the recipient already had."""
    lost_directory: str | None
    """Words such as "directory /x has gone, ...", if the recipient has lost its directory."""

    @property
    def note(self) -> str | None:
        """An explanation for the sender, if the message will not arrive at once."""
        if self.message.delay == "loop":
            return (
                "Stored without waking the recipient: you have only been answering each other. "
                "Do not send again. It arrives after other work or a person's prompt."
            )
        if self.message.delay == "pause":
            return _("Held by a pause. It arrives after the resume, unless you withdraw it.")
        if self.message.delay == "cap":
            return "Held, since you are under a cap that is reached. Only the person can raise it."
        if self.recipient.archived:
            return _("The recipient is archived. The message waits until it is restored.")
        if self.lost_directory:
            return _("The recipient's {gone}.", gone=self.lost_directory)
        is_peer_with_hooks = self.recipient.role == "peer" and self.recipient.client
        if is_peer_with_hooks and self.recipient.live:
            return _("The recipient is an MCP client. It is told of this, and then fetches it.")
        if self.recipient.role == "peer":
            return _("The recipient is an MCP client. It sees this when it checks its mailbox.")
        return None

    def note_on(self, message: Message) -> str | None:
        """Return the note for the sender, given the message's state after waiting for it."""
        if message.status in ("failed", "withdrawn"):
            return _("It will not arrive ({reason}).", reason=message.reason or message.status)
        return self.note


def post(
    tx: Transaction,
    draft: Draft,
    recipient: Session,
    work: int | None,
    round_trips: int,
    message_id: MessageId | None = None,
) -> Posted:
    """Check and store a message from a session or the person. A pause or a loop delays it.

    `work` and `round_trips` are for the loop breaker: a number that changes whenever the sender
    does anything but exchange mail, and how often an exchange may go round without such a change.
    """
    if draft.sender == recipient.id:
        raise Refusal("self-send", "That is your own address. Nothing was sent.")
    ahead = queue.unread_count(tx, recipient.id)
    if ahead >= queue.UNREAD_LIMIT:
        raise Refusal(
            "mailbox-full",
            _(
                "{id} already has {limit} unread messages, the limit.",
                id=recipient.id,
                limit=f"{queue.UNREAD_LIMIT:,}",
            ),
        )
    applicable = Pauses(tx).between(draft.sender, recipient, draft.domain)
    delay: Delay = "pause" if applicable and not draft.passes_pause else "none"
    if draft.sender == PERSON:
        draft = replace(draft, channel="switchboard", reply_hint=None)
    else:
        trail, looping = loop_breaker.judge(tx, draft, work, round_trips)
        draft = replace(draft, trail=trail)
        if looping:
            delay = "loop"
    if sender := roster.find(tx, draft.sender):
        project = None if sender.project == recipient.project else sender.project
        draft = replace(
            draft,
            sender_name=draft.sender_name or sender.title,
            sender_project=project,
            caps=turn_caps.carried_from(tx, sender.id),
        )
    message = queue.add(tx, draft, delay, message_id=message_id)
    return Posted(
        message, recipient, applicable, ahead, lost_directories.describe_loss(tx, recipient)
    )


def notify(
    tx: Transaction,
    recipient: SessionId,
    text: str,
    *,
    wakes: bool,
    tag: str | None = None,
    passes_pause: bool = False,
    trail: dict[str, int] | None = None,
    caps: list[str] | None = None,
) -> Message:
    """Send a notice from Switchboard itself. A full mailbox does not keep it out.

    If it wakes the recipient to go on with earlier work, pass the `caps` of that work.
    """
    notice = Draft(
        sender=SWITCHBOARD,
        recipient=recipient,
        body=text,
        channel="switchboard",
        mode="steer" if wakes else "inject",
        tag=tag,
        resumes=wakes,
        passes_pause=passes_pause,
        trail=trail,
        caps=caps or None,
    )
    return queue.add(tx, notice)


def withdraw(tx: Transaction, message_id: str, by: SessionId) -> Message:
    """Take back a message that is still pending, or refuse if it has left the queue.

    Delivery reserves a message in a transaction too, so only one of the two can succeed.
    """
    message = queue.get(tx, message_id)
    if message.status != "pending":
        raise Refusal(
            "not-pending",
            _(
                "The message is already {status}. Send a correction instead.",
                status=_(message.status),
            ),
            id=message.id,
            status=message.status,
        )
    queue.change(tx, [message], status="withdrawn", reason=f"withdrawn by {by}")
    if message.answers:
        questions.reopen(tx, message)
    if by != message.sender:
        tell_senders(tx, [message], f"withdrawn by {by}")
    return message


def fail(tx: Transaction, undeliverable: list[Message], reason: str) -> None:
    """Mark messages as failed, and tell their senders."""
    queue.change(tx, undeliverable, status="failed", reason=reason)
    tell_senders(tx, undeliverable, reason)


def fail_unread(tx: Transaction, recipient: SessionId, reason: str) -> None:
    fail(tx, list(queue.matching(tx, UNREAD, recipient=recipient)), reason)


def fail_for_gone_session(tx: Transaction, session_id: SessionId) -> None:
    """Fail the unread mail of a session that its host no longer has, and tell the senders."""
    fail_unread(tx, session_id, "session-gone")


def abandon(tx: Transaction, recipients: list[SessionId], reason: str) -> None:
    """Withdraw the pending mail for sessions that must stay stopped.

    Mail that their host already has cannot be withdrawn. It is marked to start no turn, in case
    the host drops it and it returns to the queue.
    """
    queued: list[Message] = []
    for recipient in recipients:
        queued += queue.matching(tx, ["pending"], recipient=recipient)
        queue.change(tx, queue.handed_over(tx, recipient), wakes=False)
    queue.change(tx, queued, status="withdrawn", reason=reason)
    # Tagged mail belongs to a feature, such as the recipient's team, and is withdrawn silently.
    tell_senders(tx, [message for message in queued if message.tag is None], reason)


def tell_senders(tx: Transaction, lost: Iterable[Message], why: str) -> None:
    """Tell senders that their messages will not arrive, in one notice for each address.

    The notices start no turn. Open questions are left out, because the module `unanswered` sends
    their askers a notice that does start one.
    """
    groups: defaultdict[tuple[SessionId, str], list[MessageId]] = defaultdict(list)
    open_questions = {each.id for each in questions.still_open(tx)}
    for message in lost:
        if message.id not in open_questions:
            groups[message.sender, message.domain or message.recipient].append(message.id)
    for (sender_id, address), ids in groups.items():
        sender = roster.find(tx, sender_id)
        if sender is None or sender.gone:
            continue
        named = ", ".join(ids[:_IDS_IN_A_NOTICE])
        if len(ids) > _IDS_IN_A_NOTICE:
            named += f" and {len(ids) - _IDS_IN_A_NOTICE} more"
        text = f"Your mail to {address} will not arrive ({why}): {named}."
        notify(tx, sender_id, text, wakes=False, passes_pause=True)
