"""Pauses in four scopes. Any one of them, at either end, stops a message, a wake or a spawn."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Literal

from sqlalchemy import select

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.domains import pauses

Scope = Literal["domain", "session", "project", "global"]
Side = Literal["target", "self", "both", "global"]

GLOBAL_KEY = "*"
_SCOPES: tuple[Scope, ...] = ("domain", "session", "project", "global")
_ALL = select(pauses)
_ORDER = attrgetter("scope", "key")


@dataclass(frozen=True)
class Pause:
    scope: Scope
    key: str
    halted_by: SessionId | None
    """Who made it stop running sessions too, which can be someone else than who set it."""
    paused_at: int
    paused_by: SessionId
    note: str | None
    halted_at: int | None = None
    """When the halt was last set. Only a prompt that comes later gets a turn."""
    workspaces: list[str] | None = field(default=None, hash=False)
    """Paths whose sessions a project's pause also covers, if it was imported or migrated."""

    @property
    def halt(self) -> bool:
        return self.halted_by is not None

    @property
    def halt_id(self) -> str:
        """Halting again makes a new halt, which the prompts sent since the last one do not pass."""
        return f"{self.scope}:{self.key}:{self.halted_at}"

    @property
    def subject(self) -> str:
        return _("everything") if self.scope == "global" else f"{_(self.scope)} {self.key}"


class Hit(Receipt):
    """A pause, and the way in which it applies."""

    scope: Scope
    key: str
    via: str
    side: Side
    paused_at: str
    paused_by: str
    note: str | None
    halt: bool


class PauseKeys(Receipt):
    """What any receipt gains when a pause applies."""

    paused: bool | None = None
    paused_scopes: list[Scope] | None = None
    paused_by_scopes: list[Hit] | None = None
    paused_at: str | None = None
    paused_by: str | None = None
    pause_note: str | None = None


def keys_for(hits: list[Hit]) -> dict[str, object]:
    """The values of `PauseKeys`: none when nothing is paused."""
    if not hits:
        return {}
    return {
        "paused": True,
        "paused_scopes": scopes_of(hits),
        "paused_by_scopes": hits,
        "paused_at": hits[0].paused_at,
        "paused_by": hits[0].paused_by,
        "pause_note": hits[0].note,
    }


def scopes_of(hits: list[Hit]) -> list[Scope]:
    return list(dict.fromkeys(hit.scope for hit in hits))


def describe(hits: Iterable[Hit]) -> str:
    return ", ".join(
        _("everything") if hit.scope == "global" else f"{_(hit.scope)} {hit.key}" for hit in hits
    )


def unresolved(sessions: Iterable[Session]) -> list[dict[str, str]]:
    """The sessions that no project pause can reach, since their project is unknown."""
    return [{"scope": "project", "sessionId": each.id} for each in sessions if not each.project]


def refusal(hits: list[Hit], **details: object) -> Refusal:
    message = f"Paused: {describe(hits)}. Wait for the resume, or ask the person."
    return Refusal("domain-paused", message, **keys_for(hits), **details)


class Pauses:
    """The pauses in force, read once for a transaction."""

    def __init__(self, tx: Transaction, unsaved: Iterable[Pause] = ()) -> None:
        self._tx = tx
        saved = [Pause(**row) for row in tx.rows(_ALL)]
        self.by_place: dict[tuple[str, str], Pause] = {
            (pause.scope, pause.key): pause for pause in (*saved, *unsaved)
        }

    @cached_property
    def halts(self) -> list[Pause]:
        return sorted((each for each in self.by_place.values() if each.halt), key=_ORDER)

    @cached_property
    def _with_workspaces(self) -> list[Pause]:
        return [each for each in self.by_place.values() if each.workspaces]

    @cached_property
    def _paused_domains(self) -> defaultdict[SessionId | None, list[str]]:
        """By owner."""
        found = defaultdict(list)
        for scope, key in self.by_place:
            if scope == "domain":
                found[ownership.owner_of(self._tx, key)].append(key)
        return found

    def between(self, sender: SessionId, target: Session | None, domain: str | None) -> list[Hit]:
        """What stands between a sender and a target.

        Mail to a domain meets that domain's pause. Mail to a session meets the pause of each
        domain that it owns, or its id would be a way round them.
        """
        if not self.by_place:
            return []
        target_places: list[tuple[Scope, str | None]] = []
        if domain:
            target_places += [("domain", domain), ("project", domain.partition(":")[0])]
        elif target:
            target_places += [("domain", key) for key in self._paused_domains[target.id]]
        if target:
            target_places += self._places_of(target)
        return self._hits(target_places, roster.find(self._tx, sender), domain_via="target-domain")

    def around(self, session: Session) -> list[Hit]:
        """Every pause that touches a session. Owning a paused domain does not silence it."""
        owned = self._paused_domains[session.id]
        return self._hits([("domain", key) for key in owned], session, "held-domain")

    def over(self, domain: Domain) -> list[Hit]:
        """Every pause that covers a domain, whoever owns it."""
        target_places: list[tuple[Scope, str | None]] = [
            ("domain", domain.key),
            ("project", domain.project),
        ]
        return self._hits(target_places, None, "target-domain")

    def before(self, sender: SessionId, *places: tuple[Scope, str | None]) -> list[Hit]:
        """What stands between a sender and places that need not have a session yet."""
        return self._hits(list(places), roster.find(self._tx, sender), "target-domain")

    def _places_of(self, session: Session) -> list[tuple[Scope, str | None]]:
        places: list[tuple[Scope, str | None]] = [
            ("session", session.id),
            ("project", session.project),
        ]
        for pause in self._with_workspaces:
            if session.cwd in (pause.workspaces or ()):
                places.append(("project", pause.key))
        return places

    def _hits(
        self, target_places: list[tuple[Scope, str | None]], sender: Session | None, domain_via: str
    ) -> list[Hit]:
        own_places = self._places_of(sender) if sender else []
        hits = []
        for place, pause in self.by_place.items():
            side: Side
            if pause.scope == "global":
                via, side = "global", "global"
            elif place in target_places:
                via = domain_via if pause.scope == "domain" else f"target-{pause.scope}"
                side = "both" if place in own_places else "target"
            elif place in own_places:
                via, side = f"self-{pause.scope}", "self"
            else:
                continue
            hits.append(
                Hit(
                    scope=pause.scope,
                    key=pause.key,
                    via=via,
                    side=side,
                    paused_at=iso(pause.paused_at),
                    paused_by=pause.paused_by,
                    note=pause.note,
                    halt=pause.halt,
                )
            )
        return sorted(hits, key=lambda hit: (_SCOPES.index(hit.scope), hit.key))


def require_unpaused(tx: Transaction, actor: SessionId) -> None:
    """Refuse to start new work for a session that is paused itself, by project or globally."""
    if hits := Pauses(tx).between(actor, None, None):
        raise refusal(hits)


def put(tx: Transaction, pause: Pause) -> None:
    tx.upsert(pauses, {"scope": pause.scope, "key": pause.key}, vars(pause))
    tx.notify("pauses")


def remove(tx: Transaction, scope: Scope, key: str) -> None:
    tx.execute(pauses.delete().where(pauses.c.scope == scope, pauses.c.key == key))
    tx.notify("pauses")
