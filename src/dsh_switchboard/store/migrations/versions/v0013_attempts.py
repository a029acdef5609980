"""Each try at a task becomes a row, which owns its submission and its copy. A captain is optional.

Earlier formats kept only a task's last submission, so the attempts before that one get no rows.
"""

import re
from typing import Any

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKeyConstraint,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Table,
    Text,
    text,
)

revision = "0013"
down_revision = "0012"

Row = dict[str, Any]

_TAKEN = ("claimed", "in_progress")
_OF_ATTEMPT = (["team", "task", "attempt"], ["attempts.team", "attempts.task", "attempts.number"])


def upgrade() -> None:
    attempts = _attempts()
    op.bulk_insert(_create_attempts(), attempts)
    _keep_every_submission()
    op.bulk_insert(_create_copies(), _copies(attempts))
    op.execute(
        "UPDATE accounts SET attempt = coalesce((SELECT number FROM attempts WHERE team = "
        "accounts.team AND 't' || CAST(task AS TEXT) = accounts.task AND ended_at IS NULL), 0)"
    )
    op.drop_index("ix_members_wants_copy", "members")
    for column in ("offer", "ports", "copy_at", "wants_copy"):
        op.execute(f"ALTER TABLE members DROP COLUMN {column}")
    op.execute("ALTER TABLE team_stops RENAME COLUMN attempts TO tries")
    _make_captain_optional()


def _rows(query: str, **parameters: object) -> list[Row]:
    return [dict(row) for row in op.get_bind().execute(text(query), parameters).mappings()]


def _create_attempts() -> Table:
    table = op.create_table(
        "attempts",
        Column("team", Text, nullable=False),
        Column("task", Integer, nullable=False, autoincrement=False),
        Column("number", Integer, nullable=False, autoincrement=False),
        Column("member", Text, nullable=False),
        Column("session", Text),
        Column("is_offer", Boolean, nullable=False),
        Column("began_at", BigInteger, nullable=False),
        Column("ended_at", BigInteger),
        Column("outcome", Text),
        PrimaryKeyConstraint("team", "task", "number", name="pk_attempts"),
        ForeignKeyConstraint(
            ["team", "task"], ["tasks.team", "tasks.number"], name="fk_attempts_task"
        ),
        CheckConstraint("(ended_at IS NULL) = (outcome IS NULL)", "ck_attempts_outcome"),
    )
    op.execute(
        "CREATE UNIQUE INDEX uq_attempts_open ON attempts (team, task) WHERE ended_at IS NULL"
    )
    return table


def _attempts() -> list[Row]:
    """Return an attempt for each submission, and for each task that is being done or on offer."""
    members = _rows("SELECT team, key, session, offer, serving FROM members")
    sessions = {(each["team"], each["key"]): each["session"] for each in members}
    offers = {(each["team"], each["offer"]): each["key"] for each in members if each["serving"]}
    tasks = _rows(
        "SELECT tasks.team, number, assignee, status, stage, changed_at, attempt FROM tasks "
        "LEFT JOIN submissions ON submissions.team = tasks.team AND task = number"
    )
    found = []
    for task in tasks:
        team, last_number = task["team"], task["attempt"] or 0
        tries = []
        if last_number:
            member, outcome = _fate_of_submission(task)
            tries.append((last_number, member, False, outcome))
        if task["status"] in _TAKEN and not task["stage"]:
            tries.append((last_number + 1, task["assignee"], False, None))
        elif task["status"] == "pending" and (team, task["number"]) in offers:
            tries.append((last_number + 1, offers[team, task["number"]], True, None))
        for number, member, is_offer, outcome in tries:
            found.append(
                {
                    "team": team,
                    "task": task["number"],
                    "number": number,
                    "member": member,
                    "session": sessions.get((team, member)),
                    "is_offer": is_offer,
                    "began_at": task["changed_at"],
                    "ended_at": task["changed_at"] if outcome else None,
                    "outcome": outcome,
                }
            )
    return found


def _fate_of_submission(task: Row) -> tuple[str, str | None]:
    """Return who handed in a task's last submission, and how that attempt ended if it has."""
    history = _rows(
        "SELECT event, assignee FROM task_history WHERE team = :team AND task = :task "
        "ORDER BY id DESC",
        team=task["team"],
        task=task["number"],
    )
    member, outcome = task["assignee"], "withdrawn"
    for entry in history:
        if entry["event"] == "submitted":
            member = entry["assignee"]
            break
        if entry["event"] in ("check-failed", "rejected", "merge-failed"):
            outcome = entry["event"]
    if task["stage"]:
        return member, None
    return member, "completed" if task["status"] == "completed" else outcome


