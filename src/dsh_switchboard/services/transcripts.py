"""Keeps what the agents that Switchboard starts have said and done, for the person to read.

Transcripts are files in Switchboard's home, which sandboxes hide. They are not in the store, since
other machines may share that, and since each step of an agent would then wait for its write lock.

    transcripts/TEAM/SESSION.jsonl      a session's lines, each with the id of its task
    transcripts/TEAM/SESSION.command    the command that opens its conversation, if there is one
    transcripts/TEAM/TASK.agents        the sessions that have lines about that task

Only the process that runs a session writes its files, and a reader passes over a half-written line.
"""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from anyio import to_thread

from dsh_switchboard.core.clock import SECOND_MS, now_ms
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import compact_json, shorten, well_formed
from dsh_switchboard.host.logs import ConversationOpened, Line, LinesAdded, Transcript
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services.hub import Feature, Hub
from dsh_switchboard.services.money import accounts
from dsh_switchboard.services.money.accounts import Account

logger = logging.getLogger(__name__)

LINE_CHARACTERS = 5000
SESSION_BYTES = 4 * 2**20
"""When a session's file grows past this size, its older half is dropped."""

_ROOT = "transcripts"
_NO_TEAM = "no-team"


@dataclass(frozen=True)
class Part:
    """What one agent has said and done about one task."""

    session: SessionId
    member: str
    """The key of the member that had the session."""
    lines: list[Line]
    """The last of its lines, oldest first."""
    total: int
    """How many lines it has had in all."""
    dropped: int
    """How many of the oldest are no longer kept."""
    command: str | None
    """The command that opens its conversation in Claude Code or Codex."""


def _file_name(id_: str) -> str:
    return quote(id_, safe="").replace(".", "%2E")


def _folder(home: Path, team: str) -> Path:
    return home / _ROOT / _file_name(team)


def _file(folder: Path, id_: str, suffix: str) -> Path:
    return folder / f"{_file_name(id_)}.{suffix}"


def _rows(path: Path) -> list[bytes]:
    """Return the whole rows of a file, each of which is a JSON object."""
    try:
        return [row for row in path.read_bytes().split(b"\n")[:-1] if row]
    except FileNotFoundError:
        return []


def _parsed(rows: Iterable[bytes]) -> list[Any]:
    """Parse rows, except any that a crash or a full disk has cut short."""
    found = []
    for row in rows:
        with suppress(ValueError):
            found.append(json.loads(row))
    return found


def _read_session(path: Path) -> tuple[Counter[str], list[bytes]]:
    """Return how many lines a session's file has dropped for each task, and its rows."""
    rows = _rows(path)
    if rows and rows[0].startswith(b'{"dropped":'):
        return Counter(json.loads(rows[0])["dropped"]), rows[1:]
    return Counter(), rows


def _last_lines(rows: list[bytes], last: int | None) -> list[Line]:
    wanted = rows if last is None else rows[max(len(rows) - last, 0) :]
    return [Line.model_validate(each) for each in _parsed(wanted)]


def _append(path: Path, records: Iterable[object]) -> int:
    """Add records to a file that only the person can read, and return its new size."""
    # The first line break ends any row that a crash has cut short.
    text = "\n" + "".join(f"{compact_json(each)}\n" for each in records)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text.encode())
        return file.tell()


def _drop_older_half(path: Path) -> None:
    dropped, rows = _read_session(path)
    first_kept, size = len(rows), 0
    while first_kept and size + len(rows[first_kept - 1]) < SESSION_BYTES // 2:
        first_kept -= 1
        size += len(rows[first_kept])
    dropped.update(each["task"] for each in _parsed(rows[:first_kept]))
    kept = (row.decode(errors="replace") for row in rows[first_kept:])
    write_file(path, "\n".join([compact_json({"dropped": dropped}), *kept, ""]))


