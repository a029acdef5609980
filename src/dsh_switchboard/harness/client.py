"""A client for a running `dsh web`, which uses the same HTTP and WebSocket API as dsh's page."""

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

# This is the type that dsh gives to an event which waits for a client's answer.
_AWAITS_ANSWER = "waterfall"


class DshError(Exception):
    """The error raised when dsh refuses a request or does not carry it out.

    `code` is dsh's own error code, if it gave one.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


@dataclass(frozen=True)
class Response:
    """An HTTP response from dsh."""

    status: int
    headers: HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Client:
    """A signed-in client of one dsh process. A restarted dsh needs a new client."""

    def __init__(self, url: str) -> None:
        """Sign in, by exchanging the token in the URL that dsh printed for a cookie."""
        parts = urlsplit(url)
        self.address = parts.netloc
        self.cookie = ""  # The first request goes without one.
        signed_in = self.request("GET", f"/?{parts.query}")
        # The header reads "name=value; Path=/; ...", and only its first part is sent back.
        self.cookie = signed_in.headers["Set-Cookie"].split(";")[0]

    def request(
        self,
        method: str,
        path: str,
        body: str | bytes | dict[str, Any] | None = None,
        headers: Mapping[str, str | None] | None = None,
    ) -> Response:
        """Send an HTTP request, with the cookie and the origin that dsh's page would send.

        A dict is sent as JSON. `headers` override the usual ones, and None removes a header.
        """
        usual = {"Cookie": self.cookie, "Origin": f"http://{self.address}"}
        if isinstance(body, dict):
            body = json.dumps(body)
            usual["Content-Type"] = "application/json"
        if isinstance(body, str):
            body = body.encode()
        merged = {**usual, **(headers or {})}
        sent = {name: value for name, value in merged.items() if value}
        with closing(HTTPConnection(self.address, timeout=DEADLINE_SECONDS)) as connection:
            connection.request(method, path, body, sent)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())

    def api(self, method: str, args: dict[str, Any]) -> Any:
        """Call a method of dsh's API, such as `session/list`, and return its value."""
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
        """Open one of dsh's WebSocket streams, and yield its items.

        Raise TimeoutError if nothing arrives for `silence_seconds`, and DshError when the stream
        ends or dsh exits.
        """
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
                while True:
                    frame = json.loads(socket.recv(silence_seconds))
                    if frame["type"] != "item":
                        break
                    yield frame["value"]
        except ConnectionClosed as error:
            raise DshError("disconnected", f"dsh went away during {endpoint}.") from error
        # The last frame either holds dsh's error or only says that the stream is over.
        ending = frame.get("error", {"code": "disconnected", "message": f"{endpoint} ended."})
        raise DshError(ending["code"], ending["message"])


@dataclass
class Dialog:
    """A request for approval, or a question, that dsh shows to the person."""

    client: Client
    client_id: str
    """The id that dsh gave to the event stream on which the dialog arrived."""
    id: str
    """The id of the event that opened the dialog, which an answer must quote."""
    kind: str
    """Either `approval/request` or `user-questions/request`."""
    session_id: str
    request: dict[str, Any]
    """What the person is shown: an approval's `reason`, or a list of `questions`."""
    open: bool = True
    """False once the dialog has been answered, or withdrawn by dsh."""

    def allow(self) -> None:
        self.answer("allowed-once")

    def reject(self) -> None:
        self.answer("rejected")

    def choose(self, label: str) -> None:
        """Answer each of the dialog's questions with the option that has this label."""
        questions = self.request["questions"]
        self.answer({"answers": [{"id": each["id"], "selected": [label]} for each in questions]})

    def answer(self, value: object) -> None:
        outcome = {"kind": "result", "value": value}
        self.client.api(
            "$events/result", {"clientId": self.client_id, "eventId": self.id, "outcome": outcome}
        )
        self.open = False


def watch_dialogs(client: Client) -> dict[str, Dialog]:
    """Return a dict of dsh's dialogs by id, which a thread keeps up to date until dsh exits."""
    dialogs: dict[str, Dialog] = {}
    items = client.stream("$events", {}, None)
    client_id = next(items)["clientId"]

    def watch() -> None:
        with suppress(DshError):
            for item in items:
                id_ = item.get("eventId", "")
                if item["type"] == _AWAITS_ANSWER:
                    dialogs[id_] = Dialog(
                        client=client,
                        client_id=client_id,
                        id=id_,
                        kind=item["event"],
                        session_id=item["agentId"],
                        request=item["request"],
                    )
                elif item["type"] == "cancel" and id_ in dialogs:
                    dialogs[id_].open = False

    threading.Thread(target=watch, daemon=True).start()
    return dialogs
