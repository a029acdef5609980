"""The driver for agents that run in Claude Code or Codex."""

import shutil
from dataclasses import dataclass

import anyio

from dsh_switchboard.core import clock
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.agents import Confinement, NewAgent, Rights
from dsh_switchboard.services.agents.clients import records
from dsh_switchboard.services.agents.clients.hosting import Clients
from dsh_switchboard.services.agents.clients.records import Record, RecordFile
from dsh_switchboard.services.agents.driver import Start
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import roster


@dataclass(frozen=True)
class ClientDriver:
    """Drives clients as top-level sessions or, like a team's other members, as subagents.

    A parent's halts and caps then cover the client too.
    """

    hub: Hub
    parent: SessionId | None
    directory: str | None

    @property
    def _clients(self) -> Clients:
        return self.hub.get(Clients)

    async def start(self, agent: NewAgent) -> None:
        client = agent.rights.route.agent
        assert client != "dsh"
        if self.parent:
            await self.hub.store.read(pauses.require_unpaused, self.parent)
        if not await self.hub.host.commands.can_confine():
            message = "Agents need dsh's sandbox, which does not work here. Install bubblewrap."
            raise Refusal("sandbox-unavailable", message)
        record = Record(
            client=client,
            agent=agent,
            confinement=agent.confinement or await self._in_shared_workspace(),
            parent=self.parent,
            created_at=clock.now_ms(),
        )
        folder = records.folder_of(self._clients.dsh_home, agent.id)
        if earlier := records.find(self._clients.dsh_home, agent.history_of or ""):
            shutil.copytree(earlier.folder, folder, ignore=shutil.ignore_patterns("*.json"))
            kept = earlier.record.model_dump(include={"conversation", "length"})
            record = record.model_copy(update=kept)
        file = RecordFile(folder, record)
        file.save()
        session = self._clients.open(file)
        session.load()
        session.go_on()
        await self.hub.events.caught_up()  # The roster must know the new session when this returns.

    async def _in_shared_workspace(self) -> Confinement:
        """Confine an agent that has no copy to where its parent works, or else to the directory."""
        root = directory = self.directory
        if self.parent:
            parent = await self.hub.store.read(roster.get, self.parent)
            root, directory = parent.cwd, parent.works_in
        if not (root and directory):
            raise Refusal(
                "invalid-argument", "A client needs a directory to work in, and there is none."
            )
        return Confinement(root=root, directory=directory, readable=[])

    async def check_start(self, session_id: SessionId) -> Start:
        """Report a start as done once its record is saved, since the rest is done at each load."""
        session = self._clients.find(session_id)
        if session is None:
            return Start.NOT_BEGUN
        session.load()
        session.go_on()
        await self.hub.events.caught_up()
        return Start.DONE

    async def resume(self, session_id: SessionId, rights: Rights) -> None:
        session = self._clients.find(session_id)
        if session is None or session.record.client != rights.route.agent:
            raise Refusal("not-found", f"{rights.route.agent} has no session {session_id}.")
        agent = session.record.agent
        moved = agent.rights.model_copy(update={"route": rights.route})
        session.file.update(agent=agent.model_copy(update={"rights": moved}))
        if not self.parent:
            session.load()
        await self.hub.events.caught_up()

    async def interrupt(self, sessions: list[SessionId]) -> None:
        async with anyio.create_task_group() as interrupting:
            for session in filter(None, map(self._clients.find, sessions)):
                interrupting.start_soon(session.interrupt)

    async def stop(self, sessions: list[SessionId]) -> None:
        await self.interrupt(sessions)
        for session in filter(None, map(self._clients.find, sessions)):
            session.unload()
