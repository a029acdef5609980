"""Turning a conversation's entries into requests to charge, each once, with estimates for gaps."""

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

_IDS_KEPT = 50
# The conversation's state is saved beside the requests' ids, under a key that none of them has.
_STATE = ""


@dataclass
class _Conversation:
    """What is needed to estimate a request whose usage is not reported."""

    route: str = ""
    is_fast: bool = False
    tokens: int = 0
    """Its length after the last reply."""
    cached: int = 0
    """How many of those tokens the provider had in its cache."""
    grown_bytes: int = 0
    open_request: str | None = None


class Tally:
    def __init__(self, saved: dict[str, dict[str, Any]]) -> None:
        self._counted = dict(saved)
        self._now = _Conversation(**self._counted.pop(_STATE, {}))

    @property
    def saved(self) -> dict[str, dict[str, Any]]:
        """The amounts of the latest requests by their ids, and the conversation's state."""
        return dict(list(self._counted.items())[-_IDS_KEPT:]) | {_STATE: vars(self._now)}

    def add(self, entries: Iterable[Entry], since: int) -> Iterator[Request]:
        """Yield what each request from that time on adds to what was counted before."""
        for entry in entries:
            request = self._follow(entry)
            if request and request.at >= since and (more := self._uncounted(request)):
                yield more

    def _follow(self, entry: Entry) -> Request | None:
        now = self._now
        match entry:
            case Request():
                if entry.route.startswith("codex/"):
                    entry = replace(entry, is_fast=now.is_fast)
                if entry.purpose == "step" and entry.tokens.total:
                    cached = entry.tokens.cache_read + entry.tokens.cache_write
                    self._now = _Conversation(
                        entry.route, entry.is_fast, entry.tokens.total, cached
                    )
                return entry
            case Grown():
                now.grown_bytes += entry.size
            case Tier():
                now.is_fast = entry.is_fast
            case Started():
                now.open_request, now.route = entry.id, entry.route
            case Unanswered():
                id_, now.open_request = now.open_request, None
                if id_ and not entry.is_free:
                    length = now.tokens + now.grown_bytes // BYTES_PER_TOKEN
                    return self._estimate(entry.at, id_, self._prompt_of(length), "step")
            case Compacted():
                prompt = self._prompt_of(entry.tokens_before)
                self._now = _Conversation(now.route, now.is_fast, entry.tokens_after)
                return self._estimate(entry.at, entry.id, prompt, "compaction")
            case Summary():
                reply = Tokens(output=entry.size // BYTES_PER_TOKEN)
                return self._estimate(entry.at, entry.id, reply, "compaction")
        return None

    def _prompt_of(self, length: int) -> Tokens:
        cached = min(self._now.cached, length)
        return Tokens(input=length - cached, cache_read=cached)

    def _estimate(self, at: int, id_: str, tokens: Tokens, purpose: str) -> Request | None:
        now = self._now
        if not now.route:
            return None
        return Request(
            at, id_, now.route, tokens, is_fast=now.is_fast, estimated=True, purpose=purpose
        )

    def _uncounted(self, request: Request) -> Request | None:
        before = self._counted.get(request.id, {})
        amounts = request.tokens.model_dump(by_alias=False)
        amounts |= {"hour_writes": request.hour_writes, "searches": request.searches}
        more = {kind: max(count - before.get(kind, 0), 0) for kind, count in amounts.items()}
        if not any(more.values()):
            return None
        self._counted[request.id] = {kind: before.get(kind, 0) + more[kind] for kind in more}
        hour_writes, searches = more.pop("hour_writes"), more.pop("searches")
        return replace(request, tokens=Tokens(**more), hour_writes=hour_writes, searches=searches)