def _keep_every_submission() -> None:
    """Build the table again, since the attempt becomes part of its primary key."""
    op.execute("CREATE TABLE old_submissions AS SELECT * FROM submissions")
    op.drop_table("submissions")
    table = op.create_table(
        "submissions",
        Column("team", Text, nullable=False),
        Column("task", Integer, nullable=False, autoincrement=False),
        Column("attempt", Integer, nullable=False, autoincrement=False),
        Column("machine", Text, nullable=False),
        Column("directory", Text, nullable=False),
        Column("commit", Text),
        Column("base", Text),
        Column("landed", Text),
        Column("conflicts", JSON, nullable=False),
        Column("results", JSON, nullable=False),
        Column("diff", Text, nullable=False),
        PrimaryKeyConstraint("team", "task", "attempt", name="pk_submissions"),
        ForeignKeyConstraint(*_OF_ATTEMPT, name="fk_submissions_attempt"),
    )
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    op.execute(f"INSERT INTO submissions SELECT {columns} FROM old_submissions")
    op.drop_table("old_submissions")


def _create_copies() -> Table:
    return op.create_table(
        "copies",
        Column("team", Text, nullable=False),
        Column("member", Text, nullable=False),
        Column("ports", Integer),
        Column("ready_at", Text),
        Column("is_wanted", Boolean, nullable=False),
        Column("task", Integer),
        Column("attempt", Integer),
        PrimaryKeyConstraint("team", "member", name="pk_copies"),
        ForeignKeyConstraint(["team"], ["teams.id"], name="fk_copies_team"),
        ForeignKeyConstraint(*_OF_ATTEMPT, name="fk_copies_attempt"),
        Index("ix_copies_is_wanted", "is_wanted"),
    )


def _copies(attempts: list[Row]) -> list[Row]:
    """Return the copy of each member of a live, isolated team."""
    under_way = [each for each in attempts if not (each["outcome"] or each["is_offer"])]
    found = []
    for member in _rows(
        "SELECT * FROM members WHERE serving AND team IN (SELECT team FROM branches)"
    ):
        owner = None if member["copy_at"] else _attempt_in_copy_of(member, under_way)
        found.append(
            {
                "team": member["team"],
                "member": member["key"],
                "ports": member["ports"],
                "ready_at": member["copy_at"],
                "is_wanted": bool(member["wants_copy"]),
                "task": owner["task"] if owner else None,
                "attempt": owner["number"] if owner else None,
            }
        )
    return found


def _attempt_in_copy_of(member: Row, under_way: list[Row]) -> Row | None:
    """Return the attempt whose work is in a member's copy, unless that is in doubt."""
    own = [
        each
        for each in under_way
        if (each["team"], each["member"]) == (member["team"], member["key"])
    ]
    for attempt in own:
        (task,) = _rows(
            "SELECT stage, directory FROM tasks LEFT JOIN submissions "
            "ON submissions.team = tasks.team AND task = number "
            "WHERE tasks.team = :team AND number = :task",
            team=attempt["team"],
            task=attempt["task"],
        )
        if task["stage"] != "merging":
            return attempt
        # The person may have accepted a task after its copy went on to other work. A copy's folder
        # is named after its member's place in the team.
        is_own_folder = re.search(rf"[/\\]{member['place']}-[^/\\]*[/\\]work$", task["directory"])
        if is_own_folder and len(own) == 1:
            return attempt
    return None


def _make_captain_optional() -> None:
    op.execute(
        "UPDATE members SET parent = (SELECT captain FROM teams WHERE id = members.team) "
        "WHERE kind = 'spawned' AND parent IS NULL"
    )
    # SQLite cannot drop a NOT NULL, but it can replace the column with a new one.
    op.execute("ALTER TABLE teams RENAME COLUMN captain TO old_captain")
    for column in ("captain", "directory", "project"):
        op.add_column("teams", Column(column, Text))
    op.execute("UPDATE teams SET captain = old_captain")
    op.execute("ALTER TABLE teams DROP COLUMN old_captain")
    op.execute(
        "ALTER TABLE teams ADD COLUMN process TEXT "
        "CONSTRAINT ck_teams_scheduled CHECK ((captain IS NULL) <> (process IS NULL))"
    )
