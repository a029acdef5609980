"""The `hints` facet."""


class FakeHints:
    def __init__(self, dsh):
        self.patience_ms = None

    async def watch(self, patience_ms):
        self.patience_ms = patience_ms
