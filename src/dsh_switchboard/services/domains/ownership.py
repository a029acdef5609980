"""Reads and writes the domains table, and finds a domain by the name that a caller gives.

A domain's key is `project:name`. A released domain keeps its row, with no owner.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from heapq import nlargest

from sqlalchemy import ColumnElement, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import DomainKey, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, printable, shorten
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.domains import domains

KEY_LIMIT = 200
_CANDIDATES_SHOWN = 20
_WITH_PATHS = select(domains).where(domains.c.paths.is_not(None)).order_by(domains.c.key)


@dataclass(frozen=True)
class Domain:
    key: DomainKey
    project: str
    name: str
    owner: SessionId | None
    """The owning session, or None once the domain is released."""
    since: int
    """When the last owner claimed it."""
    changed_by: SessionId | None
    """Who last set or cleared the owner."""
    note: str | None
    released_at: int | None
    paths: list[str] | None
    """Patterns for the files that only the owner may edit."""
    inside: list[str] | None
    """The keys of the wider domains out of whose paths this domain's were taken."""


def normal(text: str) -> str:
    """Return a domain's name in the form that is compared: `Shop ： Docs` becomes `shop:docs`."""
    return ":".join(part.strip() for part in fold(text).split(":"))


def key_for(text: str, project: str | None) -> DomainKey:
    """Return the full key `project:name` for a name, adding `project` if the name has none."""
    key = normal(text)
    if ":" not in key:
        if not project:
            raise Refusal(
                "invalid-domain", _("No project is known. Write it as project:{key}.", key=key)
            )
        key = f"{fold(project)}:{key}"
    if len(key) > KEY_LIMIT or key != printable(key) or not re.fullmatch(r"[^:\n]+:[^:\n]+", key):
        raise Refusal(
            "invalid-domain",
            _(
                "Write a domain as name or project:name, in at most {limit} characters.",
                limit=KEY_LIMIT,
            ),
        )
    return DomainKey(key)


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Domain]:
    rows = tx.execute(select(domains).where(*conditions).order_by(domains.c.key))
    return [Domain(**row) for row in rows.mappings()]


def everything(tx: Transaction) -> list[Domain]:
    return _where(tx)


def with_paths(tx: Transaction, project: str | None = None) -> list[Domain]:
    """Return the domains that own files, the most deeply nested first and then the oldest.

    If several match a file, the first in this order owns it.
    """
    query = _WITH_PATHS.where(domains.c.project == project) if project else _WITH_PATHS
    found = [Domain(**row) for row in tx.rows(query)]
    return sorted(found, key=lambda each: (-len(each.inside or ()), each.since))


def find(tx: Transaction, key: str) -> Domain | None:
    return next(iter(_where(tx, domains.c.key == key)), None)


def matching(tx: Transaction, text: str) -> list[Domain]:
    """Return the domains, released ones too, that a full key or a short name could mean."""
    wanted = normal(text)
    column = domains.c.key if ":" in wanted else domains.c.name
    return _where(tx, column == wanted)


def owner_of(tx: Transaction, key: str) -> SessionId | None:
    domain = find(tx, key)
    return domain.owner if domain else None


def declared(tx: Transaction, text: str, prefer: SessionId | None = None) -> Domain:
    """Return the one owned domain that `text` means, or refuse.

    If several match, the one that the session `prefer` owns is chosen.
    """
    owned = [domain for domain in matching(tx, text) if domain.owner]
    preferred = [domain for domain in owned if domain.owner == prefer]
    if preferred:
        owned = preferred
    if len(owned) > 1:
        raise ambiguity(text, owned)
    if not owned:
        message = _("Nobody owns a domain called {name}.", name=repr(shorten(text, 80)))
        raise Refusal("no-declaration", message, candidates=candidates(tx, text))
    return owned[0]


def ambiguity(text: str, owned: list[Domain]) -> Refusal:
    """Build the refusal for a name that could mean several domains."""
    keys = ", ".join(domain.key for domain in owned)
    message = _(
        "{name} could be any of {keys}. Write it as project:name.", name=repr(text), keys=keys
    )
    return Refusal("ambiguous-declarations", message, candidates=_as_candidates(owned))


def candidates(tx: Transaction, text: str) -> list[dict[str, str | None]]:
    """Return the owned domains whose names are most like `text`, to suggest in a refusal."""
    wanted = normal(text)[:KEY_LIMIT]

    def likeness(domain: Domain) -> float:
        return SequenceMatcher(None, wanted, domain.key if ":" in wanted else domain.name).ratio()

    return _as_candidates(
        nlargest(_CANDIDATES_SHOWN, _where(tx, domains.c.owner.is_not(None)), likeness)
    )


def _as_candidates(owned: list[Domain]) -> list[dict[str, str | None]]:
    return [{"key": domain.key, "sessionId": domain.owner} for domain in owned]


def set_owner(
    tx: Transaction,
    key: DomainKey,
    owner: SessionId,
    by: SessionId | None,
    note: str | None,
    at: int | None = None,
) -> None:
    project, _colon, name = key.partition(":")
    values = {"project": project, "name": name, "owner": owner, "since": at or tx.now, "note": note}
    tx.upsert(domains, {"key": key}, values | {"changed_by": by, "released_at": None})
    tx.notify("domains")


def clear_owner(
    tx: Transaction, key: DomainKey, by: SessionId | None, at: int | None = None
) -> None:
    values = {"owner": None, "changed_by": by, "released_at": at or tx.now}
    set_paths(tx, key, paths=[], inside=[])
    tx.execute(domains.update().where(domains.c.key == key).values(values))
    tx.notify("domains")


def _detach_inner_domains(tx: Transaction, key: DomainKey) -> None:
    """Note that no domain lies inside this one any more, since it is losing its paths."""
    for inner in with_paths(tx):
        if inner.inside and key in inner.inside:
            rest = [each for each in inner.inside if each != key]
            tx.execute(
                domains.update().where(domains.c.key == inner.key).values(inside=rest or None)
            )


def set_paths(tx: Transaction, key: DomainKey, paths: list[str], inside: list[DomainKey]) -> None:
    """Replace a domain's patterns, and the list of wider domains that they lie inside."""
    if not paths:
        _detach_inner_domains(tx, key)
    values = {"paths": paths or None, "inside": inside or None}
    tx.execute(domains.update().where(domains.c.key == key).values(values))
    tx.notify("domains")
