"""The hook that Claude Code and Codex run: it passes an event to the window's server.

The event comes on standard input, and the answer goes to standard output. The hook runs around
every tool call, so it imports nothing slow. The server decides the answer, except that `guard`
refuses some tool calls here in the hook.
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
# The first prompt can come before the server is up, so a prompt's hook waits this long for one.
_START_SECONDS = 5
_ASK_AGAIN_SECONDS = 0.5
_EVENTS_THAT_A_HOLD_STOPS = ("UserPromptSubmit", "PreToolUse")


def folder_in(home: str) -> str:
    """Return the folder in which each server keeps a file with its port, client and windows."""
    return os.path.join(home, "peers", "servers")  # noqa: PTH118 - pathlib is slow to import


def servers(home: str) -> list[Json]:
    """Return the contents of each server's file, the newest server first."""
    found = []
    with suppress(OSError):
        for entry in os.scandir(folder_in(home)):
            with suppress(OSError, ValueError), open(entry.path, "rb") as file:  # noqa: PTH123
                found.append(json.load(file))
    return sorted(found, key=lambda server: -server["startedAt"])


def ask(server: Json, request: Json) -> object:
    """Send one request to a server, and return its answer."""
    with socket.create_connection(("127.0.0.1", server["port"]), _ANSWER_SECONDS) as link:
        link.sendall(json.dumps(request | {"token": server["token"]}).encode() + b"\n")
        return json.loads(link.makefile("rb").readline())


def _candidates(home: str, client: str, event: Json) -> list[Json]:
    """Return the servers that may belong to the window that runs this hook, the likeliest first."""
    found = servers(home)
    if client == "claude-code":
        # Claude Code tells both its hook and its server of its process and its socket.
        ours = {os.environ.get(name) for name in ("CLAUDE_PID", "CLAUDE_CODE_MESSAGING_SOCKET")}
        return [
            server
            for server in found
            if str(server["parent"]) in ours or (server["socket"] or "") in ours
        ]

    def signs(server: Json) -> tuple[bool, bool, bool]:
        """Return the signs that a server is this Codex window's, the surest first."""
        has_conversation = event.get("session_id") in server["conversations"]
        has_same_parent = server["parent"] == os.getppid()
        is_here = server["cwd"] == os.path.realpath(str(event.get("cwd")))
        return has_conversation, has_same_parent, is_here and server["client"] == client

    possible = [server for server in found if any(signs(server))]
    return sorted(possible, key=signs, reverse=True)


def _answer(home: str, client: str, event: Json) -> object:
    """Return the answer of the window's server, or the hook's own if no server answers."""
    deadline = time.monotonic()  # For most events, the servers are tried only once.
    if event.get("hook_event_name") == "UserPromptSubmit":
        deadline += _START_SECONDS
    while True:
        for server in _candidates(home, client, event):
            try:
                return ask(server, {"client": client, "event": event})
            except (ConnectionError, ValueError):  # The server was killed, and left its file.
                continue
            except OSError:  # The server is there but silent, and more waiting would not help.
                deadline = 0
                break
        if time.monotonic() >= deadline:
            return _without_a_server(home, client, event)
        time.sleep(0.1)


def _without_a_server(home: str, client: str, event: Json) -> Json | None:
    if event.get("hook_event_name") not in _EVENTS_THAT_A_HOLD_STOPS:
        return None
    from dsh_switchboard.entrypoints.mcp import fallback

    answer = fallback.answer(home, client, event)
    return with_warning(answer, event, "Its server has stopped, so restart this client.")


def with_warning(answer: Json | None, event: Json, why: str) -> Json | None:
    """Add to an answer the warning that Switchboard is down, which the client shows the person."""
    if event.get("hook_event_name") not in _EVENTS_THAT_A_HOLD_STOPS:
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
        # A headless client shows no such message, so its model is asked to pass it on.
        if event.get("hook_event_name") == "UserPromptSubmit":
            answer |= events.context(event, f"The user needs to be told this: {text}") or {}
    print(json.dumps(answer))


def _forward(client: str, home: str, event: Json) -> None:
    event.pop("tool_response", None)  # A tool's result can be large, and is never needed.
    parent = os.getppid()
    while (output := _answer(home, client, event)) == events.WAIT:
        time.sleep(_ASK_AGAIN_SECONDS)
        if os.getppid() != parent:  # The client has exited.
            return
    # A hold's refusal wins over the guard's, since it also ends the turn.
    if event.get("hook_event_name") == "PreToolUse" and not events.is_denial(output):
        why = guard.refusal(home, client, event)
        if why:
            output = events.denial(event, why)
    if output:
        print(json.dumps(output))


def run(client: str, home: str) -> None:
    """Read one event from standard input, and print the answer to it, if there is one."""
    given = sys.stdin.buffer.read()
    with suppress(ValueError, AttributeError):  # Input that is no JSON object gets no answer.
        try:
            _forward(client, home, json.loads(given))
        except RecursionError:
            # A client runs the tool if its hook crashes, so very deep JSON must be read too.
            from dsh_switchboard.core.foreign_json import read_shallow

            _forward(client, home, read_shallow(given))
