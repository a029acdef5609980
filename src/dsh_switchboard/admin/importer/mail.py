"""Imports the mail of dsh-forge and dsh-domain-bridge.

A message that was still pending is not delivered until the person runs `import --release`.
"""

import re
from functools import partial
from typing import Literal

from pydantic import Field

from dsh_switchboard.admin.importer.reading import Id, Item, Moment, Record
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, SWITCHBOARD, MessageId, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.host.mail import Mode
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Channel, Draft, Status
from dsh_switchboard.store import Transaction

# Both stored a message between a header such as `[cross-session message from X]` and a footer such
# as `[cross-session message end]`, in English or Chinese. We add our own at delivery.
_HEADER = re.compile(r"\A\s*(?:\[[^\n]*(?:message from|消息)[^\n]*\]|【[^\n]*】[^\n]*)[ \t]*\r?\n")
_FOOTER = re.compile(r"\[(?:/(?:cross-session|team) message|[a-z-]+ message end)\]\Z")


class ForgeMessage(Record):
    """A message of dsh-forge. Each is pending, since dsh-forge deletes one that is delivered."""

    id: Id
    sender: Id = Field("unknown", alias="from")
    from_name: str | None = None
    to: Id
    text: str
    ts: Moment
    """When it was sent."""


class Block(Record):
    """A part of a message's content, where that is a list and not plain text."""

    text: str = ""


class BridgeMessage(Record):
    """A message in one of dsh-domain-bridge's queues. `key` is the domain or session it is for."""

    id: Id
    at: Moment
    sender: Id = Field("unknown", alias="from")
    key: Id
    scope: Literal["domain", "session"] = "domain"
    mode: Mode = "followup"
    content: str | list[Block]
    reply_to: Id | None = None
    status: Literal["pending", "delivered", "failed", "withdrawn"]


def _without_header_and_footer(text: str) -> str:
    return _FOOTER.sub("", _HEADER.sub("", text).rstrip()).rstrip()


def _sender(name: str) -> SessionId:
    """Return the sender, or `unknown` if the file names the person or Switchboard as the sender.

    Sessions could write these files, so they are no proof of who spoke.
    """
    return SessionId("unknown" if name in (PERSON, SWITCHBOARD) else name)


def _store(tx: Transaction, old_id: str, draft: Draft, at: int, status: Status) -> None:
    if queue.find(tx, fold(old_id)):
        raise Refusal("duplicate", _("another message has the id {id}", id=old_id))
    delay: Literal["import", "none"] = "import" if status == "pending" else "none"
    queue.add(tx, draft, delay, message_id=MessageId(fold(old_id)), created_at=at, status=status)


def from_forge(old: ForgeMessage, where: str, channel: Channel) -> Item:
    """Return the item that imports one of dsh-forge's messages."""
    draft = Draft(
        sender=_sender(old.sender),
        sender_name=old.from_name,
        recipient=SessionId(old.to),
        body=_without_header_and_footer(old.text),
        channel=channel,
        # A team's members are subagents, which must be loaded again to get their mail.
        resumes=channel == "team",
    )
    apply = partial(_store, old_id=old.id, draft=draft, at=old.ts, status="pending")
    return Item("messages", f"{channel}:{old.id}", where, apply)


def from_bridge(old: BridgeMessage, where: str) -> Item:
    """Return the item that imports one of the bridge's messages, for its domain's present owner."""

    def apply(tx: Transaction) -> str | None:
        domain = ownership.key_for(old.key, None) if old.scope == "domain" else None
        recipient = ownership.owner_of(tx, domain) if domain else SessionId(old.key)
        status: Status = "read" if old.status == "delivered" else old.status
        orphaned = status == "pending" and recipient is None
        content = old.content
        text = content if isinstance(content, str) else "\n".join(each.text for each in content)
        reply_to = " ".join(old.reply_to.split()) if old.reply_to else None
        draft = Draft(
            sender=_sender(old.sender),
            recipient=recipient or SessionId("unknown"),
            body=_without_header_and_footer(text),
            channel="domain",
            mode=old.mode,
            domain=domain,
            reply_hint=f"Any answer goes to {reply_to}." if reply_to else None,
        )
        _store(tx, old.id, draft, old.at, "failed" if orphaned else status)
        return (
            _("nobody owns {domain}, so the message is stored as failed", domain=domain)
            if orphaned
            else None
        )

    return Item("messages", f"domain:{old.id}", where, apply)
