"""Reads and writes the roster, which is the store's list of every host's sessions and of peers.

Listings come from here, because dsh's own are slow. `host_sync` keeps it up to date.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import ColumnElement, bindparam, func, or_, select

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import ProcessId, SessionId, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import Role
from dsh_switchboard.host.sessions import SessionInfo
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.sessions.processes import LIFE_SIGNS, alive, is_alive
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.processes import processes
from dsh_switchboard.store.tables.sessions import sessions

ARCHIVE_TOPIC = "archive"


@dataclass(frozen=True)
class Session:
    """A dsh session, a subagent or a peer (an MCP client's window), as the roster knows it."""

    id: SessionId
    role: Role
    machine: str
    home: str | None
    """The dsh home that stores its log, or None for a peer."""
    title: str | None
    cwd: str | None
    """The session's workspace: where it was opened, and what its sandbox lets it write."""
    directory: str | None
    """The directory in which the session works now, if dsh has reported one."""
    lost_directory: str | None
    """A working directory of the session that its host has found to be missing."""
    project: str | None
    parent: SessionId | None
    running: bool
    """Whether the session is in the middle of a turn."""
    archived: bool
    """Whether it has been put away in dsh, from where the person can restore it."""
    gone: bool
    """Whether its host no longer has the session, as after a deletion. It cannot be loaded."""
    created_at: int
    active_at: int
    holder: ProcessId | None
    """The living process that has the session loaded, if there is one."""
    client: str | None = None
    """The client that Switchboard has started, or a peer's once it has run one of our hooks."""
    error: str | None = None
    """The error in which a top-level session's last turn ended, if it did."""

    @property
    def lacks_hooks(self) -> bool:
        """Whether this is a peer without hooks, whose turns we can neither see nor stop."""
        return self.role == "peer" and self.client is None

    @property
    def live(self) -> bool:
        """Whether a living process has the session loaded. If not, the session is offline."""
        return self.holder is not None

    @property
    def name(self) -> str:
        return self.title or short_id(self.id)

    @property
    def works_in(self) -> str | None:
        return self.directory or self.cwd

    def is_at_home_in(self, process: Process) -> bool:
        """Say whether the process uses the dsh home that stores this session, so could load it."""
        if self.home is None:
            return False
        return self.machine == process.machine and self.home == process.home


_FIELDS = [field.name for field in fields(Session)]
_SESSIONS = select(*(sessions.c[name] for name in _FIELDS), *LIFE_SIGNS).select_from(
    sessions.outerjoin(processes, processes.c.id == sessions.c.holder)
)
_BY_ID = _SESSIONS.where(sessions.c.id == bindparam("id"))
_OLDEST_FIRST = _SESSIONS.order_by(sessions.c.created_at, sessions.c.id)
# These statements are built once, because building one costs more than running it.
_BY_IDS = _OLDEST_FIRST.where(sessions.c.id.in_(bindparam("ids", expanding=True)))
_HELD_BY = _OLDEST_FIRST.where(sessions.c.holder.in_(bindparam("holders", expanding=True)))
_CHILDREN = _OLDEST_FIRST.where(
    sessions.c.parent.in_(bindparam("parents", expanding=True)), ~sessions.c.gone
)
_IDS_PER_QUERY = 500


def _session(tx: Transaction, row: Mapping[Any, Any]) -> Session:
    """Build a session from its row. If its holder has died, it is neither held nor running."""
    values = {name: row[name] for name in _FIELDS}
    if row["holder"] and not is_alive(tx, row):
        values |= {"holder": None, "running": False}
    return Session(**values)


def _select(tx: Transaction, query: Any, **parameters: object) -> list[Session]:
    return [_session(tx, row) for row in tx.rows(query, **parameters)]


def find(tx: Transaction, session_id: str) -> Session | None:
    rows = tx.rows(_BY_ID, id=session_id)
    return _session(tx, rows[0]) if rows else None


def get(tx: Transaction, session_id: str) -> Session:
    session = find(tx, session_id)
    if session is None:
        raise Refusal(
            "unknown-session",
            with_advice(
                _("No session {id} is known.", id=repr(session_id)), _("Try session_find.")
            ),
        )
    return session


def by_ids(tx: Transaction, ids: Iterable[str]) -> dict[SessionId, Session]:
    wanted = list(set(ids))
    return {
        session.id: session
        for start in range(0, len(wanted), _IDS_PER_QUERY)
        for session in _select(tx, _BY_IDS, ids=wanted[start : start + _IDS_PER_QUERY])
    }


def live(tx: Transaction) -> list[Session]:
    """Return the sessions that a living process has loaded."""
    return _select(tx, _HELD_BY, holders=[process.id for process in alive(tx)])


def held_by(tx: Transaction, process_id: ProcessId) -> list[Session]:
    return _select(tx, _HELD_BY, holders=[process_id])


def was_at_work(tx: Transaction, process_id: ProcessId) -> bool:
    """Say whether any of the process's sessions was in a turn when it last reported."""
    running = select(sessions.c.id).where(sessions.c.holder == process_id, sessions.c.running)
    return tx.execute(running.limit(1)).first() is not None


def ended_in_error(tx: Transaction, since: int) -> list[Session]:
    """Return the top-level sessions that have stood still after an error, the latest first."""
    in_use = (sessions.c.gone.is_(False), sessions.c.archived.is_(False))
    query = _SESSIONS.where(*in_use, sessions.c.active_at >= since, sessions.c.error.is_not(None))
    found = _select(tx, query.order_by(sessions.c.active_at.desc()))
    return [each for each in found if not each.running]


def at_home_in(tx: Transaction, process: Process) -> list[Session]:
    """Return the sessions that are stored in the process's dsh home."""
    here = (sessions.c.machine == process.machine, sessions.c.home == process.home)
    return _select(tx, _OLDEST_FIRST.where(*here))


def workspaces_on(tx: Transaction, machine: str, project: str | None = None) -> list[str]:
    """Return the directories on a machine in which sessions were opened."""
    here = [sessions.c.machine == machine, sessions.c.cwd.is_not(None), ~sessions.c.gone]
    if project:
        here.append(sessions.c.project == project)
    return list(tx.execute(select(sessions.c.cwd).where(*here).distinct()).scalars())


def workspaces_of_chats(tx: Transaction) -> list[str]:
    """Return the directories in which the person has top-level sessions that are not archived."""
    in_use = (sessions.c.role == "session", ~sessions.c.gone, ~sessions.c.archived)
    query = select(sessions.c.cwd).where(*in_use, sessions.c.cwd.is_not(None))
    return list(tx.execute(query.distinct()).scalars())


def has_project(tx: Transaction, project: str) -> bool:
    """Return whether any session that still exists is in the project."""
    query = select(sessions.c.id).where(sessions.c.project == project, ~sessions.c.gone)
    return tx.execute(query.limit(1)).first() is not None


def directories_on(tx: Transaction, machine: str, project: str) -> list[str]:
    """Return the directories to which a project's loaded sessions on a machine have moved."""
    here = (sessions.c.machine == machine, sessions.c.project == project)
    moved = (sessions.c.holder.is_not(None), sessions.c.directory != sessions.c.cwd)
    return list(tx.execute(select(sessions.c.directory).where(*here, *moved).distinct()).scalars())


def starting_with(tx: Transaction, prefixes: Iterable[str], limit: int) -> list[Session]:
    """Return up to `limit` existing sessions whose ids start with one of the prefixes."""
    matches = or_(*(sessions.c.id.startswith(prefix, autoescape=True) for prefix in prefixes))
    return _select(tx, _SESSIONS.where(matches, ~sessions.c.gone).limit(limit))


def descendants(tx: Transaction, roots: Iterable[SessionId]) -> list[Session]:
    """Return these sessions' subagents at every depth, each after its parent."""
    found: list[Session] = []
    generation = list(roots)
    while generation:
        children = _select(tx, _CHILDREN, parents=generation)
        found += children
        generation = [child.id for child in children]
    return found


def lineage(tx: Transaction, session: Session) -> list[Session]:
    """Return the session, then its parent, and so on up to a top-level session."""
    line = [session]
    while parent_id := line[-1].parent:
        parent = find(tx, parent_id)
        if parent is None:
            break
        line.append(parent)
    return line


def search(
    tx: Transaction,
    limit: int,
    *,
    text: str | None = None,
    workspace: str | None = None,
    include_archived: bool = False,
    skip: int = 0,
    where: Iterable[ColumnElement[bool]] = (),
) -> tuple[list[Session], int]:
    """Return a page of the matching sessions, most recently active first, and the total number.

    `text` is looked for in ids and titles. `workspace` is a path, a project or a folder's name.
    """
    conditions: list[ColumnElement[bool]] = [sessions.c.gone.is_(False), *where]
    if not include_archived:
        conditions.append(sessions.c.archived.is_(False))
    if text:
        conditions.append(sessions.c.search_text.contains(fold(text), autoescape=True))
    if workspace:
        path = workspace.rstrip("/\\") or workspace
        places = (sessions.c.cwd == path, sessions.c.directory == path)
        folder = func.lower(sessions.c.cwd).endswith(f"/{fold(path)}", autoescape=True)
        # A repository's name means that project alone, and not other folders of the same name.
        by_folder = [] if projects.is_repository(tx, fold(path)) else [folder]
        conditions.append(or_(*places, sessions.c.project == fold(path), *by_folder))
    total = tx.execute(select(func.count()).select_from(sessions).where(*conditions)).scalar_one()
    newest = (
        _SESSIONS.where(*conditions)
        .order_by(sessions.c.active_at.desc(), sessions.c.id)
        .limit(limit)
        .offset(skip)
    )
    return _select(tx, newest), total


def record(
    tx: Transaction,
    settings: Settings,
    process: Process,
    info: SessionInfo,
    role: Role | None = None,
) -> None:
    """Add or update a session from what a process reports of it.

    The process becomes the holder only if it has the session loaded.
    """
    known = find(tx, info.id)
    known_title = known.title if known else None
    title = info.title or known_title
    if not info.loaded:
        # A host's cached title can be older than the one that the session's holder recorded.
        title = known_title or info.title
    values: dict[str, object] = {
        "role": role or ("subagent" if info.parent else "session"),
        "machine": process.machine,
        "home": process.home,
        "title": title,
        "search_text": _search_text(info.id, title),
        "cwd": info.cwd,
        "project": projects.register(tx, settings, info.cwd),
        "parent": info.parent,
        "archived": info.archived,
        "gone": False,
        "created_at": info.created_at,
    }
    if info.client:
        values["client"] = info.client
    if info.loaded:
        values["directory"] = info.directory
        values |= {"holder": process.id, "running": info.running, "active_at": tx.now}
        tx.notify(f"activity:{info.id}")
    elif known is None:
        values |= {"running": False, "active_at": info.created_at}
    tx.upsert(sessions, {"id": info.id}, values)
    tx.notify("roster")


def _search_text(session_id: str, title: str | None) -> str:
    return fold(f"{session_id}\n{short_id(session_id)}\n{title or ''}")


def _update(tx: Transaction, *conditions: ColumnElement[bool], **values: object) -> None:
    tx.execute(sessions.update().where(*conditions).values(values))


def release(tx: Transaction, process_id: ProcessId, session_id: SessionId | None = None) -> None:
    """Record that the process no longer holds that session, or with no id any session."""
    conditions = [sessions.c.holder == process_id]
    if session_id:
        conditions.append(sessions.c.id == session_id)
        tx.notify(f"activity:{session_id}")
    _update(tx, *conditions, holder=None, running=False)
    tx.notify("roster")


def set_running(tx: Transaction, session_id: SessionId, running: bool) -> None:
    _update(tx, sessions.c.id == session_id, running=running, active_at=tx.now)
    tx.notify(f"activity:{session_id}")


def set_error(tx: Transaction, session_id: SessionId, error: str | None) -> None:
    _update(tx, sessions.c.id == session_id, error=error)
    tx.notify(f"activity:{session_id}")


def set_client(tx: Transaction, session_id: SessionId, client: str | None) -> None:
    _update(tx, sessions.c.id == session_id, client=client)
    tx.notify("roster", f"activity:{session_id}")


def set_directory(tx: Transaction, session_id: SessionId, path: str, lost: str | None) -> None:
    _update(tx, sessions.c.id == session_id, directory=path, lost_directory=lost)
    # Mail waits while a session has no directory to run in, so delivery must look again too.
    tx.notify("roster", f"activity:{session_id}", f"mail:{session_id}")


def set_title(tx: Transaction, session_id: SessionId, title: str) -> None:
    search_text = _search_text(session_id, title)
    _update(tx, sessions.c.id == session_id, title=title, search_text=search_text)
    tx.notify("roster")


def set_archived(tx: Transaction, process: Process, archived: Collection[SessionId]) -> None:
    """Record that exactly these sessions are archived in the process's dsh home."""
    here = (sessions.c.machine == process.machine, sessions.c.home == process.home)
    _update(tx, *here, sessions.c.archived, archived=False)
    _update(tx, *here, sessions.c.id.in_(archived), archived=True)
    tx.notify("roster", ARCHIVE_TOPIC)


def mark_gone(tx: Transaction, session_id: SessionId) -> None:
    _update(tx, sessions.c.id == session_id, gone=True, holder=None)
    tx.notify("roster", f"activity:{session_id}")
