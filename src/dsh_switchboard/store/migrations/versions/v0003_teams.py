"""Task histories, the constraints on teams, and a plainer name for a message's delay."""

from alembic import op
from sqlalchemy import Boolean, Column, false

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _rename_hold()
    awaited = Column("awaited", Boolean, nullable=False, server_default=false())
    op.add_column("interruptions", awaited)


def _rename_hold() -> None:
    op.drop_index("ix_messages_status_recipient_hold_seq", "messages")
    op.execute("ALTER TABLE messages RENAME COLUMN hold TO delay")
    columns = ["status", "recipient", "delay", "seq"]
    op.create_index("ix_messages_status_recipient_delay_seq", "messages", columns)
