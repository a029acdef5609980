"""Claude Code and Codex: their conversations, their transcripts and their list prices."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, PrimaryKeyConstraint, Text

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("sessions", Column("client", Text))
    for table in ("usage_records", "usage_totals"):
        op.add_column(table, Column("listed", BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "conversations",
        Column("id", Text, nullable=False),
        Column("peer", Text, nullable=False),
        PrimaryKeyConstraint("id", name="pk_conversations"),
    )
    op.create_table(
        "transcripts",
        Column("machine", Text, nullable=False),
        Column("path", Text, nullable=False),
        Column("position", BigInteger, nullable=False),
        Column("since", BigInteger, nullable=False),
        Column("counted", JSON, nullable=False),
        PrimaryKeyConstraint("machine", "path", name="pk_transcripts"),
    )
