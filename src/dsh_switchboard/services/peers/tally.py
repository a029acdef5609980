"""Turns the entries of a client's conversation into the model requests that must be charged.

A request that is reported several times is charged once. One whose usage is never reported is
estimated from the length of the conversation.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from dsh_switchboard.host.holds import Tokens
from dsh_switchboard.services.peers.entries import (
    Compacted,
    Entry,
    Grown,
    Request,
    Started,
    Summary,
    Tier,
    Unanswered,
)
from dsh_switchboard.services.peers.transcripts import BYTES_PER_TOKEN

# The reports of one request come close together, so only the latest requests are remembered.
_IDS_KEPT = 50
# The conversation's state is saved beside the requests' ids, under a key that none of them has.
_STATE_KEY = ""


@dataclass
class _Conversation:
    """The facts about a conversation from which an unreported request is estimated."""

    route: str = ""
    is_fast: bool = False
    tokens: int = 0
    """The conversation's length after the last reply."""
    cached: int = 0
    """How many of those tokens the provider had in its cache."""
    grown_bytes: int = 0
    """How much text has been added since that reply."""
    open_request: str | None = None
    """The id of the request that has started and not yet ended."""


class Tally:
    """The running count for one transcript, which can be saved and taken up again."""

    def __init__(self, saved: dict[str, dict[str, Any]]) -> None:
        self._counted = dict(saved)
        self._conversation = _Conversation(**self._counted.pop(_STATE_KEY, {}))

    @property
    def saved(self) -> dict[str, dict[str, Any]]:
        """The state to store: the latest requests' amounts by id, and the `_Conversation`."""
        latest = list(self._counted.items())[-_IDS_KEPT:]
        return dict(latest) | {_STATE_KEY: vars(self._conversation)}

    def add(self, entries: Iterable[Entry], since: int) -> Iterator[Request]:
        """Yield the part of each request that has not been counted yet.

        Requests from before the time `since` are not charged, but still inform the estimates.
        """
        for entry in entries:
            request = self._follow(entry)
            if request is None or request.at < since:
                continue
            if more := self._uncounted(request):
                yield more

    def _follow(self, entry: Entry) -> Request | None:
        """Update the conversation's state, and return any request that the entry implies."""
        conversation = self._conversation
        match entry:
            case Request():
                if entry.route.startswith("codex/"):  # Codex reports fast mode apart, as a `Tier`.
                    entry = replace(entry, is_fast=conversation.is_fast)
                if entry.purpose == "step" and entry.tokens.total:
                    cached = entry.tokens.cache_read + entry.tokens.cache_write
                    self._conversation = _Conversation(
                        entry.route, entry.is_fast, tokens=entry.tokens.total, cached=cached
                    )
                return entry
            case Grown():
                conversation.grown_bytes += entry.size
            case Tier():
                conversation.is_fast = entry.is_fast
            case Started():
                conversation.open_request = entry.id
                conversation.route = entry.route
            case Unanswered():
                id_ = conversation.open_request
                conversation.open_request = None
                if id_ and not entry.is_free:
                    length = conversation.tokens + conversation.grown_bytes // BYTES_PER_TOKEN
                    return self._estimate(entry.at, id_, self._prompt_of(length), "step")
            case Compacted():
                prompt = self._prompt_of(entry.tokens_before)
                self._conversation = _Conversation(
                    conversation.route, conversation.is_fast, tokens=entry.tokens_after
                )
                return self._estimate(entry.at, entry.id, prompt, "compaction")
            case Summary():
                reply = Tokens(output=entry.size // BYTES_PER_TOKEN)
                return self._estimate(entry.at, entry.id, reply, "compaction")
        return None

    def _prompt_of(self, length: int) -> Tokens:
        """Split a prompt of this many tokens into its likely cached and uncached parts."""
        cached = min(self._conversation.cached, length)
        return Tokens(input=length - cached, cache_read=cached)

    def _estimate(self, at: int, id_: str, tokens: Tokens, purpose: str) -> Request | None:
        """Return an estimated request on the last known model, or None if no model is known."""
        conversation = self._conversation
        if not conversation.route:
            return None
        return Request(
            at,
            id_,
            conversation.route,
            tokens,
            is_fast=conversation.is_fast,
            estimated=True,
            purpose=purpose,
        )

    def _uncounted(self, request: Request) -> Request | None:
        """Return what a report adds to earlier reports of the same request, and remember it."""
        before = self._counted.get(request.id, {})
        amounts = request.tokens.model_dump(by_alias=False)
        amounts |= {"hour_writes": request.hour_writes, "searches": request.searches}
        more = {kind: max(count - before.get(kind, 0), 0) for kind, count in amounts.items()}
        if not any(more.values()):
            return None
        self._counted[request.id] = {kind: before.get(kind, 0) + more[kind] for kind in more}
        hour_writes = more.pop("hour_writes")
        searches = more.pop("searches")
        return replace(request, tokens=Tokens(**more), hour_writes=hour_writes, searches=searches)
