"""Domains' paths, and questions."""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    ForeignKeyConstraint,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Text,
)

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("domains", Column("paths", JSON))
    op.add_column("domains", Column("inside", JSON))
    op.add_column("messages", Column("answers", Text))
    serial = BigInteger().with_variant(Integer(), "sqlite")
    op.create_table(
        "questions",
        Column("message", serial, nullable=False, autoincrement=False),
        Column("outcome", Text),
        Column("reply", Text),
        Column("awaited_until", BigInteger),
        PrimaryKeyConstraint("message", name="pk_questions"),
        ForeignKeyConstraint(["message"], ["messages.seq"], ondelete="CASCADE"),
        Index("ix_questions_outcome", "outcome"),
    )
