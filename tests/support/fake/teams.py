"""The `teams` facet. Briefs are the shim's work, and are tested in real dsh."""

import anyio


class FakeTeams:
    def __init__(self, dsh):
        self.watched = []

    async def watch(self, teams):
        self.watched = teams

    async def next_input(self, session_id):
        await anyio.sleep_forever()
