"""The link between the sidecar and the shim: calls in both directions over a pair of pipes.

Each line is one JSON object, called a frame. A frame is a call, a reply, an event, a ping, or the
cancellation of a call.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, BinaryIO

import anyio
from anyio import to_thread

from dsh_switchboard.core.errors import OutcomeUnknown, Refusal, SwitchboardError
from dsh_switchboard.core.foreign_json import TooDeep, read_json, storable
from dsh_switchboard.core.text import compact_json, shorten

logger = logging.getLogger(__name__)

FRAME_LIMIT_BYTES = 16 * 1024 * 1024
# An error's message is cut to this many characters, since it may quote a frame of the largest size.
_MESSAGE_LIMIT = 100_000
_EXIT_GRACE_SECONDS = 1

Frame = dict[str, Any]


@dataclass
class _Pending:
    """A call of ours that waits for the shim's reply."""

    done: anyio.Event = field(default_factory=anyio.Event)
    reply: Frame = field(default_factory=dict)


class Link:
    """The sidecar's end of the link."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._ids = count(1)
        self._pending: dict[int, _Pending] = {}
        """Our calls that have no reply yet, by id."""
        self._serving: dict[int, anyio.CancelScope] = {}
        """The shim's calls that are being answered, by id, each with a way to cancel it."""
        self._reader = anyio.CapacityLimiter(1)
        """A thread allowance for reading alone, so that busy worker threads never delay a frame."""
        self._has_ended = False

    async def receive(self) -> Frame | None:
        """Return the next frame, or None once dsh has gone."""
        while True:
            line = await to_thread.run_sync(
                self._incoming.readline, abandon_on_cancel=True, limiter=self._reader
            )
            if not line.endswith(b"\n"):  # A host that is killed in mid-write leaves half a line.
                return None
            if (frame := self._read(line)) is not None:
                return frame

    def _read(self, line: bytes) -> Frame | None:
        """Parse a line as a frame, or return None if it must be skipped.

        A frame can hold whatever a model wrote. A bad one must not raise, since that would end the
        calls of every session.
        """
        try:
            frame = read_json(line)
        except TooDeep as error:
            # The parts that were too deep are lost. A call is refused, since it must not run with
            # a part of its arguments. Any other frame is used without them.
            frame = error.shallow
            match frame:
                case {"id": int(), "method": str()}:
                    self.refuse(frame, Refusal("invalid-argument", f"Nothing was done: {error}."))
                    return None
        except ValueError:
            frame = None
        if isinstance(frame, dict):
            return frame
        logger.error("a line from the host is not a frame")
        return None

    def send(self, **frame: object) -> None:
        line = compact_json(frame).encode() + b"\n"
        if len(line) > FRAME_LIMIT_BYTES:
            raise Refusal("too-large", "That is over the 16 MiB limit for one call to the host.")
        with suppress(OSError):  # The host has gone, and `receive` is about to say so.
            self._outgoing.write(line)
            self._outgoing.flush()

    def refuse(self, request: Frame, error: SwitchboardError) -> None:
        """Reply to one of the shim's calls with an error."""
        message = shorten(error.message, _MESSAGE_LIMIT)
        self.send(id=request["id"], error={"reason": error.reason, "message": message})

    async def call(self, method: str, parameters: dict[str, Any]) -> Any:
        """Call a method of the shim, and return its result. If cancelled, cancel it there too."""
        call_id = next(self._ids)
        pending = _Pending()
        self._pending[call_id] = pending
        try:
            self.send(id=call_id, method=method, params=parameters)
            if not self._has_ended:
                await pending.done.wait()
            if not pending.reply:
                # dsh has gone, so the sidecar is about to exit, which cancels most callers. This
                # wait lets that happen first, so that they do not record the exit as a failure.
                await anyio.sleep(_EXIT_GRACE_SECONDS)
                raise OutcomeUnknown("host-offline", "dsh has gone, and the outcome is unknown.")
        except anyio.get_cancelled_exc_class():
            self.send(cancel=call_id)
            raise
        finally:
            del self._pending[call_id]
        match pending.reply:
            case {"error": {"reason": str(reason), "message": str(message)}}:
                raise Refusal(reason, message)
            case {"error": _}:
                raise OutcomeUnknown("host-error", "The host's answer cannot be read.")
        return pending.reply.get("result")

    async def serve(
        self,
        answer: Callable[[str, Frame], Awaitable[object]],
        hear: Callable[[str, Frame], None],
        frame: Frame | None,
    ) -> None:
        """Handle `frame`, and then every further frame until dsh goes.

        `answer` runs each call in a task of its own, since it may call the shim in turn. `hear`
        gets each event.
        """
        async with anyio.create_task_group() as tasks:
            while frame is not None:
                match frame:
                    case {"event": str(name), "params": dict(fields)}:
                        hear(name, storable(fields))  # A model's last words may hold a NUL.
                    case {"ping": _}:
                        self.send(pong=True)
                    case {"cancel": int(id_)}:
                        if scope := self._serving.get(id_):
                            scope.cancel()
                    case {"id": int(id_), "method": _}:  # This is a call from the shim.
                        if id_ not in self._serving:
                            self._serving[id_] = anyio.CancelScope()
                            tasks.start_soon(self._answer, answer, frame)
                    case {"id": int(id_)}:  # This is the reply to a call of ours.
                        if pending := self._pending.get(id_):
                            pending.reply = frame
                            pending.done.set()
                    case _:
                        logger.error("a frame from the host is of no known kind")
                frame = await self.receive()
            # dsh has gone. Its calls are abandoned, and ours stop waiting for a reply.
            tasks.cancel_scope.cancel()
            self._has_ended = True
            for pending in self._pending.values():
                pending.done.set()

    async def _answer(
        self, answer: Callable[[str, Frame], Awaitable[object]], request: Frame
    ) -> None:
        try:
            with self._serving[request["id"]]:
                result = await answer(request["method"], request["params"])
                self.send(id=request["id"], result=result)
        except SwitchboardError as error:
            self.refuse(request, error)
        except Exception:
            logger.exception("method=%s failed", request["method"])
            message = "Switchboard failed, and the outcome is unknown. See its log."
            self.refuse(request, OutcomeUnknown("internal-error", message))
        finally:
            del self._serving[request["id"]]
