"""The script that Alembic runs to migrate, inside the transaction given to `versions.migrate`."""

from alembic import context

from dsh_switchboard.store.versions import TABLE

context.configure(connection=context.config.attributes["connection"], version_table=TABLE)
context.run_migrations()
