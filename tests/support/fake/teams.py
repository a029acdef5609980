"""The `teams` facet. Briefs are the shim's work, and are tested in real dsh."""

import anyio


class FakeTeams:
    def __init__(self, dsh):
        self.watched = {}

    async def watch(self, watched):
        self.watched[watched.team] = watched

    async def next_input(self, session_id):
        await anyio.sleep_forever()
