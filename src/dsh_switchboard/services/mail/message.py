"""What a message is."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.ids import DomainKey, MessageId, SessionId
from dsh_switchboard.host.mail import Mode

Status = Literal["pending", "delivering", "delivered", "read", "withdrawn", "failed"]
Channel = Literal["cross-session", "domain", "team", "switchboard"]
Delay = Literal["none", "pause", "loop", "import", "cap"]

HANDED_OVER: tuple[Status, ...] = ("delivering", "delivered")
UNREAD: tuple[Status, ...] = ("pending", *HANDED_OVER)

CARRY_ON = "holds"
CARRY_ON_WITH_GOAL = "holds:goal"
"""The tags of the notices that restart a turn which was lost under a hold."""
CLOSING_WORDS = "closing-words"
"""The tag of an answer that its sender said in its own chat."""


@dataclass(frozen=True, kw_only=True)
class Draft:
    sender: SessionId
    recipient: SessionId
    body: str
    channel: Channel = "cross-session"
    mode: Mode = "steer"
    sender_name: str | None = None
    sender_project: str | None = None
    """Set if it is not the recipient's."""
    reply_hint: str | None = None
    answers: MessageId | None = None
    domain: DomainKey | None = None
    """Unread mail to a domain follows it to its next owner."""
    tag: str | None = None
    """Lets the feature that sent it find it again."""
    resumes: bool = False
    """Resume the recipient if it is an unloaded subagent whose parent is loaded."""
    passes_pause: bool = False
    trail: dict[str, int] | None = None
    """For the loop breaker: who has passed this exchange on with no other work, and how often."""
    caps: list[str] | None = None
    """The ids of the caps that a turn counts against if this starts it."""
    gives_work: bool = False
    """A team hands out work with it. What follows is that work, even in the middle of a turn."""


@dataclass(frozen=True, kw_only=True)
class Message(Draft):
    id: MessageId
    seq: int
    status: Status
    delay: Delay
    """Why a pending message is passed over. It keeps a held backlog from slowing the rest."""
    wakes: bool
    """Whether it starts a turn. A person's Stop turns this off."""
    batch: str | None
    """The `mailbox_check` result that carries it, if it was not pushed."""
    reason: str | None
    created_at: int
    changed_at: int

    @property
    def handle(self) -> str:
        return self.batch or self.id
