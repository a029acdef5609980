"""The `plugins` facet."""


class FakePlugins:
    def __init__(self, dsh):
        self.dsh = dsh
