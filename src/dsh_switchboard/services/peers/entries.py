"""The facts that are read from a client's transcript and hooks, in one form for both clients.

`transcripts` produces these entries. `tally` turns them into requests to charge, and `window` uses
the prompts and the endings. Each `at` is a time in milliseconds.
"""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.host.holds import Tokens


@dataclass(frozen=True)
class Request:
    """A model request whose usage the provider reported, in whole or in part."""

    at: int
    id: str
    """The provider's id. Claude Code writes a line for each block of a reply, with one id."""
    route: str
    """The client and the model, as in `codex/gpt-5`."""
    tokens: Tokens
    hour_writes: int = 0
    """How many of the tokens written to the cache are kept for an hour, which costs more."""
    searches: int = 0
    """How many web searches the provider ran, each of which has a price."""
    is_fast: bool = False
    """Whether the request used the provider's fast mode, which costs more."""
    is_in_the_us: bool = False
    """Whether the request had to run in the United States, which costs more."""
    estimated: bool = False
    """Whether the tokens are our estimate, because the provider reported none or only some."""
    purpose: str = "step"
    """`step` for an ordinary request of the agent, or else `advisor` or `compaction`.

    An advisor is a second model that the provider consults during a request, and bills apart.
    """


@dataclass(frozen=True)
class Grown:
    """An addition of `size` bytes to the conversation, which the next request will carry."""

    size: int


@dataclass(frozen=True)
class Tier:
    """A switch of Codex's fast mode, which it records once a turn and not with each request."""

    is_fast: bool


@dataclass(frozen=True)
class Started:
    """The start of a model request. A `Request` or an `Unanswered` follows when it ends."""

    id: str
    route: str


@dataclass(frozen=True)
class Unanswered:
    """The end of the request that was under way, when no usage was reported for it."""

    at: int
    is_free: bool
    """Whether the provider refused it with an HTTP status, or was never reached."""


@dataclass(frozen=True)
class Compacted:
    """Claude Code's request for a summary of the conversation, whose usage it does not record."""

    at: int
    id: str
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Summary:
    """The reply to a `Compacted` request, whose size in bytes gives an estimate of its tokens."""

    at: int
    id: str
    size: int


@dataclass(frozen=True)
class Prompt:
    """A prompt that Claude Code's model was given."""

    at: int
    is_typed: bool
    """Whether the person wrote it, and not a background task, a timer or another session."""


@dataclass(frozen=True)
class Ending:
    """The end of a turn that the person interrupted or that failed, which no hook reports."""

    at: int
    outcome: Literal["stopped", "error"]
    error: str | None = None
    error_code: str | None = None


Entry = Request | Grown | Tier | Started | Unanswered | Compacted | Summary | Prompt | Ending
