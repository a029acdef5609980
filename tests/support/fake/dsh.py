"""A stand-in for one dsh process. tests/contract holds it to the real one's behaviour."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host import proxy
from dsh_switchboard.host.sessions import RunningChanged, SessionLoaded, SessionUnloaded
from tests.support.fake.agents import FakeAgents
from tests.support.fake.commands import FakeCommands
from tests.support.fake.edits import FakeEdits
from tests.support.fake.hints import FakeHints
from tests.support.fake.holds import FakeHolds
from tests.support.fake.logs import FakeLogs
from tests.support.fake.mail import FakeDialogs, FakeMail
from tests.support.fake.models import FakeModels
from tests.support.fake.plugins import FakePlugins
from tests.support.fake.sessions import FakeSessions
from tests.support.fake.skills import FakeSkills
from tests.support.fake.teams import FakeTeams


class FakeDsh:
    def __init__(self, stored):
        self.stored = stored  # The dsh home's sessions by id, shared between its hosts.
        self.emit = lambda event: None
        self.calls = []
        self.faults = {}  # "facet.method" to `async (call) -> result`, which runs in its place.
        self.sessions = FakeSessions(self)
        self.mail = FakeMail(self)
        self.logs = FakeLogs(self)
        self.holds = FakeHolds(self)
        self.dialogs = FakeDialogs(self)
        self.models = FakeModels(self)
        self.agents = FakeAgents(self)
        self.commands = FakeCommands(self)
        self.teams = FakeTeams(self)
        self.skills = FakeSkills(self)
        self.hints = FakeHints(self)
        self.edits = FakeEdits()
        self.plugins = FakePlugins(self)

    async def transport(self, method, parameters):
        """Calls cross as JSON here too, so the fake checks the same types as the shim."""
        self.calls.append((method, parameters))

        def call():
            return proxy.invoke(self, method, parameters)

        return await (self.faults[method](call) if method in self.faults else call())

    def fail(self, method, reason="host-error"):
        """Make a host method refuse from now on."""

        async def refuse(call):
            raise Refusal(reason, f"{method} failed")

        self.faults[method] = refuse

    def find(self, session_id):
        if session_id not in self.stored:
            raise Refusal("SESSION_QUERY_SESSION_NOT_FOUND", f"No session {session_id}")
        return self.stored[session_id]

    def loaded(self, session_id):
        session = self.stored.get(session_id)
        if session is None or session.host is not self:
            raise Refusal("session-offline", f"{session_id} is not loaded in this dsh.")
        return session

    def load(self, session):
        if session.host not in (None, self):
            raise Refusal("session/writer-held", "Another process holds the session")
        self.stored[session.id] = session
        if session.host is None:
            session.host = self
            self.emit(SessionLoaded(session=session.info(self)))
        return session

    def unload(self, session):
        session.host, session.running = None, False
        session.inbox, session.in_transit, session.dropped = [], set(), {}
        session.read_in_turn = []
        self.emit(SessionUnloaded(session_id=session.id))

    def set_running(self, session, running):
        if session.running != running:
            session.running = running
            self.emit(RunningChanged(session_id=session.id, running=running))
            self.holds.changed()
