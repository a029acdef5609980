"""Reading the files in which Claude Code and Codex record a conversation.

They have each request's tokens, and the ends of turns for which no hook runs.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from dsh_switchboard.core.foreign_json import read_shallow
from dsh_switchboard.host.holds import Tokens

_BYTES_AT_ONCE = 8 * 2**20
_OF_INTEREST = (b'"usage"', b'"task_complete"', b'"turn_aborted"', b'"interruptedByCancel"')


@dataclass(frozen=True)
class Request:
    at: int
    id: str
    """Claude Code writes a line for each block of a reply, all with the same id."""
    route: str
    tokens: Tokens


@dataclass(frozen=True)
class Ending:
    at: int
    outcome: Literal["stopped", "error"]
    error: str | None = None


def _entry(line: dict[str, Any]) -> Request | Ending | None:
    at = int(datetime.fromisoformat(line["timestamp"]).timestamp() * 1000)
    match line:
        case {"type": "assistant", "message": {"id": id_, "model": model, "usage": usage}}:
            tokens = Tokens(
                input=usage.get("input_tokens") or 0,
                output=usage.get("output_tokens") or 0,
                cache_read=usage.get("cache_read_input_tokens") or 0,
                cache_write=usage.get("cache_creation_input_tokens") or 0,
            )
            return Request(at, str(id_), f"claude-code/{model}", tokens)
        case {"type": "token_usage_record", "payload": {"model": model, "usage": usage} as about}:
            read = usage.get("cached_input_tokens") or 0
            written = usage.get("cache_write_input_tokens") or 0
            tokens = Tokens(
                input=max(usage["input_tokens"] - read - written, 0),
                output=usage["output_tokens"],
                cache_read=read,
                cache_write=written,
            )
            return Request(at, str(about.get("response_id") or at), f"codex/{model}", tokens)
        case {"interruptedByCancel": True} | {"payload": {"type": "turn_aborted"}}:
            return Ending(at, "stopped")
        case {"payload": {"type": "task_complete", "error": {"message": str(message)}}}:
            return Ending(at, "error", message)
    return None


def _entries(lines: list[bytes]) -> Iterator[Request | Ending]:
    for line in (each for each in lines if any(word in each for word in _OF_INTEREST)):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            if entry := _entry(read_shallow(line)):
                yield entry


def read(path: Path, position: int) -> tuple[list[Request | Ending], int]:
    """The entries of the next whole lines, and the position after them."""
    try:
        with path.open("rb") as file:
            file.seek(position)
            lines = [each for each in file.readlines(_BYTES_AT_ONCE) if each.endswith(b"\n")]
    except OSError:
        return [], position
    return list(_entries(lines)), position + sum(map(len, lines))


def with_subagents(path: Path) -> list[Path]:
    """Claude Code gives each subagent a file of its own."""
    return [path, *path.with_suffix("").glob("subagents/**/*.jsonl")]
