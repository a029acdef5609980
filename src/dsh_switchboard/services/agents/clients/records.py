"""What is kept of a client's session, in dsh's home, so that it outlasts a restart."""

import re
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from dsh_switchboard.core.agents import Client
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.agents import Confinement, NewAgent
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


def folder_of(dsh_home: Path, session_id: str) -> Path:
    return dsh_home / FOLDER / session_id


def save(dsh_home: Path, record: Record) -> None:
    folder = folder_of(dsh_home, record.agent.id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(folder / _NAME, record.model_dump_json())


def find(dsh_home: Path, session_id: str) -> Record | None:
    """Return a session's record, or None if it is not a client's or cannot be read."""
    if _ID.fullmatch(session_id):
        with suppress(OSError, ValidationError):
            path = folder_of(dsh_home, session_id) / _NAME
            return Record.model_validate_json(path.read_bytes())
    return None


def everything(dsh_home: Path) -> list[Record]:
    found = (find(dsh_home, folder.name) for folder in (dsh_home / FOLDER).glob("*"))
    return [each for each in found if each]
