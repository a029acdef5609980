"""Give each budget a unit, so that it can be in dollars. Every earlier budget is in tokens."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("budgets", Column("unit", Text, nullable=False, server_default="tokens"))
