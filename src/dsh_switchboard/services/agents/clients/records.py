"""What is kept of a client's session, in dsh's home, so that it outlasts a restart."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from dsh_switchboard.core.agents import Client
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.core.tools import Role
from dsh_switchboard.host.agents import Confinement, NewAgent
from dsh_switchboard.host.sessions import SessionInfo
from dsh_switchboard.host.wire import Data

FOLDER = "switchboard-clients"
_NAME = "session.json"
_ID = re.compile(r"[0-9a-f-]{36}")


class Record(Data):
    client: Client
    agent: NewAgent
    confinement: Confinement
    """The agent's own confinement or, if it has none, one to the workspace that it shares."""
    parent: SessionId | None
    created_at: int
    loaded_in: ProcessId | None = None
    """The dsh that has the session loaded. A new sidecar of that dsh loads it again."""
    conversation: str | None = None
    """The client's own id for the conversation, once that has begun."""
    length: int = 0
    """The conversation's length in tokens after its last turn, for estimates."""
    work: int = 0
    """How many of its own tools the agent has used. The loop breaker looks for a change."""
    stopped_mail: list[str] = []
    """The ids of the mail that the last failed turn has left unread."""

    @property
    def lineage(self) -> list[SessionId]:
        return [self.agent.id, *filter(None, [self.parent])]

    @property
    def role(self) -> Role:
        return "subagent" if self.parent else "session"

    @property
    def may_edit(self) -> bool:
        return self.agent.rights.sandbox != "read-only"

    def may_call(self, tool: str) -> bool:
        return self.agent.tools is None or tool in self.agent.tools.allowed

    @property
    def info(self) -> SessionInfo:
        """The session as the roster lists it while it is not loaded."""
        return SessionInfo(
            id=self.agent.id,
            created_at=self.created_at,
            cwd=self.confinement.directory,
            directory=self.confinement.directory,
            title=self.agent.label,
            parent=self.parent,
            client=self.client,
        )


@dataclass
class RecordFile:
    """A record, with the session's own folder, which no sandbox can see."""

    folder: Path
    record: Record

    def save(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(self.folder / _NAME, self.record.model_dump_json())

    def update(self, **changes: object) -> None:
        """Change the record. On a full disk, it is saved with a later change instead."""
        before, self.record = self.record, self.record.model_copy(update=changes)
        if self.record != before:
            with suppress(Refusal, OSError):
                self.save()


def folder_of(dsh_home: Path, session_id: str) -> Path:
    return dsh_home / FOLDER / session_id


def find(dsh_home: Path, session_id: str) -> RecordFile | None:
    """Return a session's record, or None if it is not a client's or cannot be read."""
    if _ID.fullmatch(session_id):
        folder = folder_of(dsh_home, session_id)
        with suppress(OSError, ValidationError):
            return RecordFile(folder, Record.model_validate_json((folder / _NAME).read_bytes()))
    return None


def everything(dsh_home: Path) -> list[RecordFile]:
    found = (find(dsh_home, folder.name) for folder in (dsh_home / FOLDER).glob("*"))
    return [each for each in found if each]
