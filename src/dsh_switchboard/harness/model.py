"""A model on loopback that answers from scripts, so that real dsh runs without a key."""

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
Match = str | Callable[[Request], object]
"""A session's id, or a test of a request."""

DEFAULT_ROUTE = {"provider": "scripted", "model": "deepseek-flash"}
KEY_VARIABLE = "SCRIPTED_MODEL_KEY"

_EFFORTS = {"off": None, "low": "low", "high": "high"}
_MODELS = [
    {"id": "deepseek-flash", "reasoningEfforts": _EFFORTS},
    {"id": "deepseek-pro", "reasoningEfforts": _EFFORTS},
    {"id": "qwen-flash"},
    {"id": "mystery"},
]


def _matches(match: Match | None, request: Request) -> bool:
    return bool(match(request)) if callable(match) else match in (None, request.session_id)


class Block:
    """Keeps matching requests unanswered until `release()`, or the end of a `with` block."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self._released = threading.Event()
        self.requests: list[Request] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def wait(self, seconds: float = DEADLINE_SECONDS) -> Request:
        """Wait until a request is blocked."""
        return eventually(lambda: self.requests, seconds)[0]

    def release(self) -> None:
        self._released.set()

    def detain(self, request: Request) -> None:
        if not self._released.is_set() and _matches(self._match, request):
            self.requests.append(request)
            self._released.wait()


class ScriptedModel:
    """Serves the providers `scripted` and `other`, each with the same four models."""

    def __init__(self) -> None:
        self._requests: list[Request] = []
        self._scripts: list[tuple[Match, Script]] = []
        self._blocks: list[Block] = []
        self._ordered: dict[str, ToolCall] = {}
        self._errors: list[Exception] = []
        self.ledger: list[tuple[Request, Reply]] = []
        """What a provider would bill."""
        self._server = _Server(self)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.reset()

    def provider_row(self) -> Row:
        """The patch row that offers this model to dsh."""
        providers = {
            name: {
                "api": "openai-completions",
                "apiKeyEnv": KEY_VARIABLE,
                "baseURL": f"http://127.0.0.1:{self._server.server_port}/{name}",
                "models": _MODELS,
                "defaultContextWindow": 10_000_000,  # Compaction would rewrite the history.
                # dsh's five retries would otherwise take 16 s.
                "retryPolicy": {"mode": "normal", "backoff": {"initialDelayMs": 10}},
                # With these two, each request names its session in `prompt_cache_key`.
                "cacheRetention": "long",
                "compat": {"supportsLongCacheRetention": True},
            }
            for name in ("scripted", "other")
        }
        return {"id": "llm-pi-ai", "config": {"providers": providers}}

    def script(self, match: Match, script: Script) -> None:
        """Answer matching requests with `script`, which may block.

        The newest script goes first. One that returns None leaves the request to the next, and
        in the end to a short text.
        """
        self._scripts.append((match, script))

    def order(self, call: ToolCall) -> str:
        """Return a prompt that makes the model issue `call`, ahead of any script."""
        self._ordered[call.id] = call
        return f"Call {call.name}. ({call.id})"

    def block(self, match: Match) -> Block:
        block = Block(match)
        self._blocks.append(block)
        return block

    def requests(self, match: Match | None = None) -> list[Request]:
        return [request for request in self._requests if _matches(match, request)]

    def wait_for(self, match: Match, seconds: float = DEADLINE_SECONDS) -> Request:
        """The first matching request, past or future."""
        return eventually(lambda: self.requests(match), seconds)[0]

    def forget_requests(self) -> None:
        """Free the recorded requests, which a long run must do now and then."""
        self._requests, self.ledger = [], []

    def reset(self) -> None:
        """Drop scripts, blocks and requests, and raise what a script raised, if any did."""
        for block in self._blocks:
            block.release()
        errors, self.ledger = self._errors, []
        self._scripts, self._blocks, self._requests, self._errors = [], [], [], []
        if errors:
            raise errors[0]

    def answer(self, request: Request) -> Response:
        self._requests.append(request)
        try:
            for block in self._blocks:
                block.detain(request)
            answer = self._obey(request) or self._follow_scripts(request)
        except Exception as error:  # noqa: BLE001 - raised again by reset(), where it is seen
            self._errors.append(error)
            return HttpFailure(400, f"The script raised {error!r}")
        answer = answer if isinstance(answer, Response) else Reply(answer)
        if isinstance(answer, Reply):
            self.ledger.append((request, answer))
        return answer

    def _obey(self, request: Request) -> Answer | None:
        ids = (text.rpartition(" (")[2].removesuffix(")") for text in request.inputs)
        if calls := [self._ordered[id_] for id_ in ids if id_ in self._ordered]:
            return calls[-1]  # An earlier one is left from a turn that was cut short.
        answered = {message.get("tool_call_id") for message in request.new_messages}
        if not request.inputs and any(id_ in self._ordered for id_ in answered):
            return Reply()
        return None

    def _follow_scripts(self, request: Request) -> Answer:
        for match, script in reversed(self._scripts):
            if _matches(match, request) and (answer := script(request)) is not None:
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
            answer = self.server.model.answer(Request(self.path.split("/")[1], body, arrived))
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
        pass
