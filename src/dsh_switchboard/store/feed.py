"""Wakes the tasks of this process that wait for a change in the store.

A waiter subscribes, reads the state, and then waits, so that no change slips between. A topic is a
word such as `pauses`, or has the form `word:id`. A subscription to `word:` hears of every id.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import anyio


class Subscription:
    """The topics that have changed since one waiter last looked."""

    def __init__(self) -> None:
        self._topics: set[str] = set()
        self._changed = anyio.Event()

    def add(self, topic: str) -> None:
        self._topics.add(topic)
        self._changed.set()

    async def wait(self, seconds: float | None = None) -> set[str]:
        """Wait for a change, and return the topics that changed, or none if the time ran out."""
        with anyio.move_on_after(seconds):
            await self._changed.wait()
        topics = self._topics
        self._topics = set()
        self._changed = anyio.Event()
        return topics


class Feed:
    def __init__(self) -> None:
        self._subscribers: defaultdict[str, set[Subscription]] = defaultdict(set)

    @contextmanager
    def subscribe(self, *topics: str) -> Iterator[Subscription]:
        subscription = Subscription()
        for topic in topics:
            self._subscribers[topic].add(subscription)
        try:
            yield subscription
        finally:
            for topic in set(topics):
                self._subscribers[topic].discard(subscription)
                if not self._subscribers[topic]:
                    del self._subscribers[topic]

    def publish(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for_every_id = topic.partition(":")[0] + ":"
            for key in (topic, for_every_id):
                for subscription in self._subscribers.get(key, ()):
                    subscription.add(topic)

    def publish_all(self) -> None:
        """Wake everyone, after changes may have been missed."""
        self.publish(list(self._subscribers))
