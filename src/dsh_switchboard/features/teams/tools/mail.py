"""Mail within a team."""

from typing import Literal

from dsh_switchboard.core.arguments import Arguments, Body, Name
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.services import pauses
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.services.delivery.message import Draft
from dsh_switchboard.services.delivery.posting import Posted
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.presence import roster
from dsh_switchboard.store import Transaction

_START_SECONDS = 10


class Send(Arguments):
    to: Name
    text: Body


class Sent(pauses.PauseKeys):
    delivered: Literal["live", "queued"]
    to: str
    message_id: MessageId
    note: str | None = None


@tool(EVERYONE, chatter=True)
async def team_send_message(call: Call, args: Send) -> Sent:
    """Mail a member by id, or "captain". It starts a turn for them."""

    def post(tx: Transaction) -> tuple[Member, Posted, bool] | None:
        team, sender = members.require(tx, call.session_id)
        member = members.named(members.of_team(tx, team), args.to)
        recipient = roster.find(tx, member.session)
        if recipient is None:
            return None
        draft = Draft(
            sender=sender.session,
            sender_name=sender.name,
            recipient=member.session,
            body=args.text,
            channel="team",
            tag=team.topic,
            resumes=True,
            reply_hint=f"If this needs an answer, use team_send_message to {sender.name}.",
        )
        posted = posting.post(tx, draft, recipient, call.work, call.settings.mail.loop_round_trips)
        return member, posted, roster.lineage(tx, recipient)[-1].live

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
    message = await call.hub.courier.handed_over(posted, expected=reachable)
    return Sent.model_validate(
        {
            "delivered": "live" if message.status in ("delivered", "read") else "queued",
            "to": member.name,
            "message_id": message.id,
            **pauses.keys_for(posted.pauses),
            **({"note": posted.note} if posted.note else {}),
        }
    )
