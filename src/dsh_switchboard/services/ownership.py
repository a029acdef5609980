"""Who owns each domain."""

import re
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import DomainKey, SessionId
from dsh_switchboard.core.text import fold, printable
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.domains import domains

KEY_LIMIT = 200


@dataclass(frozen=True)
class Domain:
    key: DomainKey
    project: str
    name: str
    owner: SessionId | None
    """None once released."""
    since: int
    changed_by: SessionId | None
    note: str | None
    released_at: int | None


def normal(text: str) -> str:
    """A domain as it is compared: `Shop ： Docs` is `shop:docs`."""
    return ":".join(part.strip() for part in fold(text).split(":"))


def key_for(text: str, project: str | None) -> DomainKey:
    """The full `project:name`. A short name belongs to `project`."""
    key = normal(text)
    if ":" not in key:
        if not project:
            raise Refusal("invalid-domain", f"No project is known. Write it as project:{key}.")
        key = f"{fold(project)}:{key}"
    if len(key) > KEY_LIMIT or key != printable(key) or not re.fullmatch(r"[^:\n]+:[^:\n]+", key):
        raise Refusal(
            "invalid-domain",
            f"Write a domain as name or project:name, in at most {KEY_LIMIT} characters.",
        )
    return DomainKey(key)


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Domain]:
    rows = tx.execute(select(domains).where(*conditions).order_by(domains.c.key))
    return [Domain(**row) for row in rows.mappings()]


def everything(tx: Transaction) -> list[Domain]:
    return _where(tx)


def find(tx: Transaction, key: str) -> Domain | None:
    return next(iter(_where(tx, domains.c.key == key)), None)


def matching(tx: Transaction, text: str) -> list[Domain]:
    """The domains, released ones too, that a full key or a short name could mean."""
    wanted = normal(text)
    return _where(tx, (domains.c.key if ":" in wanted else domains.c.name) == wanted)


def owned_by(tx: Transaction, session_id: SessionId) -> list[Domain]:
    return _where(tx, domains.c.owner == session_id)


def set_owner(
    tx: Transaction, key: DomainKey, owner: SessionId, by: SessionId | None, note: str | None
) -> None:
    project, _, name = key.partition(":")
    values = {"project": project, "name": name, "owner": owner, "since": tx.now, "note": note}
    tx.upsert(domains, {"key": key}, values | {"changed_by": by, "released_at": None})
    tx.notify("domains")


def clear_owner(tx: Transaction, key: DomainKey, by: SessionId | None) -> None:
    values = {"owner": None, "changed_by": by, "released_at": tx.now}
    tx.execute(domains.update().where(domains.c.key == key).values(values))
    tx.notify("domains")
