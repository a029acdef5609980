"""Add the guard's rules and findings, and the check of a branch's start.

A branch that exists has begun already, so its start is not checked.
"""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Text, false

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("branches", Column("guard", JSON, nullable=False, server_default="{}"))
    op.add_column("branches", Column("start_state", Text, nullable=False, server_default="over"))
    op.add_column("branches", Column("start", JSON, nullable=False, server_default="{}"))
    op.add_column("submissions", Column("findings", JSON(none_as_null=True)))
    may_change = Column("tests_may_change", Boolean, nullable=False, server_default=false())
    op.add_column("task_texts", may_change)
