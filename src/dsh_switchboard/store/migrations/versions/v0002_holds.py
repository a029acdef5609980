"""Confirmed halts, what sessions are owed, and the loop breaker's trails."""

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
    column,
    false,
    table,
    text,
    true,
    update,
)

revision = "0002"
down_revision = "0001"

_SERIAL = BigInteger().with_variant(Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("pauses", Column("halted_at", BigInteger))
    op.execute("UPDATE pauses SET halted_at = paused_at WHERE halted_by IS NOT NULL")

    op.add_column("processes", Column("pid_space", Text))
    op.add_column("processes", Column("born", BigInteger))
    op.add_column("processes", Column("awake_since", BigInteger))
    op.add_column("processes", Column("halts", JSON))

    # In the first format a halt ended the turn, so each row is of a turn that was cut off.
    op.add_column(
        "interruptions", Column("cut_off", Boolean, nullable=False, server_default=true())
    )
    op.add_column("interruptions", Column("goal", Boolean, nullable=False, server_default=false()))
    op.add_column("interruptions", Column("process", Text))
    op.add_column("interruptions", Column("finishing", Text))

    op.add_column("approvals", Column("waiter", Text))
    op.add_column("approvals", Column("notice", Text))

    op.create_table(
        "owed_wakes",
        Column("id", _SERIAL, nullable=False),
        Column("session", Text),
        Column("message", _SERIAL),
        Column("attempts", Integer, nullable=False),
        Column("due_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_owed_wakes"),
        ForeignKeyConstraint(
            ["message"], ["messages.seq"], name="fk_owed_wakes_message", ondelete="CASCADE"
        ),
    )

    op.add_column("messages", Column("trail", JSON))
    op.create_table(
        "work_marks",
        Column("session", Text, nullable=False),
        Column("work", Integer),
        Column("last_read", BigInteger, nullable=False),
        PrimaryKeyConstraint("session", name="pk_work_marks"),
    )
    _turn_pairs_into_trails()
    op.drop_table("exchanges")


def _turn_pairs_into_trails() -> None:
    """A pair's count of turns becomes the trail of the message that opened its latest turn."""
    connection = op.get_bind()
    messages = table("messages", column("id"), column("trail", JSON))
    for pair in connection.execute(text("SELECT * FROM exchanges")).all():
        listener = pair.second if pair.speaker == pair.first else pair.first
        trail = {pair.speaker: (pair.turns + 1) // 2, listener: pair.turns // 2}
        connection.execute(update(messages).where(messages.c.id == pair.opener).values(trail=trail))
