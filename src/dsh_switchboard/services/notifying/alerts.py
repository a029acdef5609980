"""Each alert is worked out from the store, and is sent once if it is still true when it is due."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import anyio
from sqlalchemy import select

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.authority import approvals
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.notifying import sending
from dsh_switchboard.services.notifying.sending import Event
from dsh_switchboard.services.pauses import interruptions
from dsh_switchboard.services.presence import roster
from dsh_switchboard.services.usage import budgets, caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import alerts

BURST_MS = 3 * SECOND_MS
CALM_SECONDS = 1.0
_RECHECK_SECONDS = 30
_WARN_AT = 0.8


@dataclass(frozen=True)
class Alert:
    event: Event
    occasion: object = ""
    """Tells it from an earlier alert about the same thing."""
    wait_ms: int = 0

    @property
    def key(self) -> str:
        return f"{self.event.kind} {self.event.id} {self.occasion}"


Source = Callable[[Transaction], Iterable[Alert]]


def of_approvals(tx: Transaction) -> Iterator[Alert]:
    """Without the request's own words, which may quote a message or a command."""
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
    for cap in caps.everything(tx):
        about = {"size": cap.size, "subject": cap.subject, "command": cap.raising}
        if cap.is_reached:
            text = _("The cap of {size} on {subject} is reached. To go on: {command}", **about)
            yield Alert(Event("cap-reached", cap.id, text), (cap.since, cap.limit))
        elif cap.spent >= cap.limit * _WARN_AT:
            text = _("80% of the cap of {size} on {subject} is spent.", **about)
            yield Alert(Event("cap-warning", cap.id, text), (cap.since, cap.limit))
    for route in set(interruptions.unpriced(tx).values()):
        text = _("{route} has no price, so a cap in dollars holds its sessions.", route=route)
        yield Alert(Event("no-price", route, text))


def _take_due(tx: Transaction, current: list[Alert]) -> tuple[list[Event], int | None]:
    """Marks them as sent, so that no other process sends them. Also says when more are due."""
    by_key = {each.key: each for each in current}
    rows = {row.key: row for row in tx.execute(select(alerts))}
    tx.execute(alerts.delete().where(alerts.c.key.not_in(by_key), ~alerts.c.sent))
    due_at = {key: rows[key].due_at for key in by_key if key in rows and not rows[key].sent}
    for key in by_key.keys() - rows.keys():
        due_at[key] = tx.now + by_key[key].wait_ms + BURST_MS
        tx.execute(alerts.insert(), {"key": key, "due_at": due_at[key], "sent": False})
    first = min(due_at.values(), default=None)
    if first is None or first > tx.now:
        return [], first
    burst = [key for key, at in due_at.items() if at <= tx.now + BURST_MS]
    tx.execute(alerts.update().where(alerts.c.key.in_(burst)).values(sent=True))
    return [by_key[key].event for key in sorted(burst)], tx.now


def _current(tx: Transaction, sources: Sequence[Source]) -> tuple[list[Alert], bool]:
    """The alerts that are true now, and whether any row has to change."""
    found = [each for source in sources for each in source(tx)]
    sent = {row.key: row.sent for row in tx.execute(select(alerts))}
    return found, not (all(sent.values()) and all(each.key in sent for each in found))


async def run(hub: Hub, sources: Sequence[Source]) -> None:
    notify = hub.settings.notify
    if not (notify.urls or notify.command):
        return
    with (
        speaking(hub.settings.language),
        hub.store.feed.subscribe("approvals", budgets.TOPIC, "holds", "team:") as changes,
    ):
        async with anyio.create_task_group() as outgoing:
            while True:
                current, has_news = await hub.store.read(_current, sources)
                events, next_at = (
                    await hub.store.write(_take_due, current) if has_news else ([], None)
                )
                if events:
                    outgoing.start_soon(sending.keep_trying, notify, events)
                await anyio.sleep(CALM_SECONDS)
                await changes.wait(_RECHECK_SECONDS if next_at is None else 2 * CALM_SECONDS)


def prune(tx: Transaction, before: int, current: Iterable[Alert]) -> int:
    over = (alerts.c.due_at <= before, alerts.c.key.not_in([each.key for each in current]))
    return tx.execute(alerts.delete().where(*over)).rowcount
