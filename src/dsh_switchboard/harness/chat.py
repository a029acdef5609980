"""The requests that dsh sends to the scripted model, and the answers that a script can give.

Both travel in OpenAI's chat completions format.
"""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any

# dsh adds context to a request as messages with the user's role. They start with these words.
_HOST_CONTEXT = ("Current runtime context", "Time sampled while", "<system-reminder>")


class ToolCall:
    """An answer in which the model calls one tool with these arguments."""

    def __init__(self, name: str, /, **arguments: object) -> None:
        self.id = f"call_{uuid.uuid4().hex[:12]}"
        self.name = name
        self.arguments = arguments


@dataclass(frozen=True)
class HttpFailure:
    """An answer that is an HTTP error.

    dsh gives up at once on 400 and 401, and retries 429 and 500 five times.
    """

    status: int = 400
    message: str = "Scripted failure"


@dataclass(frozen=True)
class BrokenStream:
    """An answer that fails without an HTTP error status.

    The model starts a normal reply and sends `error` in it. If `error` is None, the model closes
    the connection without replying.
    """

    error: str | None = None


@dataclass(frozen=True)
class Reply:
    """A successful answer, with the token usage that the model reports for it.

    `input_tokens` does not include `cached_tokens`.
    """

    content: str | ToolCall | list[str | ToolCall] | list[ToolCall] = "Done."
    input_tokens: int = 10
    output_tokens: int = 5
    cached_tokens: int = 0
    reports_usage: bool = True

    def stream(self) -> str:
        """Return the reply encoded as server-sent events."""
        parts = self.content if isinstance(self.content, list) else [self.content]
        tool_calls = [part for part in parts if isinstance(part, ToolCall)]
        calls = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(tool_calls)
        ]
        text = "".join(part for part in parts if isinstance(part, str))
        delta = {"role": "assistant", "content": text, "tool_calls": calls}
        ending = "tool_calls" if calls else "stop"
        usage = {
            "prompt_tokens": self.input_tokens + self.cached_tokens,
            "completion_tokens": self.output_tokens,
            "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
        }
        chunk: dict[str, object] = {
            "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]
        }
        if self.reports_usage:
            chunk["usage"] = usage
        return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def text_of(message: dict[str, Any]) -> str:
    """Return the text of a message that comes from a model request or from a session's log."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if "text" in block)


def parse_receipt(text: str) -> dict[str, Any]:
    """Parse a tool's result, which for Switchboard's tools is a JSON object called a receipt.

    Any other result, such as the plain text of dsh's own tools, becomes `{"text": ...}`.
    """
    try:
        receipt = json.loads(text)
    except ValueError:
        return {"text": text}
    return receipt if isinstance(receipt, dict) else {"text": text}


@dataclass(frozen=True)
class Request:
    """One request from dsh to the scripted model."""

    provider: str
    body: dict[str, Any] = field(repr=False)
    at: float
    """When the request arrived, by `time.perf_counter()`."""

    @property
    def session_id(self) -> str | None:
        """The id of the session that made the request, or None if no session did."""
        return self.body.get("prompt_cache_key")

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def effort(self) -> str | None:
        """The reasoning effort that was asked for, or None when reasoning is off."""
        return self.body.get("reasoning_effort")

    @property
    def tools(self) -> list[str]:
        """The names of the tools that the request offers to the model."""
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self) -> str:
        """The text of all the request's messages, including the system prompt."""
        return "\n".join(map(text_of, self.body["messages"]))

    @property
    def new_messages(self) -> list[dict[str, Any]]:
        """The user messages and tool results that follow the model's last answer."""
        messages = self.body["messages"]
        answers = (n for n, message in enumerate(messages) if message["role"] == "assistant")
        last_answer = max(answers, default=-1)
        recent = messages[last_answer + 1 :]
        return [message for message in recent if message["role"] in ("user", "tool")]

    @property
    def new_text(self) -> str:
        """The text of `new_messages`."""
        return "\n".join(map(text_of, self.new_messages))

    @property
    def inputs(self) -> list[str]:
        """The prompts and mail among `new_messages`, without the context that dsh adds."""
        texts = (text_of(message) for message in self.new_messages if message["role"] == "user")
        return [text for text in texts if not text.startswith(_HOST_CONTEXT)]

    @property
    def results(self) -> list[dict[str, Any]]:
        """The parsed results of the tools that the model called in its last answer."""
        return [parse_receipt(text_of(m)) for m in self.new_messages if m["role"] == "tool"]
