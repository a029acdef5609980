"""A model provider on the loopback address, so that real dsh can run without an API key.

Its answers come from scripts: Python functions that take a request and return an answer.
"""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from dsh_switchboard.core.launcher import Row
from dsh_switchboard.harness.chat import BrokenStream, HttpFailure, Reply, Request, ToolCall
from dsh_switchboard.harness.waiting import DEADLINE_SECONDS, eventually

__all__ = ["BrokenStream", "HttpFailure", "Reply", "Request", "ScriptedModel", "ToolCall"]

Response = Reply | HttpFailure | BrokenStream
Answer = str | ToolCall | list[str | ToolCall] | list[ToolCall] | Response
Script = Callable[[Request], Answer | None]
"""A function that answers a request, or returns None to leave it to an older script."""
Match = str | Callable[[Request], object]
"""A way to select requests: a session's id, or a function that is true for those wanted."""

DEFAULT_ROUTE = {"provider": "scripted", "model": "deepseek-flash"}
KEY_VARIABLE = "SCRIPTED_MODEL_KEY"
"""The environment variable from which dsh reads the provider's API key. Any value will do."""

# Each reasoning effort that dsh offers maps to the value that it then sends in a request.
_EFFORTS = {"off": None, "low": "low", "high": "high"}
_MODELS = [
    {"id": "deepseek-flash", "reasoningEfforts": _EFFORTS},
    {"id": "deepseek-pro", "reasoningEfforts": _EFFORTS},
    {"id": "qwen-flash"},
    {"id": "mystery"},  # No price list knows this one.
]


def _matches(match: Match | None, request: Request) -> bool:
    if callable(match):
        return bool(match(request))
    return match is None or match == request.session_id


class Block:
    """A barrier that keeps matching requests unanswered, as a slow provider would.

    They are answered after `release()`, which the end of a `with` block also calls.
    """

    def __init__(self, match: Match) -> None:
        self._match = match
        self._released = threading.Event()
        self.requests: list[Request] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def wait(self, seconds: float = DEADLINE_SECONDS) -> Request:
        """Wait until a request has been blocked, and return the first one."""
        return eventually(lambda: self.requests, seconds)[0]

    def release(self) -> None:
        self._released.set()

    def detain(self, request: Request) -> None:
        """Wait for the release, if the request matches."""
        if not self._released.is_set() and _matches(self._match, request):
            self.requests.append(request)
            self._released.wait()


