"""Run by Alembic, inside the transaction that `schema.upgrade` holds."""

from alembic import context

from dsh_switchboard.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
