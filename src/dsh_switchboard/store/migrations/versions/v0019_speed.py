"""Add the merge queue's window, and what decides the order and the model of a run's tasks."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, false

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("branches", Column("queue_window", Integer))
    waits = Column("waits_for_room", Boolean, nullable=False, server_default=false())
    op.add_column("members", waits)
    op.add_column("run_tasks", Column("chain", Integer, nullable=False, server_default="1"))
    op.add_column("run_tasks", Column("files", JSON, nullable=False, server_default="[]"))
    op.add_column("run_tasks", Column("step", Integer, nullable=False, server_default="0"))
