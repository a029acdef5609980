"""Mail within a team."""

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

_START_SECONDS = 10
_EVERYONE = "*"
_NOT_REACHED = (None, "failed", "withdrawn")


class Send(asking.Asking):
    to: Name = Field(description="A member's id, captain, or * for all.")
    text: Body


class Sent(pauses.PauseKeys, asking.Answered):
    delivered: Literal["live", "queued"]
    to: str
    message_id: MessageId
    recipients: list[dict[str, str]] | None = None


def _post(tx: Transaction, call: Call, args: Send, member: Member, wakes: bool) -> Posted | None:
    """None if the member has not started."""
    team, sender = members.require(tx, call.session_id)
    draft = Draft(
        sender=sender.session,
        sender_name=sender.name,
        recipient=member.session,
        body=args.text,
        channel="team",
        tag=team.topic,
        mode="steer" if wakes else "inject",
        resumes=wakes,
    )
    if (to := roster.find(tx, member.session)) is None:
        return None
    return asking.post(tx, call, args, draft, to, f"team_send_message to {sender.name}")


def _post_to_all(tx: Transaction, call: Call, args: Send) -> dict[str, tuple[Posted, bool] | None]:
    """By member: its message and whether it can take that now, or None if it has not started.

    A member with no task reads the message when its next one starts.
    """
    if args.asks or args.in_reply_to:
        raise Refusal("invalid-argument", "A question or a reply goes to one member, not to *.")
    team, sender = members.require(tx, call.session_id)
    snapshot, sent = Snapshot(tx, team), dict[str, tuple[Posted, bool] | None]()
    for member in (each for each in snapshot.members.values() if each.key != sender.key):
        has_work = any(task.stage is None for task in snapshot.tasks_of(member))
        posted = _post(tx, call, args, member, has_work)
        sent[member.name] = (posted, posted.recipient.live) if posted else None
    if not any(sent.values()):
        raise Refusal("member-starting", "No other member has started. Nothing was sent.")
    return sent


async def _send_to_all(call: Call, args: Send) -> Sent:
    sent = await call.store.write(_post_to_all, call, args)
    rows = {name: {"to": name, "note": "Not sent: it has not started yet."} for name in sent}
    messages: list[Message] = []

    async def follow(name: str, posted: Posted, is_live: bool) -> None:
        message = await arrival.wait_if_expected(call.store, posted, expected=is_live)
        messages.append(message)
        rows[name] = {"to": name, "messageId": message.id, "status": message.status}
        if note := posted.note_on(message):
            rows[name]["note"] = note

    async with anyio.create_task_group() as following:
        for name, outgoing in sent.items():
            if outgoing:
                following.start_soon(follow, name, *outgoing)
    first = min(messages, key=lambda each: (undeliverable.is_lost(each), each.seq))
    receipt = Sent(
        delivered="queued", to=_EVERYONE, message_id=first.id, recipients=list(rows.values())
    )
    _require_on_its_way(first, receipt)  # The first is lost only if all are.
    if missed := [name for name, row in rows.items() if row.get("status") in _NOT_REACHED]:
        receipt.note = f"It will not reach {', '.join(missed)}. recipients says why."
    return receipt


def _require_on_its_way(message: Message, receipt: Sent) -> None:
    if undeliverable.is_lost(message):
        keys = receipt.model_dump(by_alias=False) | {"delivered": "failed"}
        raise undeliverable.refusal(message, keys)


@tool(EVERYONE, chatter=True)
async def team_send_message(call: Call, args: Send) -> Sent:
    """ "Tell or ask a teammate." To *, it wakes only those with a task."""
    if fold(args.to) == _EVERYONE:
        return await _send_to_all(call, args)

    def post(tx: Transaction) -> tuple[Member, Posted, bool] | None:
        team, _ = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.to)
        if (posted := _post(tx, call, args, member, wakes=True)) is None:
            return None
        return member, posted, roster.lineage(tx, posted.recipient)[-1].live

    def has_started(tx: Transaction) -> bool | None:
        team, _ = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.to)
        return roster.find(tx, member.session) is not None or None

    accepted = await call.store.write(post)
    # Members start side by side, so one may write to another that is a moment behind.
    if not accepted and await call.store.wait_for(has_started, "roster", seconds=_START_SECONDS):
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
            **({"note": note} if (note := posted.note_on(message)) else {}),
        }
    )
    _require_on_its_way(message, receipt)
    await asking.conclude(call, args, posted, receipt, reachable=reachable)
    return receipt
