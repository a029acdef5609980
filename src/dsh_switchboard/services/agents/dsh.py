"""The drivers for agents that run in dsh: as a session's subagents, or as top-level sessions."""

from dataclasses import dataclass

from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.agents import NewAgent, Rights
from dsh_switchboard.services.agents.driver import Driver, Start
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Hub

# dsh's default lets only a top-level session have subagents. A team's members need theirs too.
_EXTRA_DEPTH = 1

READING_TOOLS = ("read", "read_image", "glob", "grep", "bash", "pwsh")
"""The tools of dsh's `standard` preset with which an agent studies code. One shell is offered."""
EDITING_TOOLS = (*READING_TOOLS, "write", "edit", "job_list", "job_output", "job_kill")
"""The tools with which an agent also changes code, and follows its background commands."""


def driver(hub: Hub, parent: SessionId | None, directory: str | None = None) -> Driver:
    """Return the driver for a session's subagents or, with no parent, for top-level sessions.

    A subagent works where its parent does. `directory` is needed to start a top-level session.
    """
    return Subagents(hub, parent) if parent else TopLevelSessions(hub, directory)


@dataclass(frozen=True)
class Subagents:
    """Drives the subagents of one session. dsh reaches them only while that parent is loaded."""

    hub: Hub
    parent: SessionId

    async def start(self, agent: NewAgent) -> None:
        await self.spawn(agent)

    async def spawn(self, agent: NewAgent) -> str:
        """Start a subagent unless its parent is paused, and return the id of its first prompt."""
        hub = self.hub
        await hub.store.read(pauses.require_unpaused, self.parent)
        try:
            return await hub.host.agents.spawn(self.parent, agent, _EXTRA_DEPTH)
        except Refusal as refusal:
            if refusal.reason == "ACTIVATION_LIMIT_REACHED":
                raise Refusal(
                    "no-free-slot",
                    "dsh runs as many subagents for this session as it allows. "
                    "Try again when one has finished.",
                ) from None
            raise
        except OutcomeUnknown as error:
            # The subagent may have started. The caller is told that it has not, so it is stopped.
            await self.stop([agent.id])
            raise Refusal(error.reason, f"The subagent did not start: {error.message}") from None
        finally:
            await hub.events.caught_up()  # The roster must know the new session when this returns.

    async def check_start(self, session_id: SessionId) -> Start:
        host = self.hub.host
        if not await host.sessions.exists(session_id):
            return Start.NOT_BEGUN
        # The sandbox is set before a subagent is loaded, and before anything enters its log. So
        # either of those shows that the start was complete.
        is_loaded = any(each.id == session_id for each in await host.sessions.loaded())
        if is_loaded or (await host.logs.transcript(session_id, 1, 1)).total:
            return Start.DONE
        return Start.HALF_DONE

    async def resume(self, session_id: SessionId, rights: Rights) -> None:
        """Only check that the subagent exists. Mail loads it, and dsh cannot change its model."""
        if not await self.hub.host.sessions.exists(session_id):
            raise Refusal("not-found", f"dsh has no session {session_id}.")

    async def interrupt(self, sessions: list[SessionId]) -> None:
        """Unload the subagents, which also ends all that they started. Mail loads them again."""
        await self.hub.host.agents.stop(self.parent, sessions)

    async def stop(self, sessions: list[SessionId]) -> None:
        """Unload the subagents. Nothing but mail loads one, and the caller withdraws that."""
        await self.interrupt(sessions)


@dataclass(frozen=True)
class TopLevelSessions:
    """Drives sessions that have no parent, which are the agents of a run.

    They are given no first prompt. It would look like one that the person typed, and such a prompt
    gets a turn even under a halt. So everything comes to them as mail.
    """

    hub: Hub
    directory: str | None

    async def start(self, agent: NewAgent) -> None:
        directory = agent.confinement.directory if agent.confinement else self.directory
        assert directory
        try:
            await self.hub.host.agents.create(agent, directory)
            await self.hub.host.models.select(agent.id, agent.rights.route)
            await self.hub.host.sessions.rename(agent.id, agent.label)
        except (Refusal, OutcomeUnknown) as error:
            # A session that was half set up is put away, so that the caller can give the agent up.
            if await self.hub.host.sessions.exists(agent.id):
                await self.stop([agent.id])
            raise Refusal(error.reason, f"The session did not start: {error.message}") from None
        finally:
            await self.hub.events.caught_up()

    async def check_start(self, session_id: SessionId) -> Start:
        """Never report a start as done: it takes several calls, so the model may not be set."""
        exists = await self.hub.host.sessions.exists(session_id)
        return Start.HALF_DONE if exists else Start.NOT_BEGUN

    async def resume(self, session_id: SessionId, rights: Rights) -> None:
        try:
            await self.hub.host.sessions.wake(session_id)
            await self.hub.host.models.select(session_id, rights.route)
        except OutcomeUnknown as error:
            raise Refusal(error.reason, f"The session did not load: {error.message}") from None
        finally:
            await self.hub.events.caught_up()

    async def interrupt(self, sessions: list[SessionId]) -> None:
        await self.hub.host.agents.interrupt(sessions)

    async def stop(self, sessions: list[SessionId]) -> None:
        """Interrupt the sessions, unload those that have a toolset, and archive the others.

        A run has a session for each task, so it cannot keep them in memory. The others may be open
        in the person's browser, and an archived session starts no more turns.
        """
        await self.interrupt(sessions)
        for session_id in await self.hub.host.agents.unload(sessions):
            await self.hub.host.sessions.set_archived(session_id, True)
