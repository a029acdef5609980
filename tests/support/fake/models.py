"""The `models` facet."""


class FakeModels:
    def __init__(self, dsh):
        self.dsh = dsh
