"""The `agents` facet."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.agents import Rights, View
from dsh_switchboard.host.sessions import TurnEnded
from tests.support.fake.models import route_of
from tests.support.fake.sessions import FakeSession


class FakeAgents:
    def __init__(self, dsh):
        self.dsh = dsh
        self.writable, self.hidden = {}, {}
        self.confinements = {}
        self.protected = []
        self.rows = {
            "standard": ["bash", "fs"],
            "minimal": ["bash"],
            "cordis": ["bash", "fs", "plugin-manager"],
            "ptc": None,
        }

    async def rights(self, session_id):
        session = self.dsh.loaded(session_id)
        return Rights(route=route_of(session), preset=session.preset, sandbox=session.permission)

    async def presets(self):
        return self.rows

    async def preset_of(self, session_id):
        return self.dsh.find(session_id).preset

    async def switch_preset(self, session_id, preset):
        self.dsh.loaded(session_id).preset = preset
        return preset

    async def is_planning(self, session_id):
        return self.dsh.loaded(session_id).planning

    async def spawn(self, parent_id, child, extra_depth):
        if not self.dsh.mail.has_slot():
            raise Refusal("ACTIVATION_LIMIT_REACHED", "No slot")
        session = FakeSession(self.dsh.loaded(parent_id).cwd, child.id, child.label, parent_id)
        session.preset, session.permission = child.rights.preset, child.rights.sandbox
        session.directory = child.confinement and child.confinement.directory
        self.confinements[child.id] = child.confinement
        if earlier := self.dsh.stored.get(child.history_of):
            session.log, session.read = list(earlier.log), set(earlier.read)
        self.dsh.load(session)
        await self.dsh.models.select(child.id, child.rights.route)
        session.append("user/message", child.prompt)
        self.dsh.set_running(session, True)
        return "prompt-id"

    async def create(self, agent, directory):
        session = FakeSession(directory, agent.id)
        session.preset, session.permission = agent.rights.preset, agent.rights.sandbox
        session.tools, session.instructions = agent.tools, agent.instructions
        self.confinements[agent.id] = agent.confinement
        self.dsh.load(session)

    def _loaded(self, sessions):
        found = filter(None, map(self.dsh.stored.get, sessions))
        return [each for each in found if each.host is self.dsh]

    async def unload(self, sessions):
        for session in self._loaded(sessions):
            if session.tools:
                self.dsh.unload(session)
        found = filter(None, map(self.dsh.stored.get, sessions))
        return [each.id for each in found if not each.tools]

    async def interrupt(self, sessions):
        for session in self._loaded(sessions):
            below = [each.id for each in self.dsh.stored.values() if each.parent == session.id]
            await self.stop(session.id, below)
            if session.running:
                self.dsh.emit(TurnEnded(session_id=session.id, outcome="aborted"))
                self.dsh.set_running(session, False)

    async def allow_writing(self, team, roots):
        self.writable[team] = roots

    async def hide(self, team, directories):
        self.hidden[team] = directories

    async def view(self, session_id):
        if not (own := self.confinements.get(session_id)):
            return View(protected=self.protected)
        shown = dict.fromkeys([own.root, *own.readable], False)
        return View(root=own.root, hidden=dict.fromkeys(own.hidden, True) | shown)

    async def stop(self, parent_id, children):
        for child in map(self.dsh.stored.get, children):
            if child and child.host:
                below = [each.id for each in self.dsh.stored.values() if each.parent == child.id]
                await self.stop(child.id, below)
                self.dsh.unload(child)
