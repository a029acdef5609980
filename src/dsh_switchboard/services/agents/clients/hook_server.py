"""Takes the events that `codex_hook` sends over loopback, for one run of Codex."""

import asyncio
import hmac
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

from dsh_switchboard.core.foreign_json import read_shallow
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.services.agents.clients.codex_hook import ADDRESS_VARIABLE
from dsh_switchboard.services.agents.clients.process import Json

Reply = Callable[[Json], None]
"""The function that answers a hook, which waits until then."""


class HookServer:
    def __init__(self) -> None:
        self.hear: Callable[[Json, Reply], None] | None = None
        """What is given each event. While it is None, a hook gets no answer."""
        self._secret = secrets.token_hex(16).encode()
        self._callers: set[asyncio.StreamWriter] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[dict[str, str]]:
        """Listen, and yield the variable by which a hook finds this server."""
        with closing(await asyncio.start_server(self._take, "127.0.0.1")) as server:
            try:
                port = server.sockets[0].getsockname()[1]
                yield {ADDRESS_VARIABLE: f"{port}:{self._secret.decode()}"}
            finally:
                for caller in self._callers:
                    caller.close()

    async def _take(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def reply(answer: Json) -> None:
            writer.write(compact_json(answer).encode(errors="replace"))
            writer.close()
            self._callers.remove(writer)

        self._callers.add(writer)
        with suppress(OSError, EOFError):
            is_ours = hmac.compare_digest(await reader.readexactly(len(self._secret)), self._secret)
            if is_ours and (event := await reader.read()) and self.hear:
                self.hear(read_shallow(event), reply)
