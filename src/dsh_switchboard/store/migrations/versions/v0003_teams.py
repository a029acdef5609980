"""Task histories, the constraints on teams, and a plainer name for a message's delay."""

from collections import Counter, defaultdict
from graphlib import TopologicalSorter

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Table,
    Text,
    column,
    false,
    table,
    text,
)

revision = "0003"
down_revision = "0002"

_SERIAL = BigInteger().with_variant(Integer(), "sqlite")
_TASK = ["tasks.team", "tasks.number"]


def upgrade() -> None:
    _rename_hold()
    awaited = Column("awaited", Boolean, nullable=False, server_default=false())
    op.add_column("interruptions", awaited)
    _mend_imported_rows()
    _number_positions()
    _add_columns()
    _add_constraints()
    _add_departures()
    _add_history()
    _add_ancestors()


def _rename_hold() -> None:
    op.drop_index("ix_messages_status_recipient_hold_seq", "messages")
    op.execute("ALTER TABLE messages RENAME COLUMN hold TO delay")
    columns = ["status", "recipient", "delay", "seq"]
    op.create_index("ix_messages_status_recipient_delay_seq", "messages", columns)


def _mend_imported_rows() -> None:
    """The importer let in a task that nobody held, and one session under two member ids."""
    connection = op.get_bind()
    unheld = "status IN ('claimed', 'in_progress') AND assignee = ''"
    mended = connection.execute(text(f"SELECT DISTINCT team FROM tasks WHERE {unheld}")).all()
    op.execute(f"UPDATE tasks SET status = 'pending' WHERE {unheld}")
    teams = table("teams", column("id"), column("counts", JSON))
    for (team,) in mended:
        statuses = connection.execute(text("SELECT status FROM tasks WHERE team = :t"), {"t": team})
        counts = dict(Counter(statuses.scalars()))
        connection.execute(teams.update().where(teams.c.id == team).values(counts=counts))
    op.execute(
        "UPDATE members SET serving = false WHERE EXISTS (SELECT 1 FROM members first WHERE "
        "first.team = members.team AND first.session = members.session "
        "AND first.place < members.place)"
    )


def _number_positions() -> None:
    op.add_column("tasks", Column("position", Integer))
    connection, seen, rows = op.get_bind(), Counter[str](), []
    for team, number in connection.execute(text("SELECT team, number FROM tasks ORDER BY 1, 2")):
        rows.append({"team": team, "number": number, "position": seen[team]})
        seen[team] += 1
    if rows:
        update = "UPDATE tasks SET position = :position WHERE team = :team AND number = :number"
        connection.execute(text(update), rows)


def _add_columns() -> None:
    op.add_column("teams", Column("label", Text))
    op.add_column("teams", Column("outage_since", BigInteger))
    op.execute(
        "UPDATE teams SET label = CASE WHEN EXISTS (SELECT 1 FROM teams twin WHERE "
        "lower(twin.name) = lower(teams.name) AND twin.id <> teams.id AND twin.ended_at IS NULL) "
        "THEN name || ' (' || id || ')' ELSE name END"
    )
    for name in ("parent", "history_of", "job"):
        op.add_column("members", Column(name, Text))
    op.add_column("members", Column("failures", Integer, nullable=False, server_default="0"))
    op.add_column("members", Column("retry_at", BigInteger))
    op.execute(
        "UPDATE members SET parent = (SELECT captain FROM teams WHERE id = members.team) "
        "WHERE kind = 'spawned'"
    )


