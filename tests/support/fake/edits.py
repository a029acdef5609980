"""The `edits` facet. Refusing an edit is the shim's work, and is tested in real dsh."""


class FakeEdits:
    rules = None

    async def apply(self, rules):
        self.rules = rules
