"""The `skills` facet."""


class FakeSkills:
    def __init__(self, dsh):
        self.dsh = dsh
