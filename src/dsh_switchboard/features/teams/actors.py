"""The actor of a change to a task or a member, which the task's history records."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.ids import PERSON, SWITCHBOARD, SessionId


@dataclass(frozen=True)
class Actor:
    """Whoever makes a change: a member, the captain, the person, or Switchboard by itself."""

    kind: Literal["member", "captain", "person", "switchboard"]
    name: str
    session: SessionId
    key: str | None = None
    """The actor's `Member.key`, if it is a member or the captain."""

    @property
    def leads(self) -> bool:
        """Whether the actor may decide for the team. The person can do all that a captain can."""
        return self.kind in ("captain", "person")

    @property
    def title(self) -> str:
        """The actor's name at the start of a sentence, such as "The captain" or "api"."""
        return f"The {self.kind}" if self.leads else self.name


THE_PERSON = Actor("person", "person", PERSON)
THE_SCHEDULER = Actor("switchboard", "Switchboard", SWITCHBOARD)
