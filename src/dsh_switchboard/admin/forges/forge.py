"""What Switchboard asks of a forge. GitLab's merge requests are called pull requests here too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from dsh_switchboard.admin.forges.target import Project, Proposal
from dsh_switchboard.services.plans.issues import Issue

DRAFT_PREFIX = "Draft: "


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    is_draft: bool
    text: str
    commit: str
    """The commit at which it last saw its branch."""
    node: str = ""
    """Its id in GitHub's GraphQL API."""


@dataclass(frozen=True)
class Wording:
    title: str
    text: str
    is_draft: bool


@dataclass(frozen=True)
class About:
    """What a forge says of a repository."""

    project: Project
    """The repository under its present name, which differs if it has been renamed."""
    default_branch: str
    is_archived: bool


class Forge(Protocol):
    text_limit: int
    """The number of bytes that the text of a pull request may have."""

    def about(self, project: Project) -> About:
        """Refuse unless the client is logged in, and can see the repository."""

    def issue(self, project: Project, number: int) -> Issue:
        """Refuse if there is no such issue."""

    def labelled(self, project: Project, label: str) -> Iterator[Issue]:
        """Yield the open issues that have a label in any letter case, oldest first."""

    def open_pull_requests(self, proposal: Proposal) -> Iterator[PullRequest]:
        """Yield those that come from any branch of the proposal's source."""

    def pull_requests_of(self, proposal: Proposal, branch: str) -> list[PullRequest]:
        """Return all that have come from a branch of the proposal's source, newest first."""

    def open(self, proposal: Proposal, branch: str, wording: Wording) -> PullRequest: ...

    def update(self, proposal: Proposal, old: PullRequest, wording: Wording) -> PullRequest: ...
