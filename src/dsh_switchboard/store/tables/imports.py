"""What has been imported."""

from sqlalchemy import Column, Table, Text

from dsh_switchboard.store.tables.base import metadata

# Written by admin.importer, so that what a person has since deleted does not come back.
imports = Table("imports", metadata, Column("key", Text, primary_key=True))
