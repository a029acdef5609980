"""Runs, what their plans say of each task, and the agents that they hire for one task each."""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKeyConstraint,
    Integer,
    PrimaryKeyConstraint,
    Text,
)

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "runs",
        Column("team", Text, nullable=False),
        Column("key", Text, nullable=False),
        Column("command", Text, nullable=False),
        Column("rules", JSON, nullable=False),
        Column("launched_at", BigInteger, nullable=False),
        Column("problem", Text),
        Column("ending", Text),
        Column("briefing", Text, nullable=False),
        PrimaryKeyConstraint("team", name="pk_runs"),
        ForeignKeyConstraint(["team"], ["teams.id"], name="fk_runs_team"),
    )
    op.create_table(
        "run_tasks",
        Column("team", Text, nullable=False),
        Column("number", Integer, nullable=False, autoincrement=False),
        Column("kind", Text, nullable=False),
        Column("plan_id", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("is_dropped", Boolean, nullable=False),
        Column("report", Text),
        Column("assigned_role", Text),
        PrimaryKeyConstraint("team", "number", name="pk_run_tasks"),
        ForeignKeyConstraint(
            ["team", "number"], ["tasks.team", "tasks.number"], name="fk_run_tasks_number"
        ),
    )
    op.add_column("members", Column("task", Integer))
    op.add_column("members", Column("duty", Text))
    op.add_column("members", Column("question", Text))
    op.add_column("members", Column("reminders", Integer, nullable=False, server_default="0"))
    op.add_column("team_stops", Column("place", Integer, nullable=False, server_default="0"))
