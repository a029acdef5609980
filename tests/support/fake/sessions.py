"""Sessions as dsh keeps them, and the `sessions` facet."""

import uuid
from dataclasses import dataclass, field

from dsh_switchboard.core.clock import now_ms
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.sessions import (
    ArchiveChanged,
    Permissions,
    SessionInfo,
    TitleChanged,
    Woken,
    Workspace,
)

PERMISSIONS = ["read-only", "workspace-write", "danger-full-access"]


@dataclass(eq=False)
class FakeSession:
    """What lives in a dsh home. It outlasts any one host."""

    cwd: str
    id: str = field(default_factory=lambda: f"session-{uuid.uuid4()}")
    title: str | None = None
    parent: str | None = None
    directory: str | None = None
    created_at: int = field(default_factory=now_ms)
    archived: bool = False
    pinned: bool = False
    planning: bool = False
    forked_from: str | None = None
    workspace_id: str | None = None
    preset: str = "standard"
    permission: str = "workspace-write"
    provider: str = "scripted"
    model: str = "deepseek-flash"
    effort: str | None = None
    tools: object = None
    instructions: str = ""
    log: list = field(default_factory=list)
    read: set = field(default_factory=set)
    # The rest is lost when the session is unloaded.
    host: object = None
    running: bool = False
    inbox: list = field(default_factory=list)
    in_transit: set = field(default_factory=set)
    dropped: dict = field(default_factory=dict)
    read_in_turn: list = field(default_factory=list)
    work: int = 0

    def append(self, type, text=""):
        event = {"seq": len(self.log), "type": type, "time": now_ms(), "data": {"text": text}}
        self.log.append(event)
        return event

    def info(self, host):
        return SessionInfo(
            id=self.id,
            created_at=self.created_at,
            cwd=self.cwd,
            directory=self.directory,
            title=self.title,
            parent=self.parent,
            forked_from=self.forked_from,
            loaded=self.host is host,
            running=self.running and self.host is host,
            archived=self.archived,
        )


class FakeSessions:
    def __init__(self, dsh):
        self.dsh = dsh
        self.workspaces = {}

    async def stored(self):
        return [session.info(self.dsh) for session in self.dsh.stored.values()]

    async def loaded(self):
        return [info for info in await self.stored() if info.loaded]

    async def exists(self, session_id):
        return session_id in self.dsh.stored

    async def wake(self, session_id):
        session = self.dsh.stored.get(session_id)
        if session is None:
            raise Refusal("session/not-found", f"No session {session_id}")
        if session.parent:
            raise Refusal("session/agent-busy", "It is a subagent")
        self.dsh.load(session)
        return Woken(provider=session.provider, model=session.model)

    async def set_archived(self, session_id, archived):
        self.dsh.stored[session_id].archived = archived
        ids = [session.id for session in self.dsh.stored.values() if session.archived]
        self.dsh.emit(ArchiveChanged(archived=ids))

    async def workspace_at(self, path):
        return self.workspaces.get(path) and Workspace(id=self.workspaces[path], title=path)

    async def create(self, session_id, cwd, workspace_id, preset):
        if preset not in (None, "standard", "ptc", "minimal", "cordis"):
            raise Refusal("agent-preset/not-found", f"No preset {preset}")
        session = self.dsh.stored.get(session_id) or FakeSession(cwd, session_id)
        session.workspace_id = workspace_id
        session.preset = preset or "standard"
        return self.dsh.load(session).info(self.dsh)

    async def rename(self, session_id, title):
        self.dsh.stored[session_id].title = title
        self.dsh.emit(TitleChanged(session_id=session_id, title=title))

    async def pin(self, session_id):
        self.dsh.stored[session_id].pinned = True

    async def permissions(self, session_id):
        return Permissions(current=self.dsh.loaded(session_id).permission, available=PERMISSIONS)

    async def set_permission(self, session_id, preset):
        if preset not in PERMISSIONS:
            raise Refusal("host-error", f"Unknown preset {preset}")
        self.dsh.loaded(session_id).permission = preset
        return await self.permissions(session_id)
