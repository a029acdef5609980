"""Settle the pauses and domains that are named after a folder, such as a repository's subfolder.

Up to this format, such names were matched against each session's folder at every use. This
migration makes that match once. It uses only the paths in the store, so the result is the same if
a folder is gone or is on another machine.
"""

import unicodedata
from pathlib import PureWindowsPath

from alembic import op
from sqlalchemy import JSON, Column, Connection, MetaData, Row, Table, select

revision = "0012"
down_revision = "0011"

_TABLES_WITH_CAP_IDS = ("messages", "tasks", "interruptions", "usage_records", "turn_caps")


def upgrade() -> None:
    op.add_column("pauses", Column("workspaces", JSON))
    connection = op.get_bind()
    metadata = MetaData()
    names = ("sessions", "repositories", "pauses", "domains", "caps", *_TABLES_WITH_CAP_IDS)
    metadata.reflect(connection, only=names)
    tables = dict(metadata.tables)
    _list_paused_workspaces(connection, tables)
    _move_domains_into_projects(connection, tables)
    with op.batch_alter_table("pauses") as pauses:
        pauses.drop_column("by_folder")


def _folder_name(directory: str | None) -> str:
    name = PureWindowsPath(directory or "").name  # This splits on both kinds of slash.
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _list_paused_workspaces(connection: Connection, tables: dict[str, Table]) -> None:
    """Give each pause that went by a folder's name the paths of the workspaces with that name.

    A workspace is listed even if its project has that name too. In a store from before format
    0004 every project is still its folder's name, and changes when its dsh next starts.
    """
    pauses, sessions = tables["pauses"], tables["sessions"]
    workspaces = connection.execute(select(sessions.c.cwd).distinct()).scalars().all()
    of_projects = pauses.c.scope == "project"
    keys = connection.execute(select(pauses.c.key).where(of_projects, pauses.c.by_folder))
    for key in keys.scalars().all():
        if covered := sorted(path for path in workspaces if _folder_name(path) == key):
            change = pauses.update().where(of_projects, pauses.c.key == key)
            connection.execute(change.values(workspaces=covered))


def _move_domains_into_projects(connection: Connection, tables: dict[str, Table]) -> None:
    """Rename `server:api` to `shop:api` if its owner works in the folder `server` of `shop`."""
    domains, sessions, repositories = tables["domains"], tables["sessions"], tables["repositories"]
    projects = {
        *connection.execute(select(sessions.c.project).distinct()).scalars(),
        *connection.execute(select(repositories.c.project)).scalars(),
    }
    owned = (
        select(domains, sessions.c.cwd, sessions.c.project.label("owners_project"))
        .join_from(domains, sessions, domains.c.owner == sessions.c.id)
        .where(sessions.c.project.is_not(None))
        .order_by(domains.c.key)
    )
    for domain in connection.execute(owned).all():
        if domain.project in projects or domain.project != _folder_name(domain.cwd):
            continue
        new_key = f"{domain.owners_project}:{domain.name}"
        if not _is_in_use(connection, tables, new_key):
            _rename_domain(connection, tables, domain, new_key)


def _is_in_use(connection: Connection, tables: dict[str, Table], key: str) -> bool:
    """Return whether a domain's key has an owner, a pause or a cap, which must not be lost."""
    domains, pauses, caps = tables["domains"], tables["pauses"], tables["caps"]
    queries = (
        select(domains.c.key).where(domains.c.key == key, domains.c.owner.is_not(None)),
        select(pauses.c.key).where(pauses.c.scope == "domain", pauses.c.key == key),
        select(caps.c.key).where(caps.c.scope == "domain", caps.c.key == key),
    )
    return any(connection.execute(query).first() for query in queries)


def _rename_domain(
    connection: Connection, tables: dict[str, Table], domain: Row[tuple[object, ...]], new: str
) -> None:
    """Rename a domain wherever its key has an effect. The audit log keeps the old key."""
    domains, pauses, caps = tables["domains"], tables["pauses"], tables["caps"]
    messages, old = tables["messages"], domain.key
    for change in (
        domains.delete().where(domains.c.key == new),  # It can only be a released domain.
        domains.update().where(domains.c.key == old).values(key=new, project=domain.owners_project),
        pauses.update().where(pauses.c.scope == "domain", pauses.c.key == old).values(key=new),
        messages.update().where(messages.c.domain == old).values(domain=new),
        messages.update()
        .where(messages.c.tag == f"stand-down:{old}")
        .values(tag=f"stand-down:{new}"),
    ):
        connection.execute(change)
    _replace_in_lists(connection, domains, "inside", old, new)
    its_cap = caps.update().where(caps.c.scope == "domain", caps.c.key == old)
    if connection.execute(its_cap.values(key=new, name=new)).rowcount:
        for name in _TABLES_WITH_CAP_IDS:
            _replace_in_lists(connection, tables[name], "caps", f"domain:{old}", f"domain:{new}")


def _replace_in_lists(
    connection: Connection, table: Table, column: str, old: str, new: str
) -> None:
    """Replace an item in each of the JSON lists that a column holds."""
    query = select(table.c[column], *table.primary_key).where(table.c[column].is_not(None))
    for items, *identity in connection.execute(query).all():
        if items and old in items:
            this_row = [
                part == value for part, value in zip(table.primary_key, identity, strict=True)
            ]
            replaced = [new if item == old else item for item in items]
            connection.execute(table.update().where(*this_row).values({column: replaced}))
