"""Add the branch that work started from, a submission's commit message, and a run's pull request.

A branch that exists has no record of where it started, so nothing is merged into it.
"""

from alembic import op
from sqlalchemy import JSON, Column, Text

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("branches", Column("upstream", JSON, nullable=False, server_default="{}"))
    op.add_column("submissions", Column("message", Text))
    op.add_column("runs", Column("pull_request", Text))
