"""The base of a Hypothesis state machine whose rules act on a world of its own."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test

from tests.support.memory import MEMORY_FOLDER
from tests.support.world import open_world


class WorldMachine(RuleBasedStateMachine):
    """A subclass closes `stack` in its `teardown`."""

    def __init__(self, new_database, empty_store):
        super().__init__()
        self.stack = ExitStack()
        url = self.stack.enter_context(new_database())
        root = Path(self.stack.enter_context(tempfile.TemporaryDirectory(dir=MEMORY_FOLDER)))
        self.portal = self.stack.enter_context(start_blocking_portal())
        self.world = self.stack.enter_context(
            self.portal.wrap_async_context_manager(open_world(root, url, empty_store))
        )

    def do(self, work, *args, **kwargs):
        async def run():
            result = await work(*args, **kwargs)
            await self.world.settle()
            return result

        return self.portal.call(run)


@pytest.fixture
def run_machine(new_database, empty_store):
    """`run_machine(kind, settings)` tests a `WorldMachine`, with a new store for each example."""

    def run(kind, settings):
        def machine():
            return kind(new_database, empty_store)

        run_state_machine_as_test(machine, settings=settings)

    return run
