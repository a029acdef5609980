"""Works out Claude Code's requests from its stream, and from its running totals.

The stream has the whole usage of each of the agent's own requests. Those of its subagents and
compactions show only in the totals, and are what is left of those.
"""

from collections import Counter, defaultdict
from typing import Any

from dsh_switchboard.core import clock
from dsh_switchboard.host.holds import Tokens
from dsh_switchboard.services.agents.clients.meter import MAIN, Meter
from dsh_switchboard.services.agents.clients.process import Json
from dsh_switchboard.services.peers import transcripts
from dsh_switchboard.services.peers.entries import Request
from dsh_switchboard.services.peers.transcripts import BYTES_PER_TOKEN

_IN_TOTALS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
    "hour_writes": "cacheCreationEphemeral1hInputTokens",
    "searches": "webSearchRequests",
}


def plain(model: str) -> str:
    """Return a model's id without an option such as `[1m]`, which has no price of its own."""
    return model.partition("[")[0]


def _amounts(request: Request) -> Counter[str]:
    amounts = Counter[str](request.tokens.model_dump(by_alias=False))
    return amounts + Counter(hour_writes=request.hour_writes, searches=request.searches)


def _by_model(totals: Json) -> defaultdict[str, Counter[str]]:
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for model, usage in totals.items():
        found[plain(model)].update({kind: usage.get(key) or 0 for kind, key in _IN_TOTALS.items()})
    return found


class Usage:
    def __init__(self, meter: Meter, model: str) -> None:
        self._meter = meter
        self._model = plain(model)
        self.route = f"claude-code/{self._model}"
        self._counted: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """How much of each model's running total has been charged, or was there at the start."""
        self._reply: Json | None = None
        """The reply that is being streamed, with its usage so far."""
        self._reply_bytes = 0

    def start_from(self, totals: Json) -> None:
        """Note the totals that a resumed conversation starts with."""
        self._counted = _by_model(totals)

    def follow(self, event: Json) -> None:
        """Follow one event of the stream of the agent's own reply."""
        match event:
            case {"type": "message_start", "message": message}:
                if self._reply:
                    self.end_unfinished(may_be_billed=True)
                self._reply = {"model": self._model} | message | {"content": []}
                self._reply_bytes = 0
                self._meter.begin(MAIN, self.route, self._requests(is_cut_off=True)[0].tokens)
            case {"type": "content_block_delta", "delta": delta}:
                written = (value for key, value in delta.items() if key != "type")
                self._reply_bytes += sum(len(str(each)) for each in written)
            case {"type": "message_delta", "usage": usage} if self._reply:
                # The counts that this event leaves at zero or empty stand as they were opened.
                self._reply["usage"] |= {key: value for key, value in usage.items() if value}
                if event["delta"].get("stop_reason"):  # The totals have the reply from here on.
                    self._charge_reply(is_cut_off=False)
            case {"type": "message_stop"} if self._reply:  # Claude Code closes a broken stream so.
                self._charge_reply(is_cut_off=True)

    def end_unfinished(self, *, may_be_billed: bool) -> None:
        """End a request of the agent's own that has failed or was interrupted, if one is open."""
        if self._reply:
            self._charge_reply(is_cut_off=True)
        elif may_be_billed:
            self._meter.cut_off(MAIN)
        else:
            self._meter.finish(MAIN)

    def _requests(self, *, is_cut_off: bool) -> list[Request]:
        assert self._reply
        return list(transcripts.of_claude_reply(clock.now_ms(), self._reply, is_cut_off))

    def _charge_reply(self, *, is_cut_off: bool) -> None:
        assert self._reply
        for request in self._requests(is_cut_off=False):
            self._counted[self._model] += _amounts(request)
        if is_cut_off:  # The count of output tokens comes at a reply's end.
            usage = self._reply["usage"]
            written = self._reply_bytes // BYTES_PER_TOKEN
            usage["output_tokens"] = max(usage.get("output_tokens") or 0, written)
        self._meter.finish(MAIN, *self._requests(is_cut_off=is_cut_off))
        self._reply = None

    def rest_of(self, totals: Json, purpose: str = "step") -> list[Request]:
        """Return what the running totals have that has not been charged, as charged from now on."""
        by_model = _by_model(totals)
        # A gateway or a fallback can answer under another model's name. Comparing the sums too
        # keeps such a reply from being charged again.
        uncharged = sum(by_model.values(), Counter[str]()) - sum(self._counted.values(), Counter())
        requests = []
        for model, total in by_model.items():
            more = (total - self._counted[model]) & uncharged
            uncharged -= more
            self._counted[model] += more
            if more:
                apart: dict[str, Any] = {it: more.pop(it, 0) for it in ("hour_writes", "searches")}
                at, route = clock.now_ms(), f"claude-code/{model}"
                requests.append(Request(at, "", route, Tokens(**more), purpose=purpose, **apart))
        return requests
