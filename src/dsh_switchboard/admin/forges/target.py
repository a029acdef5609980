"""Where a branch is to be published. A run's order holds this, as the person was shown it."""

from typing import Literal

from dsh_switchboard.host.wire import Data

Client = Literal["gh", "glab"]


class Remote(Data):
    name: str
    url: str
    """The address that git pushes to or fetches from. It may hold a password, so is never shown."""
    written: str
    """The same before any `insteadOf` has rewritten it."""


class Project(Data):
    """A repository on a forge."""

    client: Client
    host: str
    path: str
    """Such as `acme/shop`."""

    def __str__(self) -> str:
        return f"{self.host}/{self.path}"


class Proposal(Data):
    """The two ends of a pull request."""

    source: Project
    """The repository that the branch is pushed to, which may be a fork."""
    into: Project
    base: str
    """The branch of `into` that is to receive the work."""


class Target(Data):
    remote: Remote
    proposal: Proposal | None = None
    """It is None if the branch is only to be pushed."""
