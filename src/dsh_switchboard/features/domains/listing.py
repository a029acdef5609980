"""The tools that list the domains with their owners, and the sessions that are online."""

from collections import defaultdict
from typing import get_args

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments
from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.ids import PERSON, SessionId, short_id
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import EVERYONE, TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.domains import file_sync, index_file, states
from dsh_switchboard.features.domains.states import StateCode
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.holds.pauses import ApplicablePause, Pauses, Scope
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.hub.lean_profile import Brevity
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction


class Standing(Receipt):
    """The state of a domain or a session, and the pauses that apply to it."""

    state: str
    """The Chinese name of `state_code`."""
    state_code: StateCode
    paused: bool
    paused_scopes: list[Scope]
    paused_by_scopes: list[ApplicablePause]


def _standing(online: bool | None, applicable: list[ApplicablePause]) -> dict[str, object]:
    code = states.code_of(online, applicable)
    return {
        "state": states.NAMES[code],
        "state_code": code,
        "paused": bool(applicable),
        "paused_scopes": pauses.scopes_of(applicable),
        "paused_by_scopes": applicable,
    }


class Declaration(Standing):
    """One domain, with the session that has claimed it."""

    key: str
    project: str
    domain: str
    session_id: SessionId | None
    title: str | None
    online: bool
    since: str
    by: str | None
    note: str | None
    terminated_at: str | None = None
    paths: list[str] | None = None


def declarations(tx: Transaction, domains: list[Domain]) -> list[Declaration]:
    in_force = Pauses(tx)
    owners = roster.by_ids(tx, (domain.owner for domain in domains if domain.owner))

    def describe(domain: Domain) -> Declaration:
        owner = owners.get(domain.owner) if domain.owner else None
        online = bool(owner and owner.live and not owner.archived)
        applicable = in_force.between(PERSON, owner, domain.key)
        return Declaration.model_validate(
            {
                "key": domain.key,
                "project": domain.project,
                "domain": domain.name,
                "session_id": domain.owner,
                "title": owner.title if owner else None,
                "online": online,
                "since": iso(domain.since),
                "by": domain.changed_by,
                "note": domain.note,
                **({"paths": domain.paths} if domain.paths else {}),
                **_standing(online if domain.owner else None, applicable),
                **({} if domain.owner else {"terminated_at": iso(domain.released_at)}),
            }
        )

    return [describe(domain) for domain in domains]


class DomainState(Receipt):
    """The pauses in force, the released domains, and any warnings."""

    states: dict[StateCode, str] = states.NAMES
    scopes: list[Scope] = list(get_args(Scope))
    paused_records: list[dict[str, object]]
    terminated: list[Declaration]
    unresolved: list[dict[str, str]]
    """The online sessions that have no project, so that no project's pause can cover them."""
    warnings: list[str]
    # These two are always empty. dsh-domain-bridge listed its damaged files here, and programs may
    # still read the keys.
    unreadable_state_files: list[str] = []
    degraded_queue_files: list[str] = []


class Owners(Receipt):
    count: int
    declarations: list[Declaration]
    domain_state: DomainState


def _owners(tx: Transaction, online: list[Session], warnings: list[str]) -> Owners:
    everything = declarations(tx, ownership.everything(tx))
    records = [
        {
            "scope": pause.scope,
            "key": pause.key,
            "halt": pause.halt,
            "pausedAt": iso(pause.paused_at),
            "pausedBy": pause.paused_by,
            "note": pause.note,
        }
        for pause in Pauses(tx).by_scope_and_key.values()
    ]
    state = DomainState(
        paused_records=records,
        terminated=[each for each in everything if not each.session_id],
        unresolved=pauses.unresolved(online),
        warnings=warnings,
    )
    owned = [each for each in everything if each.session_id]
    return Owners(count=len(owned), declarations=owned, domain_state=state)


@tool(EVERYONE, concurrent=True, chatter=True)
async def list_domain_owners(call: Call, args: Arguments) -> Owners:
    """ "Who owns what?" Each domain, its owner and paths."""
    warnings = await file_sync.sync(call.hub)
    return await call.store.read(lambda tx: _owners(tx, online=[], warnings=warnings))


class Online(Standing):
    """One session that is online. It is "on duty" if it owns a domain."""

    session_id: SessionId
    short_id: str
    title: str | None
    cwd: str | None
    machine: str
    running: bool
    domain: str | None
    """The session's label in the index file. The domain that it owns is `duty_domain`."""
    on_duty: bool
    duty_domain: str | None
    duty_domain_key: str | None
    paused_domains: list[str]


class Sessions(Receipt):
    count: int
    declarations: list[Declaration] | None = None
    domain_state: DomainState | None = None
    self_: Online | None = Field(None, serialization_alias="self")
    sessions: list[Online] | list[dict[str, object]]
    warnings: list[str] | None = None


@tool(TOP_LEVEL_AND_PEERS, concurrent=True, chatter=True)
async def list_domain_sessions(call: Call, args: Brevity) -> Sessions:
    """ "Who is online, on which domain?" With pauses."""
    index = await index_file.read(call.settings)
    warnings = await file_sync.sync(call.hub)
    if index.problem:
        warnings.append(index.problem)

    def look(tx: Transaction) -> Sessions:
        holds = Holds(tx)
        owned = defaultdict(list)
        for domain in ownership.everything(tx):
            owned[domain.owner].append(domain)
        online = [session for session in roster.live(tx) if session.role != "subagent"]
        rows = [_online(holds, each, owned[each.id], index.labels.get(each.id)) for each in online]
        if args.is_brief(call):
            brief = [_briefly(call, row, owned[row.session_id]) for row in rows]
            return Sessions(count=len(rows), sessions=brief, warnings=warnings)
        owners = _owners(tx, online, warnings)
        return Sessions(
            count=len(rows),
            self_=next((row for row in rows if row.session_id == call.session_id), None),
            sessions=rows,
            declarations=owners.declarations,
            domain_state=owners.domain_state,
        )

    return await call.store.read(look)


def _briefly(call: Call, row: Online, owned: list[Domain]) -> dict[str, object]:
    """Return the short form of a session's row: its main keys, without any that are empty."""
    facts = row.model_dump(
        include={"session_id", "title", "cwd", "running", "domain", "paused_by_scopes"}
    )
    facts |= {"owns": [domain.key for domain in owned], "you": row.session_id == call.session_id}
    return {key: value for key, value in facts.items() if value}


def _online(holds: Holds, session: Session, owned: list[Domain], label: str | None) -> Online:
    applicable = holds.pauses.on_session_or_its_domains(session)
    return Online.model_validate(
        {
            "session_id": session.id,
            "short_id": short_id(session.id),
            "title": session.title,
            "cwd": session.cwd,
            "machine": session.machine,
            "running": holds.is_working(session),
            "domain": label,
            "on_duty": bool(owned),
            "duty_domain": owned[0].name if owned else None,
            "duty_domain_key": owned[0].key if owned else None,
            "paused_domains": [pause.key for pause in applicable if pause.scope == "domain"],
            **_standing(online=True, applicable=applicable),
        }
    )
