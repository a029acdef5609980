"""Who changes a task or a member."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.ids import PERSON, SWITCHBOARD, SessionId


@dataclass(frozen=True)
class Actor:
    kind: Literal["member", "captain", "person", "switchboard"]
    name: str
    session: SessionId
    key: str | None = None
    """Its key among the members, if it is one or is the captain."""

    @property
    def leads(self) -> bool:
        """The person can do all that a captain can."""
        return self.kind in ("captain", "person")

    @property
    def title(self) -> str:
        """How a sentence that is addressed to somebody else begins."""
        return f"The {self.kind}" if self.leads else self.name


THE_PERSON = Actor("person", "person", PERSON)
THE_SCHEDULER = Actor("switchboard", "Switchboard", SWITCHBOARD)
