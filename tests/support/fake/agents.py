"""The `agents` facet."""


class FakeAgents:
    def __init__(self, dsh):
        self.dsh = dsh
