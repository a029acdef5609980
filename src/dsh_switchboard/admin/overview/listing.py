"""Presents the overview as tables for a terminal, as plain text, or as JSON objects."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dsh_switchboard.admin.overview.reading import Overview, Standing, TeamView, read
from dsh_switchboard.core.clock import duration, iso
from dsh_switchboard.core.ids import SessionId, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, sentence
from dsh_switchboard.services.holds.pauses import Pause
from dsh_switchboard.store import Transaction

Row = dict[str, Any]

_LINES_PER_TABLE = 8


@dataclass(frozen=True)
class Table:
    """One section of the overview. The keys of its rows are the column headings."""

    title: str
    rows: list[Row]
    notice: str | None = None
    """A sentence to show above the rows."""
    left_out: str | None = None
    """A sentence that says what the rows do not cover, if there is any such thing."""


def headline(view: Overview) -> str:
    """Return the overview's first line, which counts what waits, the sessions, pauses and mail."""
    live = sum(each.session.live for each in view.sessions)
    running = sum(each.working for each in view.sessions)
    waiting = _counted(len(view.approvals), _("1 approval"), _("{count} approvals"))
    if view.also_waiting:
        others = _counted(len(view.also_waiting), _("1 other thing"), _("{count} other things"))
        waiting = _("{approvals} and {others}", approvals=waiting, others=others)
    return _(
        "{waiting} waiting, {sessions} ({live} live, {running} running), {pauses}, {unread}",
        waiting=waiting,
        sessions=_counted(view.session_count, _("1 session"), _("{count} sessions")),
        live=f"{live:,}",
        running=f"{running:,}",
        pauses=_counted(len(view.pauses), _("1 pause"), _("{count} pauses")),
        unread=_counted(
            sum(view.unread.values()), _("1 unread message"), _("{count} unread messages")
        ),
    )


def _counted(count: int, one: str, several: str) -> str:
    return one if count == 1 else several.format(count=f"{count:,}")


def _subject(view: Overview, pause: Pause) -> str:
    """Return what a pause is on, in words."""
    if pause.scope == "global":
        return _("everything")
    key = view.name(SessionId(pause.key)) if pause.scope == "session" else pause.key
    return f"{_(pause.scope)} {view.team_labels.get(key, key) if pause.scope == 'team' else key}"


def _state_in_words(view: Overview, pause: Pause) -> str:
    """Return `paused` or `halted`, with any processes that have not confirmed the halt."""
    names = ", ".join(each.name for each in view.unconfirmed.get(pause, ()))
    state = _(_pause_state(pause))
    return _("{state}, but not confirmed by {names}", state=state, names=names) if names else state


def tables(view: Overview, *, with_commands: bool = True) -> list[Table]:
    """Return the tables that have rows, the most pressing first.

    `with_commands` adds the commands that the person can run, which an agent is not shown.
    """

    def age(at: int) -> str:
        return duration(view.now - at)

    approvals = [
        {
            "id": each.id,
            "from": view.name(each.session),
            "age": age(each.created_at),
            "asks to": each.question,
        }
        for each in view.approvals
    ]
    pauses = [
        {
            "on": _subject(view, each),
            "state": _state_in_words(view, each),
            "by": view.name(each.paused_by),
            "age": age(each.paused_at),
            "note": each.note,
        }
        for each in view.pauses
    ]
    sessions = [
        {
            "id": short_id(each.session.id),
            "title": each.session.title,
            "state": each.state,
            "project": each.session.project,
            "unread": _("{count} unread", count=each.unread) if each.unread else None,
            "note": each.trouble,
        }
        for each in view.sessions
    ]
    domains = [
        {
            "domain": each.key,
            "owner": view.name(each.owner) if each.owner else None,
            "state": view.domain_state(each),
            "paths": " ".join(each.paths or ()),
        }
        for each in view.domains
    ]
    questions = [
        {
            "id": each.id,
            "from": view.name(each.sender),
            "to": view.name(each.recipient),
            "age": age(each.created_at),
            "state": each.status,
        }
        for each in view.questions
    ]
    others = [
        {"what": each.text} | ({"to go on": each.command} if with_commands else {})
        for each in view.also_waiting
    ]
    # `session_count` leaves out archived sessions, but the list can have some.
    unlisted = view.session_count - sum(not each.session.archived for each in view.sessions)
    how_many = _counted(unlisted, _("1 offline session"), _("{count} offline sessions"))
    offline = _("Not listed: {sessions}. `status --json` has them all.", sessions=how_many)
    everything = (
        Table(_("Approvals waiting"), approvals),
        Table(_("Waiting for you"), others),
        Table(_("Pauses"), pauses),
        *map(_team_table, view.teams),
        Table(_("Open questions"), questions),
        Table(_("Sessions"), sessions, left_out=offline if unlisted > 0 else None),
        Table(_("Domains"), domains),
    )
    return [table for table in everything if table.rows]


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {_(status)}" for status, count in sorted(counts.items()))


