"""No line from the host ends the sidecar, or keeps it from answering the next."""

import io
import json
from contextlib import suppress

import anyio
import pytest

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.entrypoints.sidecar.rpc import Link
from tests.support.fuzzing import as_json, damaged, mutated

FRAMES = [
    {"id": 1, "method": "tool", "params": {"name": "session_send", "arguments": {"text": "Hi"}}},
    {"event": "TitleChanged", "params": {"sessionId": "s", "title": "名字"}},
    {"id": 1, "result": {"items": [1]}},
    {"id": 1, "error": {"reason": "host-error", "message": "No"}},
    {"cancel": 1},
    {"ping": True},
]


async def answers_to(lines):
    """What a link writes that echoes each request, and has one call of its own open."""
    written = io.BytesIO()
    link = Link(io.BytesIO(b"\n".join([*lines, b'{"ping":true}', b""])), written)

    async def echo(method, parameters):
        return parameters

    def hear(name, fields):
        assert not any("\0" in each for each in fields.values() if isinstance(each, str))

    async def call():
        with suppress(SwitchboardError):
            await link.call("sessions.loaded", {})

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call)
        await link.serve(echo, hear, await link.receive())
        tasks.cancel_scope.cancel()
    return [json.loads(line.decode()) for line in written.getvalue().splitlines()]


async def test_whatever_comes_the_next_ping_is_answered(rounds):
    for chance in rounds(200):
        frames = [mutated(chance, each) for each in chance.choices(FRAMES, k=6)]
        lines = [as_json(chance, each) for each in frames]
        lines = [damaged(chance, line) if chance.random() < 0.2 else line for line in lines]

        assert {"pong": True} in await answers_to(lines)


@pytest.mark.parametrize("depth", [300, 1500, 100_000])
async def test_a_request_that_is_nested_too_deeply_is_refused(depth):
    line = b'{"id":7,"method":"tool","params":{"a":"[\\"","b":%s}}' % (b"[" * depth + b"]" * depth)

    (answer,) = [each for each in await answers_to([line]) if each.get("id") == 7]

    assert answer["error"]["reason"] == "invalid-argument"
