"""The first format. It follows the table definitions until it is released."""

from alembic import op

from dsh_switchboard.store.tables import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
