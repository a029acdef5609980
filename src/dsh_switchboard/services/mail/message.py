"""Defines a message: the `Draft` that a sender writes, and the `Message` that is stored."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.ids import DomainKey, MessageId, SessionId
from dsh_switchboard.host.mail import Mode

Status = Literal["pending", "delivering", "delivered", "read", "withdrawn", "failed"]
Channel = Literal["cross-session", "domain", "team", "switchboard"]
"""The kind of mail, as the header names it."""
Delay = Literal["none", "pause", "loop", "import", "cap"]
"""Why a pending message is passed over: a pause, the loop breaker, an import or a reached cap."""

HANDED_OVER: tuple[Status, ...] = ("delivering", "delivered")
"""The statuses of a message that has been given to the host, and is not yet read."""
UNREAD: tuple[Status, ...] = ("pending", *HANDED_OVER)

CARRY_ON = "holds"
"""The tag of a notice that restarts a turn which was lost under a hold."""
CARRY_ON_WITH_GOAL = "holds:goal"
"""The tag of such a notice that also resumes the session's goal in dsh."""
CLOSING_WORDS = "closing-words"
"""The tag of an answer that was taken from the last words of its sender's turn."""


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A message that has yet to be stored, with the policy for its delivery."""

    sender: SessionId
    recipient: SessionId
    body: str
    channel: Channel = "cross-session"
    mode: Mode = "steer"
    """When the recipient reads it.

    "steer" is at its next step, and "followup" in a turn of its own. "inject" starts no turn.
    """
    sender_name: str | None = None
    sender_project: str | None = None
    """The sender's project, if that is not the recipient's."""
    reply_hint: str | None = None
    """A line below the message that tells the recipient how to reply."""
    answers: MessageId | None = None
    """The id of the message to which this is a reply."""
    domain: DomainKey | None = None
    """The domain to which it was addressed. Unread, it follows the domain to its next owner."""
    tag: str | None = None
    """A label by which the code that sent the message can find it again."""
    resumes: bool = False
    """Whether to resume the recipient, if that is an unloaded subagent whose parent is loaded."""
    passes_pause: bool = False
    """Whether it is delivered even during a pause."""
    trail: dict[str, int] | None = None
    """The loop breaker's count of how often each session has passed this exchange on."""
    caps: list[str] | None = None
    """The ids of the caps that a turn counts against if this message starts it."""
    gives_work: bool = False
    """Whether a team hands out work with it. If so, its caps apply even to a turn under way."""


@dataclass(frozen=True, kw_only=True)
class Message(Draft):
    """A stored message."""

    id: MessageId
    seq: int
    """Its place in the order of all messages, and its row's key."""
    status: Status
    delay: Delay
    """Why it is passed over. This is stored so that delivery's queries can skip delayed mail."""
    wakes: bool
    """Whether it starts a turn. This is turned off when the person stops the recipient."""
    batch: str | None
    """The id of the tool result that carries it, if the recipient fetched it with a tool."""
    reason: str | None
    """Why it failed or was withdrawn."""
    created_at: int
    changed_at: int

    @property
    def handle(self) -> str:
        """The id by which the host reports on it, which is its batch's if it has one."""
        return self.batch or self.id
