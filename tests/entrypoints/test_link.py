"""The sidecar's end of the pipe to dsh."""

import io

import anyio
import pytest

from dsh_switchboard.core.errors import OutcomeUnknown
from dsh_switchboard.entrypoints.sidecar import rpc


async def test_a_call_that_cannot_be_cancelled_ends_when_the_host_has_gone(monkeypatch):
    """Or the sidecar of a killed dsh would never exit."""
    monkeypatch.setattr(rpc, "_EXIT_GRACE_SECONDS", 0)
    link, reasons = rpc.Link(io.BytesIO(), io.BytesIO()), []

    async def answer(method, request):
        with anyio.fail_after(10, shield=True):
            for call in ("made before the end", "made after it"):
                with pytest.raises(OutcomeUnknown) as unknown:
                    await link.call(call, {})
                reasons.append(unknown.value.reason)

    await link.serve(answer, print, {"id": 1, "method": "tool", "params": {}})

    assert reasons == ["host-offline"] * 2
