"""The `plugins` facet. It runs no code: loading is tested in real dsh."""


class FakePlugins:
    def __init__(self, dsh):
        self.running = {}

    async def load(self, entry_id, rows):
        self.running[entry_id] = rows

    async def unload(self, entry_id):
        self.running.pop(entry_id, None)
