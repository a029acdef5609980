"""Decides which notifications are due, and retries them until they are sent.

Nothing queues an alert. Each source function derives from the store the alerts that are true now,
so one that is resolved before it is due is never sent. The table only records how far each alert
has come on its way to each endpoint, so that processes do not repeat each other.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import anyio
from sqlalchemy import select

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import budgets, caps
from dsh_switchboard.services.notifications import sending
from dsh_switchboard.services.notifications.sending import Endpoint, Event
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import alerts

logger = logging.getLogger(__name__)

RETRY_SECONDS = (10, 60, 300, *[900] * 96)
"""The waits between tries. They last a day, so that a night without a network loses no alert.

Each wait starts when the time limit of the previous try, `sending.SECONDS`, is over.
"""
BURST_MS = 3 * SECOND_MS
"""How long a new alert waits, so that others which follow at once share its message."""
CALM_SECONDS = 1.0
"""The shortest pause between two looks at the store, however often that changes."""
_RECHECK_SECONDS = 30
_WARN_AT = 0.8
"""The share of a cap at which the person is warned."""


@dataclass(frozen=True)
class Alert:
    """Something that is true now, and of which the person should be notified once."""

    event: Event
    occasion: object = ""
    """A value that tells this alert from an earlier one about the same thing.

    A cap's is its period and its limit, so a cap that is raised and reached again alerts again.
    """
    wait_ms: int = 0
    """How long the alert must stay true before it is sent."""

    @property
    def key(self) -> str:
        return f"{self.event.kind} {self.event.id} {self.occasion}"


Source = Callable[[Transaction], Iterable[Alert]]


def of_approvals(tx: Transaction) -> Iterator[Alert]:
    """Yield an alert for each open request for approval.

    It leaves out the request's own words, which may quote a message or a command.
    """
    for each in approvals.pending(tx):
        asker = roster.find(tx, each.session)
        text = _(
            "{who} needs your answer ({actions}): switchboard approve {id}",
            who=one_line(asker.name, 40) if asker else each.session,
            actions=", ".join(dict.fromkeys(each.actions)),
            id=each.id,
        )
        yield Alert(Event("approval", each.id, text))


def of_caps(tx: Transaction) -> Iterator[Alert]:
    """Yield an alert for each cap that is reached or nearly so, and each price that a cap lacks."""
    for cap in caps.everything(tx):
        about = {"size": cap.size, "subject": cap.subject, "command": cap.command_to_raise}
        if cap.is_reached:
            text = _("The cap of {size} on {subject} is reached. To go on: {command}", **about)
            yield Alert(Event("cap-reached", cap.id, text), (cap.since, cap.limit))
        elif cap.spent >= cap.limit * _WARN_AT:
            text = _("80% of the cap of {size} on {subject} is spent.", **about)
            yield Alert(Event("cap-warning", cap.id, text), (cap.since, cap.limit))
    for held in interruptions.everything(tx).values():
        if route := held.unpriced:
            text = _("{route} has no price, so a cap or a budget holds its sessions.", route=route)
            yield Alert(Event("no-price", route, text), (held.session, held.at))


@dataclass(frozen=True)
class _Delivery:
    """One alert's progress toward one endpoint. Processes may have different endpoints."""

    alert: str
    """The `Alert.key`."""
    endpoint: str
    """The endpoint's id, a short hash of its URL or command."""
    tries: int = 0
    due_at: int = 0
    sent: bool = False
    """Whether no more tries are due, because one succeeded or the last has been made."""

    @property
    def key(self) -> str:
        """The key of its row, such as `approval a-1b2c3 |9f86d081|2`, which `_deliveries` reads."""
        return f"{self.alert}|{self.endpoint}|{self.tries}"


def _deliveries(tx: Transaction) -> dict[str, _Delivery]:
    """Return the stored deliveries by their rows' keys.

    A key that cannot be parsed gives a delivery of no alert, which is then deleted as obsolete.
    """
    found = {}
    for row in tx.execute(select(alerts)):
        parts = re.fullmatch(r"(.*)\|(\w+)\|(\d+)", row.key, re.DOTALL)
        alert, endpoint, tries = parts.groups() if parts else ("", "", "0")
        found[row.key] = _Delivery(alert, endpoint, int(tries), row.due_at, row.sent)
    return found


def _delete(tx: Transaction, keys: list[str]) -> None:
    tx.execute(alerts.delete().where(alerts.c.key.in_(keys)))


def _insert(tx: Transaction, each: _Delivery) -> None:
    tx.execute(alerts.insert(), {"key": each.key, "due_at": each.due_at, "sent": each.sent})


