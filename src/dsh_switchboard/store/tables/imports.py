"""The table of what has been imported from the plugins that Switchboard replaces."""

from sqlalchemy import Column, Table, Text

from dsh_switchboard.store.tables.base import metadata

# A row is one imported item, and its key is a hash of the item's kind and id. It keeps a second
# import from bringing back what the person has since deleted.
# Written by admin.importer.
imports = Table("imports", metadata, Column("key", Text, primary_key=True))
