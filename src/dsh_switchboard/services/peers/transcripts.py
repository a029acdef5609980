"""Reads transcripts, the files of JSON lines in which the two clients record a conversation.

Claude Code and Codex each have a format of their own, and both become `entries`. A transcript has
each request's tokens, who wrote each prompt, and the ends of turns that no hook reports.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from dsh_switchboard.core import clock
from dsh_switchboard.core.foreign_json import read_shallow
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.host.holds import Tokens
from dsh_switchboard.services.peers import failures
from dsh_switchboard.services.peers.entries import (
    Compacted,
    Ending,
    Entry,
    Grown,
    Prompt,
    Request,
    Started,
    Summary,
    Tier,
    Unanswered,
)

Json = dict[str, Any]

# This rule of thumb is used wherever tokens must be estimated from text.
BYTES_PER_TOKEN = 4
_BYTES_AT_ONCE = 8 * 2**20
# Transcripts are large, so only a line that has one of these words is parsed.
_OF_INTEREST = re.compile(
    rb'"(usage|task_complete|turn_aborted|interruptedByCancel|api-request|api_error'
    rb'|compact_boundary|isCompactSummary|promptSource|queued_command|thread_settings)"'
)
# These lines hold what is sent to the model. Their type is within the first `_HEAD_BYTES`.
_SENT_TO_MODEL = re.compile(rb'"type": ?"(api-request-(blob|shape)|response_item|session_meta)"')
_HEAD_BYTES = 120
# Base64 data is left out of a line's size, since an image takes far fewer tokens than bytes.
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]{2000,}")
# The provider bills these parts of a request on top of the usage that it gives for the whole.
_BILLED_APART = {"advisor_message": "advisor", "compaction": "compaction"}
# A line or an event of an unexpected shape raises one of these, and is skipped.
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)


def _claude_request(at: int, id_: str, model: str, usage: Json, **more: Any) -> Request:
    tokens = Tokens(
        input=usage.get("input_tokens") or 0,
        output=usage.get("output_tokens") or 0,
        cache_read=usage.get("cache_read_input_tokens") or 0,
        cache_write=usage.get("cache_creation_input_tokens") or 0,
    )
    return Request(
        at,
        id_,
        f"claude-code/{model}",
        tokens,
        hour_writes=int((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0),
        searches=int((usage.get("server_tool_use") or {}).get("web_search_requests") or 0),
        is_fast=usage.get("speed") == "fast",
        is_in_the_us=usage.get("inference_geo") == "us",
        **more,
    )


def of_claude_reply(at: int, message: Json, is_cut_off: bool) -> Iterator[Request]:
    """Yield the request behind one of Claude Code's replies, and its separately billed parts."""
    id_, model, usage = str(message["id"]), message["model"], message["usage"]
    if is_cut_off:  # The count of output tokens comes at a reply's end, so it must be estimated.
        written = len(compact_json(message.get("content")).encode()) // BYTES_PER_TOKEN
        usage = usage | {"output_tokens": max(usage.get("output_tokens") or 0, written)}
    yield _claude_request(at, id_, model, usage, estimated=is_cut_off)
    # `iterations` lists the model calls that the provider made within this one request.
    for number, part in enumerate(usage.get("iterations") or ()):
        if purpose := _BILLED_APART.get(part.get("type")):
            part_id = f"{id_}:{number}"
            part_model = part.get("model") or model
            yield _claude_request(at, part_id, part_model, part, purpose=purpose)


def _is_typed(prompt: Json) -> bool:
    """Return whether Claude Code's record of a prompt says that the person wrote it."""
    origin = (prompt.get("origin") or {}).get("kind", "human")
    return origin == "human" and not prompt.get("isMeta") and prompt.get("promptSource") != "system"


