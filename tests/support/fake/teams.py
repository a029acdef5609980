"""The `teams` facet."""


class FakeTeams:
    def __init__(self, dsh):
        self.dsh = dsh
