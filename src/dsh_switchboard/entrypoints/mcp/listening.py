"""The loopback port on which an MCP server receives the events of its client's hooks.

The server writes its port and a secret token to a file in Switchboard's home. A hook reads that
file, sends one line of JSON and gets one line back: see `forwarding`.
"""

import json
import logging
import os
import secrets
import time
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import psutil
from anyio.abc import SocketAttribute, SocketStream, TaskGroup, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.foreign_json import read_shallow
from dsh_switchboard.entrypoints.mcp import fallback, forwarding, waking
from dsh_switchboard.entrypoints.mcp.events import WAIT, Json, our_tool
from dsh_switchboard.entrypoints.mcp.hooks import Hooks
from dsh_switchboard.entrypoints.mcp.windows import Windows
from dsh_switchboard.services.peers import holding
from dsh_switchboard.services.peers.prompts import is_notice
from dsh_switchboard.services.peers.window import Window

logger = logging.getLogger(__name__)

_EVENT_LIMIT_BYTES = 32 * 2**20
# A request gets this long to arrive, and as long to be answered. The hook itself waits longer.
_REQUEST_SECONDS = 5


class Listener:
    """The listening end of the connection between the hooks and one server."""

    def __init__(self, windows: Windows, tasks: TaskGroup) -> None:
        self._windows = windows
        self._tasks = tasks
        self._hooks = Hooks(self._in_background)
        self._token = secrets.token_hex(16)
        self._announced: deque[tuple[str | None, object, Window]] = deque(maxlen=20)
        """The latest calls of our tools that hooks have announced: tool, arguments and window.

        The hook runs just before the call reaches the server, and says which window makes it.
        """

    def caller_of(self, tool: str, arguments: object) -> Window | None:
        """Return the window whose hook last announced a call with this tool and arguments."""
        for announced_tool, announced_arguments, window in reversed(self._announced):
            if (announced_tool, announced_arguments) == (tool, arguments):
                return window
        return None

    def _in_background(self, work: Any) -> None:
        async def run() -> None:
            with suppress(SwitchboardError):
                await work()

        self._tasks.start_soon(run)

    async def run(self, task_status: TaskStatus[None]) -> None:
        """Serve the hooks until cancelled, and keep this server's file up to date."""
        windows = self._windows
        home = str(windows.hub.settings.home)
        folder = Path(forwarding.folder_in(home))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for server in forwarding.servers(home):
            if not psutil.pid_exists(server["pid"]):  # It was killed, and left its file.
                (folder / f"{server['pid']}.json").unlink(missing_ok=True)
        path = folder / f"{os.getpid()}.json"
        async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
            fixed = {
                "pid": os.getpid(),
                "parent": os.getppid(),
                "port": listener.extra(SocketAttribute.local_port),
                "token": self._token,
                "socket": os.environ.get(waking.SOCKET_VARIABLE),
                "cwd": windows.cwd,
                "startedAt": time.time(),
            }
            async with anyio.create_task_group() as serving:
                serving.start_soon(listener.serve, self._serve)
                task_status.started()
                try:
                    while True:
                        windows.changed = anyio.Event()
                        changing = {
                            "client": windows.client,
                            "conversations": windows.conversations,
                        }
                        # If the write fails, the hooks find no server and warn the person.
                        with suppress(SwitchboardError):
                            write_json(path, fixed | changing)
                        await windows.changed.wait()
                finally:
                    path.unlink(missing_ok=True)

    async def _serve(self, link: SocketStream) -> None:
        async with link:
            try:
                with anyio.fail_after(_REQUEST_SECONDS):
                    stream = BufferedByteReceiveStream(link)
                    request = read_shallow(await stream.receive_until(b"\n", _EVENT_LIMIT_BYTES))
                if secrets.compare_digest(request["token"], self._token):
                    await link.send(json.dumps(await self._answer(request)).encode() + b"\n")
            except Exception:
                logger.exception("a hook was not answered")

    async def _answer(self, request: Json) -> Json | None:
        """Answer a hook's event, or another server's request to give up a conversation."""
        if "letGo" in request:
            await self._windows.let_go(request["letGo"])
            return None
        why = "The store does not answer."
        with anyio.move_on_after(_REQUEST_SECONDS):
            try:
                return await self._with_the_store(request["client"], request["event"])
            except SwitchboardError as error:
                why = error.message
        return self._without_the_store(request["client"], request["event"], why)

    def _without_the_store(self, client: str, event: Json, why: str) -> Json | None:
        """Answer an event by the last known holds, and warn the person."""
        name = event.get("hook_event_name")
        conversation = event["session_id"]
        held = holding.last_known(self._windows.hub.settings.home, conversation)
        window = self._windows.find(conversation)
        # The window must know what the hold stops, so that its work is taken up again afterwards.
        if held and window:
            if name == "PreToolUse":
                window.cut_short()
            elif name == "UserPromptSubmit":
                window.forget_wake()
            elif name == "PreModelRequest" and not window.may_request(held):
                return WAIT
        return forwarding.with_warning(fallback.answer_under(held, client, event), event, why)

    async def _with_the_store(self, client: str, event: Json) -> Json | None:
        """Find or open the event's window, and let `Hooks` decide the answer."""
        windows = self._windows
        name = event.get("hook_event_name")
        conversation = event["session_id"]  # This is the client's own id for its chat.
        windows.client = client
        if name == "SessionEnd":
            # After `/clear` or `/resume`, Claude Code's window lives on with another conversation.
            if client == "codex" or event.get("reason") not in ("clear", "resume"):
                await windows.let_go(conversation)
            holding.forget(windows.hub.settings.home, conversation)
            return None
        window = await windows.of(conversation)
        await window.hear_from(client, event.get("transcript_path"))
        # When the person prompts Codex, its terminal is open. It is noted now, so that the server
        # can later tell that it has closed.
        if client == "codex" and name == "UserPromptSubmit" and not is_notice(event["prompt"]):
            self._in_background(partial(windows.note_terminals, window))
        if name == "PreToolUse" and our_tool(event):
            self._announced.append((our_tool(event), event.get("tool_input") or {}, window))
        return await self._hooks.answer(window, event)
