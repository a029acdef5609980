"""The hook that Claude Code and Codex run. It passes the event to the window's server.

It runs around every tool call, so it imports nothing slow. All policy but `guard`'s is in the
server.
"""

import json
import os
import socket
import sys
import time
from contextlib import suppress

from dsh_switchboard.entrypoints.mcp import events, guard
from dsh_switchboard.entrypoints.mcp.events import Json

_ANSWER_SECONDS = 8
_START_SECONDS = 5
_ASK_AGAIN_SECONDS = 0.5
_CAN_BE_HELD = ("UserPromptSubmit", "PreToolUse")


def folder_in(home: str) -> str:
    """Each server keeps a file here, which says how to reach it and whose it is."""
    return os.path.join(home, "peers", "servers")  # noqa: PTH118 - pathlib is slow to import


def servers(home: str) -> list[Json]:
    """The newest first."""
    found = []
    with suppress(OSError):
        for entry in os.scandir(folder_in(home)):
            with suppress(OSError, ValueError), open(entry.path, "rb") as file:  # noqa: PTH123
                found.append(json.load(file))
    return sorted(found, key=lambda server: -server["startedAt"])


def ask(server: Json, request: Json) -> object:
    with socket.create_connection(("127.0.0.1", server["port"]), _ANSWER_SECONDS) as link:
        link.sendall(json.dumps(request | {"token": server["token"]}).encode() + b"\n")
        return json.loads(link.makefile("rb").readline())


def _ours(home: str, client: str, event: Json) -> list[Json]:
    """The servers that may be this window's, the likeliest first."""
    found = servers(home)
    if client == "claude-code":
        marks = {os.environ.get(name) for name in ("CLAUDE_PID", "CLAUDE_CODE_MESSAGING_SOCKET")}
        return [it for it in found if {str(it["parent"]), it["socket"] or ""} & marks]

    def likeness(server: Json) -> tuple[bool, bool, bool]:
        is_here = server["cwd"] == os.path.realpath(str(event.get("cwd")))
        has_it = event.get("session_id") in server["conversations"]
        return has_it, server["parent"] == os.getppid(), is_here and server["client"] == client

    return sorted((it for it in found if any(likeness(it))), key=likeness, reverse=True)


def _answer(home: str, client: str, event: Json) -> object:
    name = event.get("hook_event_name")
    deadline = time.monotonic() + _START_SECONDS * (name == "UserPromptSubmit")
    while True:
        for server in _ours(home, client, event):
            try:
                return ask(server, {"client": client, "event": event})
            except (ConnectionError, ValueError):  # It was killed, and left its file.
                continue
            except OSError:
                deadline = 0
                break
        if time.monotonic() >= deadline:
            return _without_a_server(home, client, event)
        time.sleep(0.1)


def _without_a_server(home: str, client: str, event: Json) -> Json | None:
    if event.get("hook_event_name") not in _CAN_BE_HELD:
        return None
    from dsh_switchboard.entrypoints.mcp import fallback

    answer = fallback.answer(home, client, event)
    return with_warning(answer, event, "Its server has stopped, so restart this client.")


def with_warning(answer: Json | None, event: Json, why: str) -> Json | None:
    """Add to a hook's answer a line that the client shows to the person."""
    if event.get("hook_event_name") not in _CAN_BE_HELD:
        return answer
    text = (
        "Switchboard cannot be reached, so this session is not woken. Its last known holds stay "
        f"in force. {why} Run `switchboard doctor`."
    )
    return (answer or {}) | {"systemMessage": text}


def warn_of_wrong_arguments() -> None:
    """Tell the person that the client's hook has a wrong command line, and block nothing."""
    text = (
        "Switchboard's hook has a wrong command line, so this session is not halted, capped or "
        "kept from owned files. Run `switchboard doctor` in this folder for the fix."
    )
    answer: Json = {"systemMessage": text}
    with suppress(ValueError, AttributeError, RecursionError):
        event = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        # A client with no window shows no such message, so its model is asked to pass it on.
        if event.get("hook_event_name") == "UserPromptSubmit":
            answer |= events.context(event, f"The user needs to be told this: {text}") or {}
    print(json.dumps(answer))


def run(client: str, home: str) -> None:
    def forward(event: Json) -> None:
        event.pop("tool_response", None)
        parent = os.getppid()
        while (output := _answer(home, client, event)) == events.WAIT:
            time.sleep(_ASK_AGAIN_SECONDS)
            if os.getppid() != parent:
                return
        # A hold comes first, since its answer also ends the turn.
        if event.get("hook_event_name") == "PreToolUse" and not events.is_denial(output):
            why = guard.refusal(home, client, event)
            output = events.denial(event, why) if why else output
        if output:
            print(json.dumps(output))

    given = sys.stdin.buffer.read()
    with suppress(ValueError, AttributeError):
        try:
            forward(json.loads(given))
        except RecursionError:  # A hook that crashes lets the call through.
            from dsh_switchboard.core.foreign_json import read_shallow

            forward(read_shallow(given))