def _add_departures() -> None:
    op.create_table(
        "former_members",
        Column("session", Text, nullable=False),
        Column("team", Text, nullable=False),
        Column("why", Text, nullable=False),
        PrimaryKeyConstraint("session", name="pk_former_members"),
        ForeignKeyConstraint(["team"], ["teams.id"], name="fk_former_members_team"),
    )
    op.create_table(
        "team_stops",
        Column("id", _SERIAL, nullable=False),
        Column("team", Text, nullable=False),
        Column("session", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("task", Integer),
        Column("notice", Text),
        Column("interrupts", Boolean, nullable=False),
        Column("for_good", Boolean, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("at", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_team_stops"),
        ForeignKeyConstraint(["team"], ["teams.id"], name="fk_team_stops_team"),
        Index("ix_team_stops_team", "team"),
    )


def _add_constraints() -> None:
    """SQLite rebuilds each table for this, so a table comes before those that refer to it."""
    with op.batch_alter_table("teams") as teams:
        teams.alter_column("label", nullable=False)
        teams.create_check_constraint("ck_teams_budget", "budget > 0")
    with op.batch_alter_table("members") as members:
        members.create_foreign_key("fk_members_team", "teams", ["team"], ["id"])
        kinds = "kind IN ('captain', 'spawned', 'enlisted')"
        members.create_check_constraint("ck_members_kind", kinds)
        captain = "(kind = 'captain') = (key = 'captain')"
        members.create_check_constraint("ck_members_captain", captain)
    op.execute("CREATE UNIQUE INDEX uq_members_serving ON members (session) WHERE serving")
    with op.batch_alter_table("tasks") as tasks:
        tasks.alter_column("position", nullable=False)
        tasks.create_foreign_key("fk_tasks_team", "teams", ["team"], ["id"])
        tasks.create_check_constraint(
            "ck_tasks_status",
            "status IN ('pending', 'claimed', 'in_progress', 'completed', 'failed', 'cancelled')",
        )
        holder = "status NOT IN ('claimed', 'in_progress') OR assignee <> ''"
        tasks.create_check_constraint("ck_tasks_holder", holder)
        tasks.create_check_constraint("ck_tasks_blockers", "blockers >= 0")
    key = ["team", "number"]
    with op.batch_alter_table("task_texts") as texts:
        texts.create_foreign_key("fk_task_texts_number", "tasks", key, key)
    with op.batch_alter_table("task_needs") as needs:
        needs.create_foreign_key("fk_task_needs_task", "tasks", ["team", "task"], key)
        needs.create_foreign_key("fk_task_needs_needs", "tasks", ["team", "needs"], key)
        needs.create_check_constraint("ck_task_needs_another", "task <> needs")


def _add_history() -> None:
    op.create_table(
        "task_history",
        Column("id", _SERIAL, nullable=False),
        Column("team", Text, nullable=False),
        Column("task", Integer, nullable=False),
        Column("at", BigInteger, nullable=False),
        Column("event", Text, nullable=False),
        Column("actor", Text, nullable=False),
        Column("assignee", Text, nullable=False),
        Column("text", Text),
        PrimaryKeyConstraint("id", name="pk_task_history"),
        ForeignKeyConstraint(["team", "task"], _TASK, name="fk_task_history_task"),
        Index("ix_task_history_team_task", "team", "task"),
    )
    # All that is known of an older task is when it was created, and the state that it has reached.
    insert = "INSERT INTO task_history (team, task, at, event, actor, assignee, text) SELECT "
    op.execute(insert + "team, number, created_at, 'created', 'captain', '', NULL FROM tasks")
    op.execute(
        insert + "team, number, changed_at, replace(status, 'in_progress', 'started'), 'unknown', "
        "assignee, output FROM tasks JOIN task_texts USING (team, number) WHERE status <> 'pending'"
    )


def _add_ancestors() -> None:
    ancestors = op.create_table(
        "task_ancestors",
        Column("team", Text, nullable=False),
        Column("position", Integer, nullable=False, autoincrement=False),
        Column("direct", LargeBinary, nullable=False),
        Column("everything", LargeBinary, nullable=False),
        PrimaryKeyConstraint("team", "position", name="pk_task_ancestors"),
        ForeignKeyConstraint(["team"], ["teams.id"], name="fk_task_ancestors_team"),
    )
    for (team,) in op.get_bind().execute(text("SELECT DISTINCT team FROM task_needs")).all():
        _fill_ancestors(ancestors, team)


def _fill_ancestors(ancestors: Table, team: str) -> None:
    connection, ours = op.get_bind(), {"team": team}
    found = connection.execute(text("SELECT number, position FROM tasks WHERE team = :team"), ours)
    positions = {row.number: row.position for row in found}
    graph = defaultdict(list)
    edges = text("SELECT task, needs FROM task_needs WHERE team = :team")
    for task, needs in connection.execute(edges, ours):
        graph[positions[task]].append(positions[needs])
    everything, rows = defaultdict[int, int](int), []
    for position in TopologicalSorter(graph).static_order():
        direct = sum(1 << each for each in graph[position])
        for each in graph[position]:
            everything[position] |= everything[each] | 1 << each
        if direct:
            bitmaps = {"direct": _pack(direct), "everything": _pack(everything[position])}
            rows.append({**ours, "position": position, **bitmaps})
    connection.execute(ancestors.insert(), rows)


def _pack(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")
