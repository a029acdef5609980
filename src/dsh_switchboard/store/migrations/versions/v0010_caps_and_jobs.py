"""The caps that follow mail into another session's turn, and the jobs that a halt has met."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, PrimaryKeyConstraint, Text, false

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for table in ("messages", "tasks", "interruptions", "usage_records"):
        op.add_column(table, Column("caps", JSON))
    op.add_column("messages", Column("gives_work", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "turn_caps",
        Column("session", Text, nullable=False),
        Column("caps", JSON, nullable=False),
        PrimaryKeyConstraint("session", name="pk_turn_caps"),
    )
    op.add_column("processes", Column("jobs", JSON))
