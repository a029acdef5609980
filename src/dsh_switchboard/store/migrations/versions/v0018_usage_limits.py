"""Add the usage limits that a team's Claude Code and Codex have reached."""

from alembic import op
from sqlalchemy import JSON, Column

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("teams", Column("usage_limits", JSON, nullable=False, server_default="{}"))
