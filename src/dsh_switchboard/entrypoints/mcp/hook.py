"""The hook for a peer with a fixed name, which people's older configuration still runs.

It only tells the model how much mail is waiting. It runs after every tool call, so it loads nothing
slow and never opens the store. The peer's server keeps the count in a small file.
"""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

REFRESH_SECONDS = 5
_STALE_SECONDS = 4 * REFRESH_SECONDS


def notice_file(home: str, peer_id: str) -> Path:
    return Path(home, "peers", f"{peer_id}.unread")


def answer(notice: Path, event: dict[str, object]) -> dict[str, object] | None:
    count, newest = map(int, notice.read_text(encoding="ascii").split())
    if not count or time.time() - notice.stat().st_mtime > _STALE_SECONDS:
        return None
    text = f"Switchboard has {count} unread message{'s' * (count > 1)}. mailbox_check reads mail."
    name = event.get("hook_event_name")
    if name == "Stop":
        return None if event.get("stop_hook_active") else {"decision": "block", "reason": text}
    told = notice.with_suffix(".told")
    if name == "PostToolUse" and told.exists() and told.read_text(encoding="ascii") == str(newest):
        return None
    told.write_text(str(newest), encoding="ascii")
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}


def run(home: str, peer_id: str) -> None:
    """Silent on any fault: a broken hook must not disturb the client's work."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        if output := answer(notice_file(home, peer_id), json.loads(sys.stdin.buffer.read())):
            print(json.dumps(output))
