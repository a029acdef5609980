"""What dsh asks the scripted model, and what a script can answer, in OpenAI's chat format."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any

# dsh adds user messages of its own to a step. These are their openings.
_HOST_CONTEXT = ("Current runtime context", "Time sampled while", "<system-reminder>")


class ToolCall:
    def __init__(self, name: str, /, **arguments: object) -> None:
        self.id = f"call_{uuid.uuid4().hex[:12]}"
        self.name = name
        self.arguments = arguments


@dataclass(frozen=True)
class HttpFailure:
    """dsh gives up at once on 400 and 401, and retries 429 and 500 five times."""

    status: int = 400
    message: str = "Scripted failure"


@dataclass(frozen=True)
class BrokenStream:
    """A provider that takes a request and fails it with no status.

    It sends this error in the middle of its reply, or without one hangs up before any reply.
    """

    error: str | None = None


@dataclass(frozen=True)
class Reply:
    """An answer with the token usage to report. `input_tokens` leaves out the cached ones."""

    content: str | ToolCall | list[str | ToolCall] | list[ToolCall] = "Done."
    input_tokens: int = 10
    output_tokens: int = 5
    cached_tokens: int = 0
    reports_usage: bool = True

    def stream(self) -> str:
        """The reply as server-sent events."""
        parts = self.content if isinstance(self.content, list) else [self.content]
        calls = [
            {
                "index": index,
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for index, call in enumerate(part for part in parts if isinstance(part, ToolCall))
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
        chunk = {**chunk, "usage": usage} if self.reports_usage else chunk
        return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def text_of(message: dict[str, Any]) -> str:
    """The text of a message, from a model request or from a session's log."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if "text" in block)


def parse_receipt(text: str) -> dict[str, Any]:
    """A tool's JSON receipt. Other output, as from dsh's own tools, becomes `{"text": ...}`."""
    try:
        receipt = json.loads(text)
    except ValueError:
        return {"text": text}
    return receipt if isinstance(receipt, dict) else {"text": text}


@dataclass(frozen=True)
class Request:
    """One model request. `at` is `time.perf_counter()` at its arrival."""

    provider: str
    body: dict[str, Any] = field(repr=False)
    at: float

    @property
    def session_id(self) -> str | None:
        """None for a request outside any session."""
        return self.body.get("prompt_cache_key")

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def effort(self) -> str | None:
        """None when reasoning is off."""
        return self.body.get("reasoning_effort")

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self) -> str:
        """Every message, the system prompt included."""
        return "\n".join(map(text_of, self.body["messages"]))

    @property
    def new_messages(self) -> list[dict[str, Any]]:
        """What came after the model's last answer, without the system prompt."""
        messages = self.body["messages"]
        answers = (n for n, message in enumerate(messages) if message["role"] == "assistant")
        recent = messages[max(answers, default=-1) + 1 :]
        return [message for message in recent if message["role"] in ("user", "tool")]

    @property
    def new_text(self) -> str:
        return "\n".join(map(text_of, self.new_messages))

    @property
    def inputs(self) -> list[str]:
        """The new prompts and mail: no tool results, and none of dsh's own context."""
        texts = (text_of(message) for message in self.new_messages if message["role"] == "user")
        return [text for text in texts if not text.startswith(_HOST_CONTEXT)]

    @property
    def results(self) -> list[dict[str, Any]]:
        """The receipts of the tools that the model's last answer called."""
        return [parse_receipt(text_of(m)) for m in self.new_messages if m["role"] == "tool"]