def _team_table(view: TeamView) -> Table:
    """Return a team's unfinished tasks as a table, with those in trouble first."""
    # A task that only waits for a failed one is left out, since the failed one is listed.
    rows: list[Row] = [
        {
            "id": task.id,
            "title": task.title,
            "status": task.status,
            "who": task.assignee,
            "why": task.why,
        }
        for task in view.tasks
        if task.status not in ("completed", "cancelled") and task.cause != "dependency-failed"
    ]
    # A task that has failed or is stuck has a line that says why, which replaces the usual reason.
    troubles = {each.id: each.line for each in view.troubles}
    rows = [row | {"why": troubles.get(row["id"], row["why"])} for row in rows]
    # A cancelled task is listed after all if other tasks still depend on it. Only a failed or
    # cancelled task's trouble has no cause, and the failed ones have their rows already.
    rows += [
        {"id": each.id, "title": each.title, "status": "cancelled", "who": None, "why": each.line}
        for each in view.troubles
        if not each.cause and all(row["id"] != each.id for row in rows)
    ]
    rows.sort(key=lambda row: row["id"] in troubles, reverse=True)
    title = _(
        "Team {label}, {spending}",
        label=one_line(view.team.label, 90),
        spending=view.tokens.in_words,
    )
    if not rows:
        return Table(title, [{"tasks": _tally(view.team.counts) or _("no tasks")}], view.notice)
    unlisted = Counter(view.team.counts) - Counter(row["status"] for row in rows)
    counts = _tally(unlisted)
    left_out = (
        _("Not listed: {counts}. The board has every task.", counts=counts) if unlisted else None
    )
    return Table(title, rows, view.notice, left_out)


def as_text(tx: Transaction) -> str:
    """Read the overview, and return it as a few plain lines for a chat."""
    view = read(tx)
    lines = [sentence(headline(view))]
    for table in tables(view):
        lines += ["", f"{table.title}:"]
        if table.notice:
            lines.append(f"  {table.notice}")
        for row in table.rows[:_LINES_PER_TABLE]:
            cells = (
                _(cell) if column in ("state", "status") else cell
                for column, cell in row.items()
                if cell
            )
            lines.append("  " + " · ".join(one_line(cell, 200) for cell in cells))
        if len(table.rows) > _LINES_PER_TABLE:
            lines.append(
                "  " + _("and {count} more", count=f"{len(table.rows) - _LINES_PER_TABLE:,}")
            )
        if table.left_out:
            lines.append(f"  {table.left_out}")
    return "\n".join(lines)


def as_objects(view: Overview) -> list[Row]:
    """Return the overview as one flat list for JSON, in which `kind` says what each object is."""
    approvals = [
        {
            "id": each.id,
            "kind": "approval",
            "sessionId": each.session,
            "tool": each.tool,
            "summary": each.question,
            "createdAt": iso(each.created_at),
        }
        for each in view.approvals
    ]
    pauses = [
        {
            "id": _pause_id(each),
            "kind": "pause",
            "scope": each.scope,
            "key": each.key,
            "state": _pause_state(each),
            "confirmed": not view.unconfirmed.get(each),
            "pausedBy": each.paused_by,
            "pausedAt": iso(each.paused_at),
            "note": each.note,
        }
        for each in view.pauses
    ]
    domains = [
        {"id": each.key, "kind": "domain", "owner": each.owner, "state": view.domain_state(each)}
        for each in view.domains
    ]
    teams = [
        {
            "id": each.team.id,
            "kind": "team",
            "name": each.team.name,
            "state": each.state,
            "notice": each.notice,
            "captain": each.team.captain,
            "counts": each.team.counts,
            "tokens": each.tokens.model_dump(),
            "members": [member.model_dump() for member in each.members],
            "tasks": [task.model_dump() for task in each.tasks],
            "tasksLeftOut": each.team.task_count - len(each.tasks),
        }
        for each in view.teams
    ]
    questions = [
        {"id": each.id, "kind": "question", "from": each.sender, "to": each.recipient}
        for each in view.questions
    ]
    others = [
        {"id": each.id, "kind": "waiting", "summary": each.text, "command": each.command}
        for each in view.also_waiting
    ]
    sessions = map(_session_object, view.sessions)
    return [*approvals, *others, *pauses, *sessions, *domains, *teams, *questions]


def _session_object(standing: Standing) -> Row:
    session = standing.session
    return {
        "id": session.id,
        "kind": "session",
        "title": session.title,
        "role": session.role,
        "state": standing.state,
        "live": session.live,
        "project": session.project,
        "directory": session.works_in,
        "note": standing.trouble,
        "parent": session.parent,
        "domains": [domain.key for domain in standing.domains],
        "pauses": [_pause_id(pause) for pause in standing.pauses],
        "heldBy": standing.hold.cause if standing.hold else None,
        "unread": standing.unread,
        "activeAt": iso(session.active_at),
    }


def _pause_id(pause: Pause) -> str:
    return f"{pause.scope}:{pause.key}"


def _pause_state(pause: Pause) -> str:
    return "halted" if pause.halt else "paused"
