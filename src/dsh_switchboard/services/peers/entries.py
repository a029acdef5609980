"""What a client's transcript and hooks say about its requests, its prompts and its turns."""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.host.holds import Tokens


@dataclass(frozen=True)
class Request:
    """A model request whose usage the provider reported, in whole or in part."""

    at: int
    id: str
    """Claude Code writes a line for each block of a reply, all with the same id."""
    route: str
    tokens: Tokens
    hour_writes: int = 0
    """Those of the cache writes that are kept for an hour, which cost more."""
    searches: int = 0
    is_fast: bool = False
    is_in_the_us: bool = False
    """It had to run in the United States, which costs more."""
    estimated: bool = False
    purpose: str = "step"


@dataclass(frozen=True)
class Grown:
    """The conversation has grown by this many bytes, which the next request will carry."""

    size: int


@dataclass(frozen=True)
class Tier:
    """Codex records its fast mode once for a turn, and not with each request."""

    is_fast: bool


@dataclass(frozen=True)
class Started:
    """A request is under way. Its usage, a refusal or a cut follows."""

    id: str
    route: str


@dataclass(frozen=True)
class Unanswered:
    """The request that was under way has ended without a report of its usage."""

    at: int
    is_free: bool
    """True if the provider refused it with a status, or was never reached."""


@dataclass(frozen=True)
class Compacted:
    """Claude Code has had the conversation summarised, by a request that it does not record."""

    at: int
    id: str
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Summary:
    """The reply to the request that `Compacted` stands for."""

    at: int
    id: str
    size: int


@dataclass(frozen=True)
class Prompt:
    at: int
    is_typed: bool
    """False for one from a background task, a timer, or another session."""


@dataclass(frozen=True)
class Ending:
    at: int
    outcome: Literal["stopped", "error"]
    error: str | None = None
    error_code: str | None = None


Entry = Request | Grown | Tier | Started | Unanswered | Compacted | Summary | Prompt | Ending
