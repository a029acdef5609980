"""Acts on one dsh session as the person would in dsh's page, and reads that session's log."""

import threading
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from dsh_switchboard.harness.chat import ToolCall, parse_receipt, text_of
from dsh_switchboard.harness.client import Client, DshError
from dsh_switchboard.harness.model import ScriptedModel
from dsh_switchboard.harness.waiting import DEADLINE_SECONDS, eventually

Event = dict[str, Any]
"""One entry of a session's log, with its `type`, `seq`, `time` and `data`."""

# A turn may log nothing for this long. It exceeds a tool's default wait for an approval, 120 s.
_SILENCE_SECONDS = 150


class RunningDsh(Protocol):
    """The part of `driver.Dsh` that a session uses. `client` is replaced at each restart."""

    client: Client
    model: ScriptedModel

    def api(self, method: str, args: dict[str, Any]) -> Any: ...


class Session:
    """A handle on one session, or on a subagent of `parent_id`. It outlives restarts of dsh."""

    def __init__(self, dsh: RunningDsh, id: str, parent_id: str | None = None) -> None:
        self.dsh = dsh
        self.id = id
        self.parent_id = parent_id
        self._log: list[Event] = []
        self._log_version: tuple[Client, int] | None = None

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def call(self, tool: str, /, **arguments: object) -> dict[str, Any]:
        """Make the model call a tool in a new turn, and return its result once the turn ends."""
        call = ToolCall(tool, **arguments)
        return _receipt(call, iter(self.prompt(self.dsh.model.order(call))))

    def start_call(self, tool: str, /, **arguments: object) -> Future[dict[str, Any]]:
        """Make the model call a tool in a new turn, and return a future of the tool's result."""
        call = ToolCall(tool, **arguments)
        future: Future[dict[str, Any]] = Future()
        turn = self._start_turn(self.dsh.model.order(call))

        def finish() -> None:
            try:
                with closing(turn):
                    future.set_result(_receipt(call, turn))
            except (DshError, OSError) as error:
                future.set_exception(error)

        threading.Thread(target=finish, daemon=True).start()
        return future

    def prompt(self, text: str, wait: bool = True) -> list[Event]:
        """Send a prompt as the person.

        With `wait`, return the log's events from the prompt to the end of its turn.
        """
        if wait:
            return list(self._start_turn(text))
        self._send(text)
        return []

    def command(self, line: str) -> dict[str, Any]:
        """Run a slash command, and return its `kind` (success or error) and its `text`."""
        arguments = {"agentId": self.id, "line": line, "submittedAttachments": []}
        outcome = self.dsh.api("commands/execute", arguments)
        if outcome is None:
            raise DshError("unknown-command", line)
        return dict(outcome["result"])

    def cancel(self) -> None:
        """Stop the current turn, as the Stop button does."""
        self._api("session/cancel")

    def rename(self, title: str) -> None:
        self._api("session/rename", title=title)

    def select_model(
        self, model: str, provider: str = "scripted", effort: str | None = None
    ) -> None:
        """Choose the session's model. dsh also makes the choice its default for new sessions."""
        reasoning = {"reasoningEffort": effort} if effort else {}
        self._api("session/selectModel", provider=provider, model=model, **reasoning)

    def set_permission(self, preset: str) -> None:
        """Set the sandbox to `read-only`, `workspace-write` or `danger-full-access`."""
        result = self.command(f"/permission {preset}")
        if result["kind"] != "success":
            raise DshError("bad-permission", result["text"])

    def load(self) -> "Session":
        """Have dsh load the session, as opening its chat does."""
        with closing(self._follow()) as frames:
            next(frames)  # Following a session's log is what makes dsh load it.
            eventually(lambda: self.summary()["agentAvailable"])
        return self

    def summary(self) -> dict[str, Any]:
        """Return the session's entry in dsh's list of sessions.

        Its keys include `cwd`, `running`, and `agentAvailable`, which is true while it is loaded.
        """
        items = self.dsh.api("session/list", {"_request": {}})["items"]
        for item in items:
            if item["sessionId"] == self.id:
                return dict(item)
        raise DshError("session/not-found", self.id)

    @cached_property
    def cwd(self) -> Path:
        return Path(self.summary()["cwd"])

    def projections(self) -> dict[str, Any]:
        """Return the state that dsh derives from the log, such as `title` and `permissions`."""
        return dict(self._api("session/projections")["values"])

    def wait_idle(self, seconds: float = DEADLINE_SECONDS) -> None:
        eventually(lambda: not self.summary()["running"], seconds)

    def events(self, type: str | None = None) -> list[Event]:
        """Return the log's events, or only those of one type, without loading the session."""
        last_seq = self._api("session/projections")["asOfSeq"]
        # The log is fetched again if it has grown, or after a restart, which can lose its end.
        version = (self.dsh.client, last_seq)
        if version != self._log_version:
            request = {"address": self._address, "throughSeq": last_seq, "maxMessages": 1_000_000}
            records = self.dsh.api("session/page", {"request": request})["records"]
            self._log, self._log_version = [each["event"] for each in records], version
        return [event for event in self._log if type in (None, event["type"])]

    def history(self) -> list[str]:
        """Return the text of each prompt, mail and piece of context that the model was given."""
        return [text_of(event["data"]) for event in self.events("user/message")]

    @property
    def _address(self) -> dict[str, str]:
        """The fields by which dsh's API names this session's log."""
        if self.parent_id is None:
            return {"kind": "session", "sessionId": self.id}
        return {"kind": "subagent", **self._subagent_fields(self.parent_id)}

    def _subagent_fields(self, parent_id: str) -> dict[str, str]:
        # "continuable" is dsh's mode for a subagent that can be given further prompts.
        return {"parentSessionId": parent_id, "childSessionId": self.id, "mode": "continuable"}

    def _api(self, method: str, **request: object) -> Any:
        return self.dsh.api(method, {"request": {"sessionId": self.id, **request}})

    def _follow(self) -> Generator[dict[str, Any], None, None]:
        """Return a stream that gives a snapshot of the log, and then each new event."""
        request = {"address": self._address, "maxMessages": 1}
        return self.dsh.client.stream("session/follow", {"request": request}, _SILENCE_SECONDS)

    def _send(self, text: str) -> str:
        """Queue a prompt, and return the request id with which it will appear in the log."""
        request_id = str(uuid.uuid4())
        prompt = {"requestId": request_id, "content": [{"type": "text", "text": text}]}
        if self.parent_id is None:
            self._api("session/prompt", mode="queue", **prompt)
        else:
            request = {**prompt, **self._subagent_fields(self.parent_id), "delivery": "queue"}
            self.dsh.api("subagents/prompt", {"request": request})
        return request_id

    def _start_turn(self, text: str) -> Generator[Event, None, None]:
        """Send a prompt, and return a stream of the events of its turn."""
        frames = self._follow()
        next(frames)  # Once the snapshot has arrived, no later event can be missed.
        return _turn(frames, self._send(text))


def _turn(
    frames: Generator[dict[str, Any], None, None], request_id: str
) -> Generator[Event, None, None]:
    """Yield the events from the prompt with this request id to the end of its turn."""
    began = False
    with closing(frames):
        for event in (frame["event"] for frame in frames):
            is_message = event["type"] == "user/message"
            if is_message and event["data"]["source"].get("rpcId") == request_id:
                began = True
            if began:
                yield event
                if event["type"] == "turn/end":
                    return


def _receipt(call: ToolCall, turn: Iterator[Event]) -> dict[str, Any]:
    """Find a tool call's result among a turn's events, and parse it."""
    for event in turn:
        if event["type"] == "tool/result" and event["data"]["message"]["toolCallId"] == call.id:
            return parse_receipt(text_of(event["data"]["message"]))
    raise DshError("no-result", f"The turn ended before {call.name} returned: {event['data']}")
