"""The `commands` facet. It really runs them, but with no sandbox: that is tested in real dsh."""

from dsh_switchboard.services.workspaces.commands import run_directly


class FakeCommands:
    def __init__(self, dsh):
        self.has_sandbox = True
        self.ran = []

    async def can_confine(self):
        return self.has_sandbox

    async def run(self, command):
        self.ran.append(command)
        return await run_directly(command)