def _of_claude_code(at: int, line: Json) -> Iterator[Entry]:
    """Yield the entries in one line of Claude Code's transcript."""
    match line:
        case {"isApiErrorMessage": True, "message": {"content": content}}:
            is_refused = bool(line.get("apiErrorStatus"))
            yield Unanswered(at, is_free=is_refused or not failures.broke_off(str(content)))
        case {"type": "assistant", "message": {"usage": _} as message}:
            yield from of_claude_reply(at, message, is_cut_off=bool(line.get("isAbortedMidStream")))
        case {"type": "api-request", "id": id_, "params": {"model": model}}:
            yield Started(str(id_), f"claude-code/{model}")
        case {"subtype": "api_error", "error": error}:
            is_refused = bool(error.get("status"))
            yield Unanswered(at, is_free=is_refused or failures.never_connected(str(error)))
        case {"subtype": "compact_boundary", "compactMetadata": {"preTokens": before} as about}:
            yield Compacted(at, line["uuid"], int(before), int(about.get("postTokens") or 0))
        case {"isCompactSummary": True, "message": {"content": content}}:
            yield Summary(at, line["uuid"], len(str(content).encode()))
        case {"interruptedByCancel": True}:
            yield Unanswered(at, is_free=False)
            yield Ending(at, "stopped")
        case {"type": "user", "promptSource": _}:
            yield Prompt(at, _is_typed(line))
        case {"attachment": {"type": "queued_command"} as queued}:  # It was sent during a turn.
            yield Prompt(at, _is_typed(queued) and queued.get("commandMode") == "prompt")


def _codex_request(at: int, about: Json, usage: Json) -> Request:
    # Codex counts cached tokens as part of the input, and we count them apart.
    read = usage.get("cached_input_tokens") or 0
    written = usage.get("cache_write_input_tokens") or 0
    tokens = Tokens(
        input=max(usage["input_tokens"] - read - written, 0),
        output=usage["output_tokens"],
        cache_read=read,
        cache_write=written,
    )
    return Request(at, str(about.get("response_id") or at), f"codex/{about['model']}", tokens)


def _of_codex(at: int, line: Json) -> Iterator[Entry]:
    """Yield the entries in one line of Codex's transcript."""
    match line:
        case {"type": "token_usage_record", "payload": {"usage": usage} as about}:
            yield _codex_request(at, about, usage)
        case {"payload": {"thread_settings": chosen}}:
            yield Tier(is_fast=chosen.get("service_tier") in ("priority", "fast"))
        case {"payload": {"type": "turn_aborted"}}:
            yield Ending(at, "stopped")
        case {"payload": {"type": "task_complete", "error": {"message": str(message)} as error}}:
            kind = error.get("codex_error_info")
            yield Ending(at, "error", message, failures.code_of(kind, message))


def of_codex_hook(event: Json) -> list[Entry]:
    """Return what Codex's `PostModelRequest` hook says of a request.

    Only the hook tells of a request that was cut off, or of one in a thread with no transcript.
    """
    at = clock.now_ms()
    usage = event.get("token_usage")
    with suppress(*_MALFORMED):
        if usage:
            # A report with no id cannot be matched with the transcript's, and would count twice.
            if event.get("transcript_path") and not event.get("response_id"):
                return []
            return [_codex_request(at, event, usage)]
        may_be_billed = event["status"] != "failed" or failures.broke_off(str(event.get("error")))
        if may_be_billed:  # No usage was reported, so these entries have it estimated.
            id_ = f"{event['request_id']}:{event.get('attempt_number')}"
            return [Started(id_, f"codex/{event['model']}"), Unanswered(at, is_free=False)]
    return []


def _entries(lines: list[bytes]) -> Iterator[Entry]:
    for raw in lines:
        if _SENT_TO_MODEL.search(raw, 0, _HEAD_BYTES):
            yield Grown(len(_BASE64.sub(b"", raw)))
        elif _OF_INTEREST.search(raw):
            with suppress(*_MALFORMED):
                line = read_shallow(raw)
                at = int(datetime.fromisoformat(line["timestamp"]).timestamp() * 1000)
                if "payload" in line:  # Only Codex's lines have this key.
                    yield from _of_codex(at, line)
                else:
                    yield from _of_claude_code(at, line)


def read(path: Path, position: int) -> tuple[list[Entry], int]:
    """Return the entries of the next whole lines, and the position after them."""
    try:
        with path.open("rb") as file:
            file.seek(position)
            lines = [each for each in file.readlines(_BYTES_AT_ONCE) if each.endswith(b"\n")]
    except OSError:
        return [], position
    return list(_entries(lines)), position + sum(map(len, lines))


def with_subagents(path: Path) -> list[Path]:
    """Return a transcript's path, and those of the files that Claude Code's subagents write."""
    return [path, *path.with_suffix("").glob("subagents/**/*.jsonl")]
