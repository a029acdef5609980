"""Add what a run's page and the report show, and what an approval is known by."""

import hashlib
import json
import re

from alembic import op
from sqlalchemy import JSON, Column, Text, text

revision = "0020"
down_revision = "0019"

# A standing grant was known by these words alone.
_GRANT = re.compile(r"from now on call (.+?) instead of (.+?) \(")


def upgrade() -> None:
    op.add_column("approvals", Column("subject", Text))
    op.add_column("approvals", Column("translations", JSON, nullable=False, server_default="{}"))
    op.add_column("sessions", Column("error", Text))
    op.add_column("runs", Column("last_cap", JSON(none_as_null=True)))
    op.add_column("runs", Column("downtime", JSON, nullable=False, server_default="[]"))

    connection = op.get_bind()
    grants = connection.execute(text("SELECT id, summary FROM approvals WHERE lasting")).all()
    for id_, summary in grants:
        if found := _GRANT.match(summary):
            needs = [["model", ["call", found[1], found[2]]]]
            subject = hashlib.sha256(json.dumps([needs]).encode()).hexdigest()
            update = text("UPDATE approvals SET subject = :subject WHERE id = :id")
            connection.execute(update, {"subject": subject, "id": id_})
