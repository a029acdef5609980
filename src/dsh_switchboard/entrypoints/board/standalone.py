"""Serves the board on a port of its own, for `switchboard board`. That starts no dsh and no agent.

Agents can reach this machine's ports too, so the board is only at a secret path. A cookie would not
do, since a browser sends that to every port, including those of an agent's servers.
"""

import secrets
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anyio
from anyio.from_thread import BlockingPortal

from dsh_switchboard.core import effects
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.board.serving import respond
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.hub.supervision import ungrouped

_BODY_LIMIT_BYTES = 2**20
_ONE_USE_SECONDS = 60
_Answer = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Links:
    """The board's addresses, to each of which a page's parameters can be added."""

    lasting: str
    for_one_use: str
    """One that leads there once, within a minute. Others can read a browser's command line."""


def _new_path() -> str:
    return f"/{secrets.token_urlsafe(24)}/"


class _Server(ThreadingHTTPServer):
    def __init__(self, port: int, answer: _Answer) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.secret_path = _new_path()
        self.unused_paths = {_new_path()}


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        url, server = urlsplit(self.path), self.server
        length = self.headers.get("Content-Length", "0")
        if url.path in server.unused_paths:
            server.unused_paths.clear()
            self._send(HTTPStatus.SEE_OTHER, {"Location": f"{server.secret_path}?{url.query}"})
        elif not secrets.compare_digest(url.path.encode(), server.secret_path.encode()):
            self._send(
                HTTPStatus.UNAUTHORIZED, {}, "Use the link that `switchboard board` printed."
            )
        elif not length.isdecimal() or len(length) > 9 or int(length) > _BODY_LIMIT_BYTES:
            self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {}, "That text is too long.")
        else:
            request = {
                "method": self.command,
                "query": dict(parse_qsl(url.query)),
                "languages": self.headers.get("Accept-Language"),
                "body": self.rfile.read(int(length)).decode(errors="replace"),
            }
            with suppress(CancelledError):  # The board is closing.
                self._send(**server.answer(request))

    do_POST = do_GET

    def _send(self, status: int, headers: dict[str, str], body: str = "") -> None:
        content = body.encode(errors="replace")
        with suppress(ConnectionError):  # The person has gone to another page meanwhile.
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(content))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since each request's address has the secret in it."""


async def _respond(hub: Hub, request: dict[str, Any]) -> dict[str, Any]:
    # If the store fails after a part of the work, this reports the outcome as unknown.
    with effects.tracked():
        return await respond(hub, request)


async def serve(hub: Hub, port: int, on_ready: Callable[[Links], None]) -> None:
    """Serve the board until this is cancelled. With the port 0, any free one is taken."""
    with ungrouped():
        async with BlockingPortal() as portal:
            try:
                server = _Server(port, partial(portal.call, _respond, hub))
            except OSError as error:
                about = {"port": port, "why": error.strerror}
                message = _("The port {port} cannot be used: {why}. Give another --port.", **about)
                raise Refusal("invalid-argument", message) from None
            Thread(target=server.serve_forever, daemon=True).start()
            try:
                origin = f"http://127.0.0.1:{server.server_port}"
                (once,) = server.unused_paths
                on_ready(Links(origin + server.secret_path, origin + once))
                await anyio.sleep(_ONE_USE_SECONDS)
                server.unused_paths.clear()
                await anyio.sleep_forever()
            finally:
                server.shutdown()
                server.server_close()
