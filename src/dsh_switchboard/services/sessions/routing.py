"""Finds the dsh that can serve a call about a session, and carries the call to it.

The functions return a `Host`. If the right dsh is in another process, that `Host` is a proxy: each
call becomes a row in `host_requests`, which the other process answers in `serve`.
"""

import logging
from functools import partial
from typing import Any

import anyio
from sqlalchemy import Row, select

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal, SwitchboardError
from dsh_switchboard.core.ids import ProcessId, new_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.process import Process
from dsh_switchboard.host import proxy
from dsh_switchboard.host.facets import Host
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.processes import host_requests

logger = logging.getLogger(__name__)

PICKUP_SECONDS = 4
"""How long the other process has to take a request before it counts as offline."""
REPLY_SECONDS = 30
"""How long the other process has to answer a request that it has taken."""
_SWEEP_SECONDS = 30


async def host_to_act_on(hub: Hub, session: Session) -> Host:
    """Return the host that has the session loaded, or else one that could load it."""
    if session.role == "peer":
        raise Refusal(
            "api-unavailable", _("{id} is an MCP client, not a dsh session.", id=session.id)
        )
    if session.holder == hub.process.id:
        return hub.host
    if not session.live and session.is_at_home_in(hub.process):
        return hub.host
    alive = await hub.store.read(processes.alive)
    able = [process for process in alive if session.is_at_home_in(process)]
    if not able:
        raise _offline(session.machine, session.id)
    # Prefer the process that has the session loaded.
    answerer = next((each for each in able if each.id == session.holder), able[0])
    return proxy.host_over(partial(_ask, hub, answerer, session.id))


def host_of(hub: Hub, process: Process) -> Host:
    """Return the host of a process, which may be this one."""
    if process.id == hub.process.id:
        return hub.host
    return proxy.host_over(partial(_ask, hub, process, process.name))


async def host_to_read(hub: Hub, session: Session) -> Host:
    """Return a host that can read the session's log, as any in the same dsh home can."""
    if session.is_at_home_in(hub.process):
        return hub.host
    return await host_to_act_on(hub, session)


async def _ask(
    hub: Hub, answerer: Process, about: str, method: str, parameters: dict[str, Any]
) -> Any:
    """Have the process `answerer` call a method of its host, and return the result.

    `about` names the session or the process, for the refusal if no one takes the request.
    """
    request_id = new_id("r")
    this_request = host_requests.c.id == request_id

    def post(tx: Transaction) -> None:
        request = {
            "id": request_id,
            "process": answerer.id,
            "same_home": (answerer.machine, answerer.home)
            == (hub.process.machine, hub.process.home),
            "method": method,
            "parameters": parameters,
            "deadline_at": tx.now + (PICKUP_SECONDS + REPLY_SECONDS) * SECOND_MS,
            "taken": False,
        }
        tx.execute(host_requests.insert(), request)
        tx.notify(f"request:{answerer.id}")

    def replied(tx: Transaction) -> dict[str, Any] | None:
        return tx.execute(select(host_requests.c.reply).where(this_request)).scalar()

    def retract(tx: Transaction) -> bool:
        """Delete the request unless it has been taken, and say whether it was deleted."""
        return bool(
            tx.execute(host_requests.delete().where(this_request, ~host_requests.c.taken)).rowcount
        )

    await hub.store.write(post)
    wait = partial(hub.store.wait_for, replied, f"reply:{request_id}")
    try:
        reply = await wait(seconds=PICKUP_SECONDS)
        if reply is None and await hub.store.write(retract):
            raise _offline(answerer.machine, about)
        reply = reply or await wait(seconds=REPLY_SECONDS)
    finally:
        # The row is deleted at once, because a reply may hold part of a session's log.
        with anyio.CancelScope(shield=True):
            await hub.store.write(lambda tx: tx.execute(host_requests.delete().where(this_request)))
    if reply is None:
        message = _("The other host took the request and never answered: outcome unknown.")
        raise OutcomeUnknown("host-offline", message)
    if "reason" in reply:  # The other host refused: see `_answer`.
        raise Refusal(reply["reason"], reply["message"])
    return reply["result"]


async def serve(hub: Hub) -> None:
    """Answer other processes' requests to this process's host, until cancelled."""
    with hub.store.feed.subscribe(f"request:{hub.process.id}") as requests:
        async with anyio.create_task_group() as answering:
            while True:
                for request in await hub.store.write(_take, hub.process.id):
                    answering.start_soon(_answer, hub, request)
                await requests.wait(_SWEEP_SECONDS)


def _take(tx: Transaction, process_id: ProcessId) -> list[Row[Any]]:
    """Mark the new requests for a process as taken and return them. Expired ones are deleted."""
    tx.execute(host_requests.delete().where(host_requests.c.deadline_at < tx.now))
    mine = (host_requests.c.process == process_id, ~host_requests.c.taken)
    requests = list(tx.execute(select(host_requests).where(*mine)))
    tx.execute(host_requests.update().where(*mine).values(taken=True))
    return requests


async def _answer(hub: Hub, request: Row[Any]) -> None:
    try:
        _require_open_to_asker(hub, request)
        reply = {"result": await proxy.invoke(hub.host, request.method, request.parameters)}
    except SwitchboardError as error:
        reply = {"reason": error.reason, "message": error.message}

    def settle(tx: Transaction) -> None:
        this_request = host_requests.c.id == request.id
        tx.execute(host_requests.update().where(this_request).values(reply=reply))
        tx.notify(f"reply:{request.id}")

    await hub.store.write(settle)


def _require_open_to_asker(hub: Hub, request: Row[Any]) -> None:
    """Refuse a method that is closed to other processes, or a log that is not shared."""
    open_to = proxy.allowed_callers(request.method)
    if open_to is None:
        raise Refusal("restricted", "Only the process that holds the session can do that.")
    if open_to == "shared-logs" and not (request.same_home or hub.settings.sessions.share_logs):
        raise Refusal(
            "logs-not-shared",
            "That session's log is in another dsh home. "
            "Its owner can share it with `[sessions] share_logs = true`.",
        )


def _offline(machine: str, about: str) -> Refusal:
    return Refusal(
        "host-offline",
        _("No dsh on {machine} is running that could serve {about}.", machine=machine, about=about),
    )
