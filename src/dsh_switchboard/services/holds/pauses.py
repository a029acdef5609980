"""Storing pauses, and finding which of them apply to a session or to a message.

A pause is on a domain, a session, a team, a project or everything. It keeps back mail, wakes and
new sessions if it covers either the sender or the target. It stops no running turn, unless it is
also a halt: see `halts`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, Self, get_args

from sqlalchemy import select

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.money import accounts
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.domains import pauses

Scope = Literal["domain", "session", "team", "project", "global"]
Side = Literal["target", "self", "both", "global"]

GLOBAL_KEY = "*"
"""The key of the pause on everything."""
_SCOPES: tuple[Scope, ...] = get_args(Scope)
_ALL = select(pauses)
_ORDER = attrgetter("scope", "key")


@dataclass(frozen=True)
class Pause:
    """A pause on one thing: `scope` is its kind, such as "project", and `key` is its id."""

    scope: Scope
    key: str
    halted_by: SessionId | None
    """Who made the pause a halt, or None if it is not one. This can differ from `paused_by`."""
    paused_at: int
    paused_by: SessionId
    note: str | None
    halted_at: int | None = None
    """When the halt was last set. A prompt that the person sends after that still gets a turn."""
    workspaces: list[str] | None = field(default=None, hash=False)
    """Directories whose sessions a project's pause also covers, if it was imported or migrated."""

    @classmethod
    def from_shim(cls, kept: dict[str, Any]) -> Self:
        """Rebuild an unsaved halt that the shim has kept, perhaps from before an upgrade."""
        known = {each.name for each in fields(cls)}
        return cls(**{name: value for name, value in kept.items() if name in known})

    @property
    def halt(self) -> bool:
        """Whether this pause is also a halt."""
        return self.halted_by is not None

    @property
    def halt_id(self) -> str:
        """The halt's id. Halting again changes it, so that earlier prompts no longer pass."""
        return f"{self.scope}:{self.key}:{self.halted_at}"

    @property
    def subject(self) -> str:
        """What is paused, in words, such as "project shop"."""
        return _("everything") if self.scope == "global" else f"{_(self.scope)} {self.key}"


class ApplicablePause(Receipt):
    """A pause that applies to a session or a message, as a receipt shows it."""

    scope: Scope
    key: str
    via: str
    """How the pause applies, such as `target-domain` or `self-project`."""
    side: Side
    """Whether the pause covers the target, the sender (`self`), both, or everything."""
    paused_at: str
    paused_by: str
    note: str | None
    halt: bool


class PauseKeys(Receipt):
    """The keys that a receipt gains when a pause applies."""

    paused: bool | None = None
    paused_scopes: list[Scope] | None = None
    paused_by_scopes: list[ApplicablePause] | None = None
    paused_at: str | None = None
    paused_by: str | None = None
    pause_note: str | None = None


def keys_for(applicable: list[ApplicablePause]) -> dict[str, object]:
    """Return the values of `PauseKeys` for these pauses, or nothing if the list is empty."""
    if not applicable:
        return {}
    return {
        "paused": True,
        "paused_scopes": scopes_of(applicable),
        "paused_by_scopes": applicable,
        "paused_at": applicable[0].paused_at,
        "paused_by": applicable[0].paused_by,
        "pause_note": applicable[0].note,
    }


def scopes_of(applicable: list[ApplicablePause]) -> list[Scope]:
    return list(dict.fromkeys(pause.scope for pause in applicable))


def describe(applicable: Iterable[ApplicablePause]) -> str:
    """Name what is paused, as in "project shop, everything"."""
    return ", ".join(
        _("everything") if pause.scope == "global" else f"{_(pause.scope)} {pause.key}"
        for pause in applicable
    )


def unresolved(sessions: Iterable[Session]) -> list[dict[str, str]]:
    """List, for a receipt, the sessions that no project's pause can cover, as they have none."""
    return [{"scope": "project", "sessionId": each.id} for each in sessions if not each.project]


def refusal(applicable: list[ApplicablePause], **details: object) -> Refusal:
    """Build the refusal for a call that these pauses keep back."""
    message = f"Paused: {describe(applicable)}. Wait for the resume, or ask the person."
    return Refusal("domain-paused", message, **keys_for(applicable), **details)


