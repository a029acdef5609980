"""A handle on one session of a running dsh. It stays valid across restarts of the host."""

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

_SILENCE_SECONDS = 150  # Longer than a tool's default wait for an approval.


class RunningDsh(Protocol):
    """What a session needs of its host. `client` is replaced at each restart."""

    client: Client
    model: ScriptedModel

    def api(self, method: str, args: dict[str, Any]) -> Any: ...


class Session:
    def __init__(self, dsh: RunningDsh, id: str, parent_id: str | None = None) -> None:
        self.dsh = dsh
        self.id = id
        self.parent_id = parent_id
        self._log: list[Event] = []
        self._log_version: tuple[Client, int] | None = None

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def call(self, tool: str, /, **arguments: object) -> dict[str, Any]:
        """Have the model call a tool in a turn of its own. Returns the receipt as the turn ends."""
        call = ToolCall(tool, **arguments)
        return _receipt(call, iter(self.prompt(self.dsh.model.order(call))))

    def start_call(self, tool: str, /, **arguments: object) -> Future[dict[str, Any]]:
        """Like `call`, but the future has the receipt as soon as the tool returns."""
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
        """Speak as the person. With `wait`, return the events from there to the turn's end."""
        if wait:
            return list(self._start_turn(text))
        self._send(text)
        return []

    def command(self, line: str) -> dict[str, Any]:
        """Run a slash command. The result has `kind` (success or error) and `text`."""
        arguments = {"agentId": self.id, "line": line, "submittedAttachments": []}
        outcome = self.dsh.api("commands/execute", arguments)
        if outcome is None:
            raise DshError("unknown-command", line)
        return dict(outcome["result"])

    def cancel(self) -> None:
        """Press Stop."""
        self._api("session/cancel")

    def rename(self, title: str) -> None:
        self._api("session/rename", title=title)

    def select_model(
        self, model: str, provider: str = "scripted", effort: str | None = None
    ) -> None:
        """Use the model picker. dsh then makes the choice its default for new sessions too."""
        reasoning = {"reasoningEffort": effort} if effort else {}
        self._api("session/selectModel", provider=provider, model=model, **reasoning)

    def set_permission(self, preset: str) -> None:
        result = self.command(f"/permission {preset}")
        if result["kind"] != "success":
            raise DshError("bad-permission", result["text"])

    def load(self) -> "Session":
        """Make the session live, as opening it in the UI does."""
        with closing(self._follow()) as frames:
            next(frames)
            eventually(lambda: self.summary()["agentAvailable"])
        return self

    def summary(self) -> dict[str, Any]:
        """The session's entry in dsh's list, with `running`, `agentAvailable` and `cwd`."""
        items = self.dsh.api("session/list", {"_request": {}})["items"]
        for item in items:
            if item["sessionId"] == self.id:
                return dict(item)
        raise DshError("session/not-found", self.id)

    @cached_property
    def cwd(self) -> Path:
        return Path(self.summary()["cwd"])

    def projections(self) -> dict[str, Any]:
        """dsh's view of the session: `title`, `modelSelection`, `permissions` and more."""
        return dict(self._api("session/projections")["values"])

    def wait_idle(self, seconds: float = DEADLINE_SECONDS) -> None:
        eventually(lambda: not self.summary()["running"], seconds)

    def events(self, type: str | None = None) -> list[Event]:
        """The whole log, or its events of one type. Reading does not make the session live."""
        last = self._api("session/projections")["asOfSeq"]
        # A log only grows while one dsh runs, but a kill can lose its end.
        version = (self.dsh.client, last)
        if version != self._log_version:
            request = {"address": self._address, "throughSeq": last, "maxMessages": 1_000_000}
            records = self.dsh.api("session/page", {"request": request})["records"]
            self._log, self._log_version = [each["event"] for each in records], version
        return [event for event in self._log if type in (None, event["type"])]

    def history(self) -> list[str]:
        """The text of each user-role message that the model was given: prompts, mail, context."""
        return [text_of(event["data"]) for event in self.events("user/message")]

    @property
    def _address(self) -> dict[str, str]:
        if self.parent_id is None:
            return {"kind": "session", "sessionId": self.id}
        return {"kind": "subagent", **self._lineage(self.parent_id)}

    def _lineage(self, parent_id: str) -> dict[str, str]:
        return {"parentSessionId": parent_id, "childSessionId": self.id, "mode": "continuable"}

    def _api(self, method: str, **request: object) -> Any:
        return self.dsh.api(method, {"request": {"sessionId": self.id, **request}})

    def _follow(self) -> Generator[dict[str, Any], None, None]:
        request = {"address": self._address, "maxMessages": 1}
        return self.dsh.client.stream("session/follow", {"request": request}, _SILENCE_SECONDS)

    def _send(self, text: str) -> str:
        request_id = str(uuid.uuid4())
        prompt = {"requestId": request_id, "content": [{"type": "text", "text": text}]}
        if self.parent_id is None:
            self._api("session/prompt", mode="queue", **prompt)
        else:
            request = {**prompt, **self._lineage(self.parent_id), "delivery": "queue"}
            self.dsh.api("subagents/prompt", {"request": request})
        return request_id

    def _start_turn(self, text: str) -> Generator[Event, None, None]:
        frames = self._follow()
        next(frames)  # The snapshot: from here on, no event is missed.
        return _turn(frames, self._send(text))


def _turn(
    frames: Generator[dict[str, Any], None, None], request_id: str
) -> Generator[Event, None, None]:
    """The events from a prompt's entry into the history to the end of that turn."""
    began = False
    with closing(frames):
        for event in (frame["event"] for frame in frames):
            if event["type"] == "user/message":
                began = began or event["data"]["source"].get("rpcId") == request_id
            if began:
                yield event
                if event["type"] == "turn/end":
                    return


def _receipt(call: ToolCall, turn: Iterator[Event]) -> dict[str, Any]:
    for event in turn:
        if event["type"] == "tool/result" and event["data"]["message"]["toolCallId"] == call.id:
            return parse_receipt(text_of(event["data"]["message"]))
    raise DshError("no-result", f"The turn ended before {call.name} returned: {event['data']}")
