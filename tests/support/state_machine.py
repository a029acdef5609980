"""The base of a Hypothesis state machine whose rules act on a world of its own."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from hypothesis.stateful import RuleBasedStateMachine

from tests.support.world import open_world


class WorldMachine(RuleBasedStateMachine):
    """A subclass closes `stack` in its `teardown`."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        root = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.portal = self.stack.enter_context(start_blocking_portal())
        self.world = self.stack.enter_context(
            self.portal.wrap_async_context_manager(open_world(root))
        )

    def do(self, work, *args, **kwargs):
        async def run():
            result = await work(*args, **kwargs)
            await self.world.settle()
            return result

        return self.portal.call(run)