class Pauses:
    """The pauses in force, read once for a transaction.

    `unsaved` are halts that this process enforces, but could not write to the store yet.
    """

    def __init__(self, tx: Transaction, unsaved: Iterable[Pause] = ()) -> None:
        self._tx = tx
        saved = [Pause(**row) for row in tx.rows(_ALL)]
        self.by_scope_and_key: dict[tuple[str, str], Pause] = {
            (pause.scope, pause.key): pause for pause in (*saved, *unsaved)
        }

    @cached_property
    def halts(self) -> list[Pause]:
        return sorted((each for each in self.by_scope_and_key.values() if each.halt), key=_ORDER)

    @cached_property
    def _is_any_team_paused(self) -> bool:
        return any(scope == "team" for scope, _key in self.by_scope_and_key)

    @cached_property
    def _with_workspaces(self) -> list[Pause]:
        return [each for each in self.by_scope_and_key.values() if each.workspaces]

    @cached_property
    def _paused_domains(self) -> defaultdict[SessionId | None, list[str]]:
        """The keys of the paused domains, by the session that owns them."""
        found = defaultdict(list)
        for scope, key in self.by_scope_and_key:
            if scope == "domain":
                found[ownership.owner_of(self._tx, key)].append(key)
        return found

    def between(
        self, sender: SessionId, target: Session | None, domain: str | None
    ) -> list[ApplicablePause]:
        """Return the pauses that keep a sender from reaching a session or a domain.

        Mail to a domain meets that domain's pause. Mail to a session meets the pause of each domain
        that the session owns, since otherwise a sender could evade it by using the session's id.
        """
        if not self.by_scope_and_key:
            return []
        target_scopes: list[tuple[Scope, str | None]] = []
        if domain:
            target_scopes += [("domain", domain), ("project", domain.partition(":")[0])]
        elif target:
            target_scopes += [("domain", key) for key in self._paused_domains[target.id]]
        if target:
            target_scopes += self._scopes_of_session(target)
        return self._applicable(
            target_scopes, roster.find(self._tx, sender), domain_via="target-domain"
        )

    def on_session_or_its_domains(self, session: Session) -> list[ApplicablePause]:
        """Return every pause that covers a session, or a domain that it owns.

        A pause on such a domain does not keep the session from sending mail.
        """
        owned = self._paused_domains[session.id]
        return self._applicable(
            [("domain", key) for key in owned], session, domain_via="held-domain"
        )

    def on_domain(self, domain: Domain) -> list[ApplicablePause]:
        """Return every pause that covers a domain, whoever owns it."""
        target_scopes: list[tuple[Scope, str | None]] = [
            ("domain", domain.key),
            ("project", domain.project),
        ]
        return self._applicable(target_scopes, sender=None, domain_via="target-domain")

    def on_team(self, team_id: str, project: str | None) -> list[ApplicablePause]:
        """Return the pauses on a team, its project or everything, even if it has no session."""
        target_scopes: list[tuple[Scope, str | None]] = [("team", team_id), ("project", project)]
        return self._applicable(target_scopes, sender=None, domain_via="target-domain")

    def between_sender_and_scopes(
        self, sender: SessionId, *scopes: tuple[Scope, str | None]
    ) -> list[ApplicablePause]:
        """Return the pauses that keep a sender from a target that may have no session yet."""
        return self._applicable(
            list(scopes), roster.find(self._tx, sender), domain_via="target-domain"
        )

    def _scopes_of_session(self, session: Session) -> list[tuple[Scope, str | None]]:
        """Return each scope and key under which a session can be paused.

        Those are the session itself, its project, and the team that its requests are billed to.
        """
        scopes: list[tuple[Scope, str | None]] = [
            ("session", session.id),
            ("project", session.project),
        ]
        for pause in self._with_workspaces:
            if session.cwd in (pause.workspaces or ()):
                scopes.append(("project", pause.key))
        if self._is_any_team_paused:
            lineage = [each.id for each in roster.lineage(self._tx, session)]
            if account := accounts.nearest(self._tx, lineage):
                scopes.append(("team", account.team))
        return scopes

    def _applicable(
        self, target_scopes: list[tuple[Scope, str | None]], sender: Session | None, domain_via: str
    ) -> list[ApplicablePause]:
        """Return the pauses on the target's scopes, on the sender's, or on everything.

        `domain_via` is the `ApplicablePause.via` to give to a pause on a domain. The narrowest
        scope comes first in the result.
        """
        sender_scopes = self._scopes_of_session(sender) if sender else []
        applicable = []
        for scope_and_key, pause in self.by_scope_and_key.items():
            side: Side
            if pause.scope == "global":
                via, side = "global", "global"
            elif scope_and_key in target_scopes:
                via = domain_via if pause.scope == "domain" else f"target-{pause.scope}"
                side = "both" if scope_and_key in sender_scopes else "target"
            elif scope_and_key in sender_scopes:
                via, side = f"self-{pause.scope}", "self"
            else:
                continue
            applicable.append(
                ApplicablePause(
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
        return sorted(applicable, key=lambda pause: (_SCOPES.index(pause.scope), pause.key))


def require_unpaused(tx: Transaction, actor: SessionId) -> None:
    """Refuse to start new work for a session if a pause covers it."""
    if applicable := Pauses(tx).between(actor, target=None, domain=None):
        raise refusal(applicable)


def put(tx: Transaction, pause: Pause) -> None:
    tx.upsert(pauses, {"scope": pause.scope, "key": pause.key}, vars(pause))
    tx.notify("pauses")


def remove(tx: Transaction, scope: Scope, key: str) -> None:
    tx.execute(pauses.delete().where(pauses.c.scope == scope, pauses.c.key == key))
    tx.notify("pauses")
