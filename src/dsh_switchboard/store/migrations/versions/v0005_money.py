"""The meter, caps and notifications."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, PrimaryKeyConstraint, Text

revision = "0005"
down_revision = "0004"

_AMOUNTS = ("input", "output", "cache_read", "cache_write", "nanos", "unpriced", "estimated")
_KEYS = ("team", "task", "session", "route", "project")


def upgrade() -> None:
    op.add_column("interruptions", Column("unpriced", Text))
    about = ("session", "route", "purpose", "project", "team", "member", "task")
    op.create_table(
        "usage_records",
        Column("id", BigInteger().with_variant(Integer(), "sqlite"), nullable=False),
        Column("at", BigInteger, nullable=False),
        *(Column(name, Text, nullable=False) for name in about),
        *(Column(name, BigInteger, nullable=False) for name in _AMOUNTS),
        PrimaryKeyConstraint("id", name="pk_usage_records"),
        Index("ix_usage_records_at", "at"),
    )
    op.create_table(
        "journals",
        Column("process", Text, nullable=False),
        Column("saved", BigInteger, nullable=False),
        PrimaryKeyConstraint("process", name="pk_journals"),
    )
    op.create_table(
        "usage_totals",
        Column("level", Integer, nullable=False, autoincrement=False),
        Column("at", BigInteger, nullable=False, autoincrement=False),
        *(Column(name, Text, nullable=False) for name in _KEYS),
        *(Column(name, BigInteger, nullable=False) for name in _AMOUNTS),
        PrimaryKeyConstraint("level", "at", *_KEYS, name="pk_usage_totals"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "caps",
        *(Column(name, Text, nullable=False) for name in ("scope", "key", "name", "unit")),
        Column("limit", BigInteger, nullable=False),
        Column("per", Text),
        Column("since", BigInteger, nullable=False),
        Column("until", BigInteger),
        Column("tokens", BigInteger, nullable=False),
        Column("nanos", BigInteger, nullable=False),
        Column("bound", JSON, nullable=False),
        PrimaryKeyConstraint("scope", "key", name="pk_caps"),
    )
    op.create_table(
        "alerts",
        Column("key", Text, nullable=False),
        Column("due_at", BigInteger, nullable=False),
        Column("sent", Boolean, nullable=False),
        PrimaryKeyConstraint("key", name="pk_alerts"),
    )
    _carry_teams_tokens_over()


def _carry_teams_tokens_over() -> None:
    """Their kinds and prices were never recorded, so they count as estimated, unpriced input."""
    amounts = "sum(tokens), 0, 0, 0, 0, sum(tokens), sum(tokens)"
    source = "FROM team_usage u LEFT JOIN sessions s ON s.id = u.meter"
    keys = "team, '', meter, route, coalesce(project, '')"
    slot, groups = "u.at - u.at % 900000", "team, meter, route, project"
    for rows in (
        f"SELECT 0, 0, {keys}, {amounts} {source} GROUP BY {groups}",
        f"SELECT 1, {slot}, {keys}, {amounts} {source} GROUP BY {slot}, {groups}",
        f"SELECT 2, {slot}, '', '', '', '', '', {amounts} {source} GROUP BY {slot}",
    ):
        op.execute(f"INSERT INTO usage_totals {rows}")
