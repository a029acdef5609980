"""Runs a peer's tool calls, through the same dispatcher as those of a dsh session.

dsh logs a session's calls and puts its mail into the conversation. No host does that for a peer, so
each call is logged here, and each receipt says how much mail is waiting.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from dsh_switchboard.core.dispatcher import Dispatcher, failure
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import SessionId, new_id
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.peers import log
from dsh_switchboard.services.peers.name_lock import NameLock
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import messages


@dataclass(frozen=True)
class Unread:
    """A count of the messages that wait for a peer."""

    count: int
    newest: int
    """The sequence number of the latest of these messages, or 0 if there are none."""


def unread(tx: Transaction, peer_id: SessionId, *, waking: bool = False) -> Unread:
    """Count the mail that `mailbox_check` would give the peer, which leaves out paused mail.

    With `waking`, count only the mail that should start a turn.
    """
    # These columns decide whether a pause applies, so messages that share them are judged once.
    route = (messages.c.sender, messages.c.domain, messages.c.passes_pause)
    query = select(*route, func.count().label("size"), func.max(messages.c.seq).label("newest"))
    query = query.where(messages.c.status == "pending", messages.c.recipient == peer_id)
    if waking:
        query = query.where(messages.c.delay == "none", messages.c.wakes)
    else:  # Mail that the loop breaker has delayed starts no turn, but can still be read.
        query = query.where(messages.c.delay.in_(("none", "loop")))
    in_force = Pauses(tx)
    peer = roster.get(tx, peer_id)
    groups = [
        group
        for group in tx.execute(query.group_by(*route)).all()
        if group.passes_pause or not in_force.between(group.sender, peer, group.domain)
    ]
    return Unread(
        count=sum(group.size for group in groups),
        newest=max((group.newest for group in groups), default=0),
    )


@dataclass(frozen=True)
class Peer:
    """A peer that this process serves, under the name that `lock` holds."""

    hub: Hub
    dispatcher: Dispatcher[Call]
    lock: NameLock

    @property
    def id(self) -> SessionId:
        return self.lock.id

    async def call(self, tool: str, arguments: object, work: int | None = None) -> dict[str, Any]:
        """Run a tool, and return its receipt with the key `peer` added.

        That key has the caller's id, its count of unread mail, and an id by which a lesson can
        cite this call. `work` is the loop breaker's counter: see `Window.work`.
        """
        try:
            await self.lock.keep()
        except SwitchboardError as error:
            return failure(error)
        call = Call(
            self.hub,
            session_id=self.id,
            role="peer",
            cwd=self.lock.cwd,
            tool=tool,
            call_id=new_id("call"),
            work=work,
        )
        receipt: dict[str, Any] = json.loads(
            await self.dispatcher.dispatch(tool, call, call.role, arguments)
        )
        # The call has had its effect, so its receipt must get through even if the store is down.
        with suppress(SwitchboardError):
            outcome = "ok" if receipt["ok"] else receipt.get("reason", "failed")
            receipt["peer"] = await self.hub.store.write(self._conclude, tool, outcome)
        return receipt

    def _conclude(self, tx: Transaction, tool: str, outcome: str) -> dict[str, object]:
        """Log a finished call, and return the value of its receipt's key `peer`."""
        # `running` is written back unchanged, since only hooks know whether a turn is open. The
        # write is for its side effect, which is to update the time of last activity.
        roster.set_running(tx, self.id, roster.get(tx, self.id).running)
        state: dict[str, object] = {"id": self.id, "unread": unread(tx, self.id).count}
        if tool in self.dispatcher.tools:
            state["evidence"] = f"{self.id}:{log.append(tx, self.id, tool, outcome)}"
        return state
