"""When a member said its last words, and about which task."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("members", Column("last_words_at", BigInteger))
    op.add_column("members", Column("last_words_task", Integer))
