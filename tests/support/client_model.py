"""A scripted model on loopback, in the formats that Claude Code and Codex speak."""

import json
import re
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dsh_switchboard.harness.chat import HttpFailure, ToolCall, parse_receipt

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


@dataclass(frozen=True)
class Answer:
    """An answer with more in its usage than the usual tokens, or one that never ends."""

    content: str | ToolCall = "Done."
    usage: dict = field(default_factory=dict)
    hangs_until: threading.Event | None = None
    """If given, the stream stops ahead of its usage, and is closed when this is set."""


@dataclass(frozen=True)
class UsageLimit(HttpFailure):
    """The answer to a subscription that has run out. `resets_at` is in seconds."""

    status: int = 429
    resets_at: int | None = None

    def for_client(self, request):
        """The headers, and the fields of the error."""
        if request.is_codex:
            window = {"used-percent": 100, "window-minutes": 300, "reset-at": self.resets_at}
            headers = {f"x-codex-primary-{key}": value for key, value in window.items()}
            error = {"type": "usage_limit_reached", "resets_at": self.resets_at}
            return headers if self.resets_at else {}, error
        limit = {"status": "rejected", "representative-claim": "five_hour", "reset": self.resets_at}
        headers = {f"anthropic-ratelimit-unified-{key}": it for key, it in limit.items() if it}
        return headers | {"retry-after": 3600}, {"type": "rate_limit_error"}


@dataclass(frozen=True)
class EmptyAccount(HttpFailure):
    """OpenAI's answer to a key whose account has no credit."""

    status: int = 429

    def for_client(self, request):
        return {}, {"type": "insufficient_quota", "code": "insufficient_quota"}


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from texts_in(each)
    elif isinstance(value, dict):
        yield from texts_in([value.get(key) for key in ("text", "content", "output")])


@dataclass
class Request:
    body: dict

    @property
    def is_codex(self):
        return "input" in self.body

    @property
    def window(self):
        """Each window's prompts start with a word of its own."""
        found = re.search(r"window-\d+", "\n".join(texts_in(self._items)))
        is_for_a_title = "title of at most" in self.new_text
        return found[0] if found and not is_for_a_title else None

    @property
    def _items(self):
        return self.body["input" if self.is_codex else "messages"]

    @property
    def answered(self):
        """The ids of the calls whose results are new."""
        return re.findall(r"'(?:tool_use_id|call_id)': '(\w+)", str(self._new_items))

    @property
    def new_text(self):
        return "\n".join(texts_in(self._new_items))

    @property
    def _new_items(self):
        """What came after the model's last answer."""
        items = self._items
        answers = (
            n
            for n, item in enumerate(items)
            if item.get("role") == "assistant" or item.get("type", "").endswith("_call")
        )
        return items[max(answers, default=-1) + 1 :]

    @property
    def receipt_text(self):
        return next((it for it in self.new_text.splitlines() if it.startswith('{"ok"')), "{}")

    @property
    def receipt(self):
        return parse_receipt(self.receipt_text)


def _for_claude(request, answer, more):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
    if isinstance(answer, ToolCall):
        names = [tool["name"] for tool in request.body["tools"]]
        name = next((each for each in names if each.endswith(f"__{answer.name}")), answer.name)
        block = {"type": "tool_use", "id": answer.id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
    message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": []}
    message |= {"model": request.body["model"], "usage": {"input_tokens": INPUT_TOKENS} | more}
    usage = {"output_tokens": OUTPUT_TOKENS} | more
    ending = {"stop_reason": "end_turn" if block["type"] == "text" else "tool_use"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def _for_codex(request, answer, more):
    if not isinstance(answer, ToolCall):
        content = [{"type": "output_text", "text": answer}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif answer.name == "exec":
        item = {"type": "custom_tool_call", "call_id": answer.id, "name": "exec"}
        item["input"] = answer.arguments["script"]
    else:
        item = {"type": "function_call", "call_id": answer.id, "name": answer.name}
        namespace = "collaboration" if answer.name.endswith("_agent") else "mcp__switchboard"
        item |= {"namespace": namespace, "arguments": json.dumps(answer.arguments)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS} | more
    response = {"id": uuid.uuid4().hex, "usage": usage | {"total_tokens": sum(usage.values())}}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = Request(body)
            answer = self.server.answer(request)
            is_failure = isinstance(answer, HttpFailure)
            self.send_response(answer.status if is_failure else 200)
            kind = "text/event-stream" if body.get("stream") else "application/json"
            self.send_header("Content-Type", kind)
            headers, error = (
                answer.for_client(request) if hasattr(answer, "for_client") else ({}, {})
            )
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            if is_failure:
                error = {"message": answer.message, **error}
                self.wfile.write(json.dumps({"error": error}).encode())
                return
            send = self.stream if body.get("stream") else self._send_whole
            send(request, answer if isinstance(answer, Answer) else Answer(answer))

    def _send_whole(self, request, answer):
        """Claude Code asks for this after a stream that has failed."""
        opening, start, *_, ending, _stop = _for_claude(request, answer.content, answer.usage)
        is_call = isinstance(answer.content, ToolCall)
        content = {"input": answer.content.arguments} if is_call else {"text": answer.content}
        whole = {"type": "message", "content": [start["content_block"] | content]}
        self.wfile.write(json.dumps(opening["message"] | whole | ending["delta"]).encode())

    def stream(self, request, answer):
        build = _for_codex if request.is_codex else _for_claude
        events = build(request, answer.content, answer.usage)
        if answer.hangs_until:
            events = events[: 1 if request.is_codex else 3]
        for event in events:
            self.send_event(event)
        if answer.hangs_until:
            answer.hangs_until.wait(60)

    def send_event(self, event):
        self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *arguments):
        pass


class ClientModel(ThreadingHTTPServer):
    """It also stands in as the clients' proxy, and so refuses all their other traffic."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.scripts = f"http://127.0.0.1:{self.server_port}", [], {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def answer(self, request):
        self.requests.append(request)
        return self.scripts.get(request.window, lambda _: None)(request) or "Done."

    def of(self, window):
        return [each for each in self.requests if each.window == window]