class _Agenda:
    """A comparison of the alerts that are true now with the stored deliveries.

    `obsolete` has the keys of rows whose alert has ended. `new` has the deliveries to this
    process's endpoints that have no row yet, and `unsent` all those that are still to be sent.
    """

    def __init__(self, tx: Transaction, sources: Sequence[Source], endpoints: list[str]) -> None:
        self.current = {each.key: each for source in sources for each in source(tx)}
        rows = _deliveries(tx)
        # An alert that has ended is forgotten, so that it is sent again if it comes back.
        self.obsolete = [key for key, each in rows.items() if each.alert not in self.current]
        known = {(each.alert, each.endpoint) for each in rows.values()}
        self.new = [
            _Delivery(key, endpoint, due_at=tx.now + alert.wait_ms + BURST_MS)
            for key, alert in self.current.items()
            for endpoint in endpoints
            if (key, endpoint) not in known
        ]
        self.unsent = [
            each
            for each in (*rows.values(), *self.new)
            if not each.sent and each.endpoint in endpoints and each.alert in self.current
        ]
        self.is_due = any(each.due_at <= tx.now for each in self.unsent)


_Message = tuple[list[Event], list[str]]
"""The events to send in one message, and the keys of their rows."""


def _take_due(
    tx: Transaction, sources: Sequence[Source], endpoints: list[str], is_last_chance: bool = False
) -> dict[str, _Message]:
    """Return the message that is due for each endpoint, and schedule its retry in advance.

    Other processes therefore leave it alone now, and any of them tries again if this one dies.
    With `is_last_chance`, a new alert does not wait for others to share its message.
    """
    agenda = _Agenda(tx, sources, endpoints)
    messages: dict[str, _Message] = {}
    _delete(tx, agenda.obsolete)
    for each in agenda.new:
        _insert(tx, each)
    if not (agenda.is_due or is_last_chance):
        return messages
    burst = [each for each in agenda.unsent if each.due_at <= tx.now + BURST_MS]
    # A row's key includes its count of tries, so each row is deleted and inserted anew.
    _delete(tx, [each.key for each in burst])
    for each in sorted(burst, key=attrgetter("key")):
        is_last = each.tries >= len(RETRY_SECONDS)
        seconds = 0 if is_last else sending.SECONDS + RETRY_SECONDS[each.tries]
        due_at = tx.now + seconds * SECOND_MS
        tried = replace(each, tries=each.tries + 1, due_at=due_at, sent=is_last)
        _insert(tx, tried)
        events, keys = messages.setdefault(each.endpoint, ([], []))
        keys.append(tried.key)
        event = agenda.current[each.alert].event
        if event not in events:
            events.append(event)
    return messages


def _mark_sent(tx: Transaction, keys: list[str]) -> None:
    tx.execute(alerts.update().where(alerts.c.key.in_(keys)).values(sent=True))


async def _deliver(hub: Hub, endpoint: Endpoint, events: list[Event], keys: list[str]) -> None:
    if problem := await sending.attempt(endpoint.send, events):
        logger.warning("notification endpoint=%r failed: %s", endpoint.name, problem)
        return
    # Without the shield, an exit at this moment would cause the message to be sent again.
    with anyio.CancelScope(shield=True):
        await hub.store.write(_mark_sent, keys)


async def run(hub: Hub, sources: Sequence[Source]) -> None:
    """Send alerts as they fall due, until cancelled. Return at once if no endpoint is set."""
    endpoints = sending.endpoints_by_id(hub.settings.notify)
    if not endpoints:
        return
    with (
        speaking(hub.settings.language),
        hub.store.feed.subscribe("approvals", budgets.TOPIC, "holds", "team:") as changes,
    ):
        async with anyio.create_task_group() as outgoing:
            while True:
                agenda = await hub.store.read(_Agenda, sources, list(endpoints))
                if agenda.obsolete or agenda.new or agenda.is_due:
                    due = await hub.store.write(_take_due, sources, list(endpoints))
                    for id_, (events, keys) in due.items():
                        outgoing.start_soon(_deliver, hub, endpoints[id_], events, keys)
                await anyio.sleep(CALM_SECONDS)
                await changes.wait(2 * CALM_SECONDS if agenda.unsent else _RECHECK_SECONDS)


async def send_last(hub: Hub, sources: Sequence[Source]) -> None:
    """Send what is due, and wait for that. This is for a process that may be the last to exit."""
    endpoints = sending.endpoints_by_id(hub.settings.notify)
    if not endpoints:
        return
    with speaking(hub.settings.language):
        due = await hub.store.write(_take_due, sources, list(endpoints), is_last_chance=True)
        async with anyio.create_task_group() as outgoing:
            for id_, (events, keys) in due.items():
                outgoing.start_soon(_deliver, hub, endpoints[id_], events, keys)


def forget(tx: Transaction, id_: str) -> None:
    """Forget the alerts about the thing with this id, so that they can be sent again.

    Call it when a condition ends that may begin again before any process has noticed the gap.
    """
    keys = []
    for key, delivery in _deliveries(tx).items():
        _kind, _space, id_and_occasion = delivery.alert.partition(" ")
        if id_and_occasion.startswith(f"{id_} "):
            keys.append(key)
    _delete(tx, keys)


def prune(tx: Transaction, before: int, current: Iterable[Alert]) -> int:
    """Delete the old deliveries whose alerts are not in `current`, and return how many."""
    still_true = {each.key for each in current}
    rows = _deliveries(tx).items()
    obsolete = [key for key, each in rows if each.due_at <= before and each.alert not in still_true]
    _delete(tx, obsolete)
    return len(obsolete)