class ScriptedModel:
    """An HTTP server that plays two providers, `scripted` and `other`, with the same four models.

    It serves for the length of a `with` block, and records every request.
    """

    def __init__(self) -> None:
        self._requests: list[Request] = []
        self._scripts: list[tuple[Match, Script]] = []
        self._blocks: list[Block] = []
        self._ordered: dict[str, ToolCall] = {}
        self._errors: list[Exception] = []
        self.ledger: list[tuple[Request, Reply]] = []
        """Each request that got a successful reply, with that reply: what a provider would bill."""
        self._server = _Server(self)

    def __enter__(self) -> Self:
        # The server notices a shutdown only when it polls, by default twice a second.
        options = {"poll_interval": 0.05}
        threading.Thread(target=self._server.serve_forever, kwargs=options, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.reset()

    def provider_row(self) -> Row:
        """Return the patch row that adds both providers to dsh's configuration."""
        providers = {
            name: {
                "api": "openai-completions",
                "apiKeyEnv": KEY_VARIABLE,
                "baseURL": f"http://127.0.0.1:{self._server.server_port}/{name}",
                "models": _MODELS,
                # The window is huge so that dsh never compacts a session's history by itself.
                "defaultContextWindow": 10_000_000,
                # dsh's five retries would otherwise take 16 s.
                "retryPolicy": {"mode": "normal", "backoff": {"initialDelayMs": 10}},
                # These two settings make dsh send the session's id as `prompt_cache_key`.
                "cacheRetention": "long",
                "compat": {"supportsLongCacheRetention": True},
            }
            for name in ("scripted", "other")
        }
        return {"id": "llm-pi-ai", "config": {"providers": providers}}

    def script(self, match: Match, script: Script) -> None:
        """Answer matching requests with `script`, which may block.

        Scripts are tried from the newest to the oldest, until one returns something other than
        None. If none does, the answer is "Done."
        """
        self._scripts.append((match, script))

    def order(self, call: ToolCall) -> str:
        """Return a prompt that the model answers with `call`, whatever the scripts would say."""
        self._ordered[call.id] = call
        return f"Call {call.name}. ({call.id})"

    def block(self, match: Match) -> Block:
        """Keep matching requests unanswered until the returned block is released."""
        block = Block(match)
        self._blocks.append(block)
        return block

    def requests(self, match: Match | None = None) -> list[Request]:
        return [request for request in self._requests if _matches(match, request)]

    def wait_for(self, match: Match, seconds: float = DEADLINE_SECONDS) -> Request:
        """Return the first recorded request that matches, waiting for one if need be."""
        return eventually(lambda: self.requests(match), seconds)[0]

    def forget_requests(self) -> None:
        """Drop the recorded requests and the ledger, which would fill memory in a long run."""
        self._requests = []
        self.ledger = []

    def reset(self) -> None:
        """Drop all scripts, blocks and records, then raise the first error that a script raised."""
        for block in self._blocks:
            block.release()
        errors = self._errors
        self._errors = []
        self._scripts = []
        self._blocks = []
        self.forget_requests()
        if errors:
            raise errors[0]

    def answer(self, request: Request) -> Response:
        """Record a request, wait for any block on it, and return what to send back."""
        self._requests.append(request)
        try:
            for block in self._blocks:
                block.detain(request)
            answer = self._follow_order(request) or self._follow_scripts(request)
        except Exception as error:  # noqa: BLE001 - reset() raises it in the caller's thread.
            self._errors.append(error)
            return HttpFailure(400, f"The script raised {error!r}")
        if not isinstance(answer, Response):
            answer = Reply(answer)
        if isinstance(answer, Reply):
            self.ledger.append((request, answer))
        return answer

    def _follow_order(self, request: Request) -> Answer | None:
        """Answer a prompt from `order` with its tool call, and that call's result with "Done."

        Return None for any other request.
        """
        # An order reads "Call session_list. (call_1a2b3c)", and ends with its call's id.
        ids = (text.rpartition(" (")[2].removesuffix(")") for text in request.inputs)
        if calls := [self._ordered[id_] for id_ in ids if id_ in self._ordered]:
            return calls[-1]  # Any earlier order is left over from a turn that was cut short.
        answered = {message.get("tool_call_id") for message in request.new_messages}
        if not request.inputs and any(id_ in self._ordered for id_ in answered):
            return Reply()
        return None

    def _follow_scripts(self, request: Request) -> Answer:
        for match, script in reversed(self._scripts):
            if not _matches(match, request):
                continue
            answer = script(request)
            if answer is not None:
                return answer
        return Reply()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # A whole team may connect at once.

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        arrived = time.perf_counter()
        # The host may be killed, or cancel its request, at any moment.
        with suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            # The path reads "/scripted/chat/completions".
            provider = self.path.split("/")[1]
            answer = self.server.model.answer(Request(provider, body, arrived))
            if isinstance(answer, HttpFailure):
                error = json.dumps({"error": {"message": answer.message}})
                self._send(answer.status, "application/json", error)
            elif isinstance(answer, Reply):
                self._send(200, "text/event-stream", answer.stream())
            elif answer.error:
                error = json.dumps({"error": {"message": answer.error}})
                self._send(200, "text/event-stream", f"data: {error}\n\n")

    def _send(self, status: int, content_type: str, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Print nothing, where the base class would print a line for each request."""
