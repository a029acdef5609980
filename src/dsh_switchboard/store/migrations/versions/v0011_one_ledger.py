"""Accounts and budgets get tables of their own, and a budget is counted in the ledger.

The ledger also gains the number of the attempt. Earlier requests have none, which is stored as 0.
"""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Text,
    text,
)

revision = "0011"
down_revision = "0010"

_AMOUNTS = ("input", "output", "cache_read", "cache_write", "nanos", "unpriced", "estimated")
_BUDGET_LEVEL = 4


def upgrade() -> None:
    op.add_column("usage_records", Column("attempt", Integer, nullable=False, server_default="0"))
    _add_attempt_to_totals()
    _add_budgets()
    _add_accounts()
    op.drop_table("team_usage")
    _drop_limit_from_teams()


def _add_attempt_to_totals() -> None:
    """Build the table again, since the new column is part of its primary key."""
    op.execute("CREATE TABLE old_totals AS SELECT * FROM usage_totals")
    op.drop_table("usage_totals")
    key = ("level", "at", "team", "task", "attempt", "session", "route", "project")
    op.create_table(
        "usage_totals",
        Column("level", Integer, nullable=False, autoincrement=False),
        Column("at", BigInteger, nullable=False, autoincrement=False),
        *(Column(name, Text, nullable=False) for name in ("team", "task")),
        Column("attempt", Integer, nullable=False, autoincrement=False),
        *(Column(name, Text, nullable=False) for name in ("session", "route", "project")),
        *(Column(name, BigInteger, nullable=False) for name in _AMOUNTS),
        Column("listed", BigInteger, nullable=False, server_default="0"),
        PrimaryKeyConstraint(*key, name="pk_usage_totals"),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO usage_totals SELECT level, at, team, task, 0, session, route, project, "
        f"{', '.join(_AMOUNTS)}, listed FROM old_totals"
    )
    op.drop_table("old_totals")


def _add_budgets() -> None:
    op.create_table(
        "budgets",
        Column("team", Text, nullable=False),
        Column("team_name", Text, nullable=False),
        Column("limit", BigInteger),
        Column("has_work", Boolean, nullable=False),
        Column("last_spent_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("team", name="pk_budgets"),
        CheckConstraint('"limit" > 0', "ck_budgets_limit"),
    )
    op.execute(
        "INSERT INTO budgets SELECT id, label, budget, "
        "EXISTS (SELECT 1 FROM tasks WHERE team = teams.id "
        "AND status IN ('pending', 'claimed', 'in_progress')), "
        "(SELECT coalesce(max(at), 0) FROM team_usage WHERE team = teams.id) FROM teams"
    )
    # The old table knew neither kinds of token nor prices, so its counts become unpriced input.
    # Only a budget reads these rows, and it reads only their tokens.
    op.execute(
        f"INSERT INTO usage_totals SELECT {_BUDGET_LEVEL}, 0, team, '', 0, member, route, '', "
        "sum(tokens), 0, 0, 0, 0, sum(tokens), 0, 0 FROM team_usage GROUP BY team, member, route"
    )


def _add_accounts() -> None:
    """Give an account to each member of a live team, and each spawned member of an ended one."""
    accounts = op.create_table(
        "accounts",
        *(Column(name, Text, nullable=False) for name in ("session", "team", "member")),
        *(Column(name, Boolean, nullable=False) for name in ("in_budget", "is_open")),
        Column("task", Text, nullable=False),
        Column("attempt", Integer, nullable=False),
        PrimaryKeyConstraint("session", name="pk_accounts"),
        Index("ix_accounts_team", "team"),
    )
    connection = op.get_bind()
    present_task = text(
        "SELECT number FROM tasks WHERE team = :team AND status IN ('claimed', 'in_progress') "
        "AND (assignee = :key OR (reviewer = :key AND review_message IS NOT NULL)) "
        "ORDER BY stage IS NOT NULL, assignee = :key, number LIMIT 1"
    )
    # An import can put one session into several teams. The live one comes last, and so wins.
    members = text(
        "SELECT team, key, session, kind, serving, offer FROM members "
        "WHERE serving OR kind = 'spawned' ORDER BY serving, created_at"
    )
    by_session = {}
    for team, key, session, kind, serving, offer in connection.execute(members).all():
        number = connection.execute(present_task, {"team": team, "key": key}).scalar() or offer
        by_session[session] = {
            "session": session,
            "team": team,
            "member": key,
            "in_budget": kind != "captain",
            "is_open": bool(serving),
            "task": f"t{number}" if number else "",
            "attempt": 0,
        }
    op.bulk_insert(accounts, list(by_session.values()))


def _drop_limit_from_teams() -> None:
    if op.get_bind().dialect.name != "sqlite":
        op.drop_column("teams", "budget")
        return
    # SQLite cannot drop a column that a constraint names, so the table is built again. Other tables
    # refer to its rows, which is allowed as long as the rows are back before the commit.
    op.execute("PRAGMA defer_foreign_keys=ON")
    op.execute("CREATE TABLE old_teams AS SELECT * FROM teams")
    op.drop_table("teams")
    teams = op.create_table(
        "teams",
        *(Column(name, Text, nullable=False) for name in ("id", "name", "goal", "captain")),
        Column("created_at", BigInteger, nullable=False),
        Column("ended_at", BigInteger),
        Column("next_task", Integer, nullable=False),
        Column("counts", JSON, nullable=False),
        Column("budget_step", BigInteger),
        Column("approval", Text),
        Column("imported", Boolean, nullable=False),
        Column("label", Text, nullable=False),
        Column("outage_since", BigInteger),
        Column("checks", JSON, nullable=False, server_default="[]"),
        Column("troubles", JSON, nullable=False, server_default="{}"),
        PrimaryKeyConstraint("id", name="pk_teams"),
    )
    op.execute(f"INSERT INTO teams SELECT {', '.join(teams.c.keys())} FROM old_teams")
    op.drop_table("old_teams")
