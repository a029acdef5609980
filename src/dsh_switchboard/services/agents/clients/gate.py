"""Holds a client's next request while a halt, a cap, a budget or a missing price covers it.

dsh's gate counts its allowances down by itself. This one asks the store before each request, once
the last request has been counted there. While the store cannot say, it holds.
"""

from dataclasses import replace

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.holds import HoldsChanged
from dsh_switchboard.services.agents.clients.meter import Meter
from dsh_switchboard.services.holds import applied
from dsh_switchboard.services.holds.holds import Hold, Holds
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import budgets, prices
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_RECHECK_SECONDS = 2
_TOPICS = ("pauses", "caps", budgets.TOPIC, applied.TOPIC)


class Gate:
    def __init__(self, hub: Hub, session_id: SessionId, meter: Meter) -> None:
        self._hub = hub
        self._session_id = session_id
        self._meter = meter
        self.is_halted = False
        """Whether the last orders halt the session. They can have halts that the store lacks."""
        self._parked: dict[object, str | None] = {}
        """An entry for each request that is held, with its route if that lacks a price."""

    @property
    def holds_any(self) -> bool:
        return bool(self._parked)

    @property
    def unpriced(self) -> str | None:
        return next(filter(None, self._parked.values()), None)

    async def wait(self, route: str) -> None:
        """Return once a request to this model may start."""
        hub, request = self._hub, object()
        with hub.store.feed.subscribe(*_TOPICS) as changes:
            try:
                while True:
                    try:
                        hold = await self.hold_on(route)
                    except SwitchboardError:
                        await anyio.sleep(_RECHECK_SECONDS)
                        continue
                    if hold is None and not self.is_halted:
                        return
                    unpriced = hold.unpriced if hold else None
                    if self._parked.get(request, "") != unpriced:
                        self._parked[request] = unpriced
                        hub.events.publish(HoldsChanged())
                    await changes.wait(_RECHECK_SECONDS)
            finally:
                if self._parked.pop(request, "") != "":
                    hub.events.publish(HoldsChanged())

    async def hold_on(self, route: str) -> Hold | None:
        """Return what the store has against a request to this model, with all spending counted."""
        await self._hub.events.caught_up()
        await self._meter.save()
        return await self._hub.store.read(self._hold, route)

    def _hold(self, tx: Transaction, route: str) -> Hold | None:
        session = replace(roster.get(tx, self._session_id), running=True)
        holds = Holds(tx)
        hold = holds.on(session, unpriced_route=route)
        # Prices are slow to load, so the model's is looked up only under a limit in dollars.
        if hold and hold.unpriced and prices.of(self._hub.settings, route):
            return None if hold.only_lacks_price else replace(hold, unpriced=None)
        return hold
