"""The tool with which the sessions of a team write to each other."""

from typing import Literal

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Body, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import arrival, asking, undeliverable
from dsh_switchboard.services.mail.message import Draft, Message
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

# Members start side by side, so mail to one that is a moment behind waits this long for it.
_START_SECONDS = 10
_EVERYONE = "*"
# These are the statuses of mail that will not arrive. None means that it was never sent.
_NOT_REACHED = (None, "failed", "withdrawn")


class Send(asking.Asking):
    to: Name = Field(description="A memberId, captain or *.")
    text: Body


class Sent(pauses.PauseKeys, asking.Answered):
    delivered: Literal["live", "queued"]
    to: str
    message_id: MessageId
    recipients: list[dict[str, str]] | None = None


def _post(tx: Transaction, call: Call, args: Send, member: Member, wakes: bool) -> Posted | None:
    """Queue the caller's message for a member, or return None if that member has not started."""
    team, sender = members.require(tx, call.session_id)
    draft = Draft(
        sender=sender.session,
        sender_name=sender.name,
        recipient=member.session,
        body=args.text,
        channel="team",
        tag=team.topic,
        # Either is read at the member's next step, but only `steer` starts a turn for that.
        mode="steer" if wakes else "inject",
        resumes=wakes,
    )
    to = roster.find(tx, member.session)
    if to is None:
        return None
    how_to_reply = f"team_send_message to {sender.name}"
    return asking.post(tx, call, args, draft, to, how_to_reply)


def _post_to_all(tx: Transaction, call: Call, args: Send) -> dict[str, Posted | None]:
    """Queue the message for every other member. Return it by name, with None for one not started.

    A member with no task is not woken, and reads the message when it gets its next one.
    """
    if args.asks or args.in_reply_to:
        raise Refusal("invalid-argument", "A question or a reply goes to one member, not to *.")
    team, sender = members.require(tx, call.session_id)
    snapshot = Snapshot(tx, team)
    sent = {
        member.name: _post(tx, call, args, member, wakes=bool(snapshot.work_of(member)))
        for member in snapshot.members.values()
        if member.key != sender.key
    }
    if not any(sent.values()):
        raise Refusal("member-starting", "No other member has started. Nothing was sent.")
    return sent


async def _send_to_all(call: Call, args: Send) -> Sent:
    sent = await call.store.write(_post_to_all, call, args)
    rows = {name: {"to": name, "note": "Not sent: it has not started yet."} for name in sent}
    messages: list[Message] = []

    async def follow(name: str, posted: Posted) -> None:
        """Wait for one message to arrive, if its recipient is loaded, and note how it stands."""
        message = await arrival.wait_if_expected(call.store, posted, expected=posted.recipient.live)
        messages.append(message)
        rows[name] = {"to": name, "messageId": message.id, "status": message.status}
        if note := posted.note_on(message):
            rows[name]["note"] = note

    async with anyio.create_task_group() as following:
        for name, posted in sent.items():
            if posted:
                following.start_soon(follow, name, posted)
    # The receipt names the first message that is on its way, so the call fails only if none is.
    first = min(messages, key=lambda each: (undeliverable.is_lost(each), each.seq))
    receipt = Sent(
        delivered="queued", to=_EVERYONE, message_id=first.id, recipients=list(rows.values())
    )
    _require_on_its_way(first, receipt)
    if missed := [name for name, row in rows.items() if row.get("status") in _NOT_REACHED]:
        receipt.note = f"It will not reach {', '.join(missed)}. recipients says why."
    return receipt


def _require_on_its_way(message: Message, receipt: Sent) -> None:
    """Refuse, with the receipt's fields as details, if the message will never arrive."""
    if undeliverable.is_lost(message):
        keys = receipt.model_dump(by_alias=False) | {"delivered": "failed"}
        raise undeliverable.refusal(message, keys)


@tool(EVERYONE, chatter=True)
async def team_send_message(call: Call, args: Send) -> Sent:
    """ "Tell or ask a teammate." To *, it wakes only those with a task."""
    if fold(args.to) == _EVERYONE:
        return await _send_to_all(call, args)

    def post(tx: Transaction) -> tuple[Member, Posted, bool] | None:
        """Queue the mail. Return its recipient, the mail, and whether it can be delivered now."""
        team, _ = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.to)
        posted = _post(tx, call, args, member, wakes=True)
        if posted is None:
            return None
        # Mail resumes a subagent, so it is enough that the top-level session above it is loaded.
        top_level = roster.lineage(tx, posted.recipient)[-1]
        return member, posted, top_level.live

    def recipient_exists(tx: Transaction) -> bool | None:
        team, _ = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.to)
        return True if roster.find(tx, member.session) else None

    accepted = await call.store.write(post)
    if not accepted and await call.store.wait_for(
        recipient_exists, "roster", seconds=_START_SECONDS
    ):
        accepted = await call.store.write(post)
    if not accepted:
        raise Refusal("member-starting", f"{args.to} has not started yet. Send it again later.")
    member, posted, reachable = accepted
    message = await arrival.wait_if_expected(call.store, posted, expected=reachable)
    receipt = Sent.model_validate(
        {
            "delivered": "live" if message.status in ("delivered", "read") else "queued",
            "to": member.name,
            "message_id": message.id,
            **pauses.keys_for(posted.pauses),
        }
    )
    if note := posted.note_on(message):
        receipt.note = note
    _require_on_its_way(message, receipt)
    # If the message is a question, this may wait for the answer, which goes into the receipt.
    await asking.conclude(call, args, posted, receipt, reachable=reachable)
    return receipt