class Recorder:
    """Writes the transcripts of this process's agents."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._tasks: dict[SessionId, str] = {}
        """The task of each session's last line, or an empty string if it had none."""

    def _make_folder(self, account: Account | None) -> Path:
        (self._home / _ROOT).mkdir(mode=0o700, exist_ok=True)
        folder = _folder(self._home, account.team if account else _NO_TEAM)
        folder.mkdir(exist_ok=True)
        return folder

    def add(self, event: LinesAdded, account: Account | None) -> None:
        """Keep lines under the task that their session spends for.

        A member's account leaves a task as soon as the member reports it. The result of that call
        and the words after it are still about that task, up to the next mail.
        """
        session, folder = event.session_id, self._make_folder(account)
        before = self._tasks.get(session, "")
        billed = account.task if account else ""
        has_mail = any(line.type == "mail" for line in event.lines)
        task = before if has_mail and before else billed or before
        records = []
        for line in event.lines:
            if line.type == "mail":
                task = billed
            text = shorten(well_formed(line.text), LINE_CHARACTERS)
            records.append({"task": task, **vars(line), "text": text})
        if account and task and task != before:
            _append(_file(folder, task, "agents"), [{"session": session, "member": account.member}])
        self._tasks[session] = task
        path = _file(folder, session, "jsonl")
        if _append(path, records) > SESSION_BYTES:
            _drop_older_half(path)

    def has_lines_of(self, session_id: SessionId) -> bool:
        return session_id in self._tasks

    def note_command(self, event: ConversationOpened, account: Account | None) -> None:
        path = _file(self._make_folder(account), event.session_id, "command")
        write_file(path, well_formed(event.command))


async def _record(hub: Hub, event: LinesAdded | ConversationOpened) -> None:
    recorder = hub.get(Recorder)
    account = await hub.store.read(accounts.nearest, [event.session_id])
    try:
        if isinstance(event, LinesAdded):
            await to_thread.run_sync(recorder.add, event, account)
        else:
            await to_thread.run_sync(recorder.note_command, event, account)
    except (OSError, Refusal) as error:  # The agent's work goes on without its transcript.
        logger.warning("transcript not written session=%s error=%s", event.session_id, error)


async def _record_failure(hub: Hub, event: TurnEnded) -> None:
    """Add the error that has ended a turn. No other line of a transcript has the type `context`."""
    if event.error and hub.get(Recorder).has_lines_of(event.session_id):
        line = Line(seq=0, type="context", time=now_ms(), text=event.error)
        await _record(hub, LinesAdded(session_id=event.session_id, lines=[line]))


SERVICE = Feature(
    handlers={LinesAdded: _record, ConversationOpened: _record, TurnEnded: _record_failure}
)


def of_session(home: Path, session_id: SessionId, last: int, longest: int) -> Transcript:
    """Return a session's `last` lines, each cut to `longest` characters, and their total."""
    # A session has a second file only if it has said something while it was in no team.
    paths = sorted((home / _ROOT).glob(f"*/{_file_name(session_id)}.jsonl"), key=os.path.getmtime)
    files = [_read_session(path) for path in paths]
    rows = [row for _dropped, kept in files for row in kept]
    lines = [
        line.model_copy(update={"text": shorten(line.text, longest)})
        for line in _last_lines(rows, last)
    ]
    return Transcript(total=len(rows) + sum(each.total() for each, _kept in files), lines=lines)


def of_task(home: Path, team: str, task: str, last: int | None) -> list[Part]:
    """Return each agent's part in a task, in the order in which they began.

    Each part has its `last` lines or, with None, all that are kept.
    """
    folder = _folder(home, team)
    agents = _parsed(_rows(_file(folder, task, "agents")))
    # The task comes first in each row, so the rows of other tasks need not be parsed.
    opening = f'{{"task":{compact_json(task)},'.encode()
    parts = []
    for session, member in {each["session"]: each["member"] for each in agents}.items():
        dropped, rows = _read_session(_file(folder, session, "jsonl"))
        own = [row for row in rows if row.startswith(opening)]
        command = None
        with suppress(FileNotFoundError):
            command = _file(folder, session, "command").read_text(encoding="utf-8")
        lines = _last_lines(own, last)
        parts.append(Part(session, member, lines, len(own) + dropped[task], dropped[task], command))
    return parts


def prune(home: Path, stored_teams: Iterable[str], before: int) -> None:
    """Delete the files that were last written before a time, except those of the stored teams."""
    in_use = {_folder(home, team) for team in stored_teams}
    for folder in set((home / _ROOT).glob("*/")) - in_use:
        for path in folder.iterdir():
            if path.stat().st_mtime * SECOND_MS <= before:
                path.unlink()
        with suppress(OSError):  # The folder still has a newer file.
            folder.rmdir()
