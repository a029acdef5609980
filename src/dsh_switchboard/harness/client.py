"""Speaks to a running `dsh web` as its own page does."""

import json
import threading
import uuid
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from dsh_switchboard.harness.waiting import DEADLINE_SECONDS


class DshError(Exception):
    """dsh refused, or did not do what it was asked. `code` is dsh's own where it gave one."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


@dataclass(frozen=True)
class Response:
    status: int
    headers: HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Client:
    def __init__(self, url: str) -> None:
        """Exchange the token in dsh's URL for its cookie."""
        parts = urlsplit(url)
        self.address = parts.netloc
        self.cookie = ""
        self.cookie = self.request("GET", f"/?{parts.query}").headers["Set-Cookie"].split(";")[0]

    def request(
        self,
        method: str,
        path: str,
        body: str | bytes | dict[str, Any] | None = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> Response:
        """Send with the cookie and the page's origin. A header given as None is left out."""
        usual = {"Cookie": self.cookie, "Origin": f"http://{self.address}"}
        if isinstance(body, dict):
            body, usual["Content-Type"] = json.dumps(body), "application/json"
        sent = {name: value for name, value in {**usual, **(headers or {})}.items() if value}
        with closing(HTTPConnection(self.address, timeout=DEADLINE_SECONDS)) as connection:
            connection.request(method, path, body.encode() if isinstance(body, str) else body, sent)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())

    def api(self, method: str, args: dict[str, Any]) -> Any:
        call = {
            "type": "client-request",
            "rpcId": str(uuid.uuid4()),
            "method": method,
            "payload": {"args": args},
        }
        response = self.request("POST", f"/api/{method}", call)
        if response.status != 200:
            raise DshError(f"http/{response.status}", f"{method}: {response.text}")
        result = response.json()["result"]
        if not result["ok"]:
            raise DshError(result["error"]["code"], result["error"]["message"])
        return result.get("value")

    def stream(
        self, endpoint: str, args: dict[str, Any], silence_seconds: float | None
    ) -> Generator[dict[str, Any], None, None]:
        """The items of a stream. Raises TimeoutError after a silence, DshError if dsh goes away."""
        opening = {"type": "open", "streamId": "1", "endpoint": endpoint, "payload": {"args": args}}
        try:
            with connect(
                f"ws://{self.address}/api/remote.mux",
                additional_headers={"Cookie": self.cookie},
                open_timeout=DEADLINE_SECONDS,
                proxy=None,
                compression=None,
                ping_interval=None,
                max_size=None,
                max_queue=None,
            ) as socket:
                socket.send(json.dumps(opening))
                while (frame := json.loads(socket.recv(silence_seconds)))["type"] == "item":
                    yield frame["value"]
        except ConnectionClosed as error:
            raise DshError("disconnected", f"dsh went away during {endpoint}.") from error
        ending = frame.get("error", {"code": "disconnected", "message": f"{endpoint} ended."})
        raise DshError(ending["code"], ending["message"])


@dataclass
class Dialog:
    """An approval or a question that dsh shows to the person. It is `open` until settled."""

    client: Client
    client_id: str
    id: str
    event: str
    session_id: str
    request: dict[str, Any]
    open: bool = True

    def allow(self) -> None:
        self.answer("allowed-once")

    def reject(self) -> None:
        self.answer("rejected")

    def choose(self, label: str) -> None:
        """Pick this option for each question."""
        questions = self.request["questions"]
        self.answer({"answers": [{"id": each["id"], "selected": [label]} for each in questions]})

    def answer(self, value: object) -> None:
        outcome = {"kind": "result", "value": value}
        self.client.api(
            "$events/result", {"clientId": self.client_id, "eventId": self.id, "outcome": outcome}
        )
        self.open = False


def watch_dialogs(client: Client) -> dict[str, Dialog]:
    """Dialogs by id, kept up to date for as long as the host runs."""
    dialogs: dict[str, Dialog] = {}
    items = client.stream("$events", {}, None)
    client_id = next(items)["clientId"]

    def watch() -> None:
        with suppress(DshError):
            for item in items:
                id_ = item.get("eventId", "")
                if item["type"] == "waterfall":
                    dialogs[id_] = Dialog(
                        client, client_id, id_, item["event"], item["agentId"], item["request"]
                    )
                elif item["type"] == "cancel" and id_ in dialogs:
                    dialogs[id_].open = False

    threading.Thread(target=watch, daemon=True).start()
    return dialogs
