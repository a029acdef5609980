"""The tools that claim and release a domain."""

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, Note
from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, DomainKey, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.domains import file_sync, handover, owned_files, paths, states
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.domains.patterns import Paths
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

_STILL_PAUSED = "The pause stays. set_domain_state with state active lifts it."


class Claim(Arguments):
    domain: Name = Field(description="name or project:name")
    project: Name | None = Field(None, description="Default: yours.")
    note: Note | None = None
    paths: Paths = None
    force: bool = Field(
        False, description="Take it, or its paths, from its owner. Asks the person."
    )


class Changed(states.StateKeys):
    key: DomainKey
    session_id: SessionId
    note: str | None
    hint: str | None = None
    warnings: list[str] | None = None


class Claimed(Changed):
    claimed: bool = True
    project: str
    domain: str
    previous_owner: SessionId | None
    paths: list[str] | None = None
    stand_down: dict[str, object] | None = None
    """The notice that told the previous owner to stop working on the domain."""


def conflict(tx: Transaction, key: DomainKey, advice: str, **details: object) -> Refusal:
    """Return the refusal that says who already owns a domain."""
    domain = ownership.find(tx, key)
    assert domain and domain.owner
    session = roster.find(tx, domain.owner)
    owner = {
        "key": key,
        "sessionId": domain.owner,
        "online": bool(session and session.live),
        "since": iso(domain.since),
        "note": domain.note,
    }
    message = _("{owner} owns {key}. {advice}", owner=domain.owner, key=key, advice=advice)
    return Refusal("conflict", message, conflict=True, declared_owner=owner, **details)


@tool(TOP_LEVEL_AND_PEERS)
async def claim_domain(call: Call, args: Claim) -> Claimed:
    """ "Take charge of this part of the project." Others can then mail it by name, and cannot edit
    its paths."""
    return await claim_for(call, await call.store.read(roster.get, call.session_id), args)


async def claim_for(call: Call, owner: Session, args: Claim) -> Claimed:
    """Make `owner` the owner of a domain. The caller may be the person, acting for that session."""
    key = ownership.key_for(args.domain, args.project or owner.project)
    warnings = await file_sync.sync(call.hub)
    # The approval is for taking the domain from this owner, and not from any later one.
    ousted = await call.store.read(ownership.owner_of, key) if args.force else None
    if ousted not in (None, owner.id):
        about = {"domain": key, "owner": ousted}
        need = Need(
            "force_claim", about, lambda: _("take the domain {domain} from {owner}", **about)
        )
        await authorize(call, need)

    def claim(tx: Transaction, plan: paths.Plan | None) -> Claimed:
        previous = ownership.owner_of(tx, key)
        if previous not in (None, owner.id, ousted):
            raise conflict(tx, key, _("Ask it to release the domain, or use force."), claimed=False)
        notice = handover.give(tx, key, owner.id, call.session_id, args.note)
        if plan:
            warnings.extend(paths.apply(tx, plan, call.session_id))
        project, _colon, name = key.partition(":")
        values = {"project": project, "domain": name, "previous_owner": previous}
        receipt = Claimed.model_validate(values | _shared_fields(tx, key, owner.id, args.note))
        domain = ownership.find(tx, key)
        if domain and domain.paths:
            receipt.paths = domain.paths
        if notice:
            receipt.stand_down = {"to": previous, "messageId": notice.id, "status": notice.status}
        return receipt

    receipt = await call.store.write(claim, await _agreed_paths(call, key, args))
    await _publish_change(call, receipt, warnings)
    return receipt


async def _agreed_paths(call: Call, key: DomainKey, args: Claim) -> paths.Plan | None:
    """Plan the claim's paths, and get approval to take any out of another's wider domain."""
    plan = await paths.plan(call, key, args.paths)
    if plan is None:
        return None
    if wider := plan.lacking_consent(call.session_id):
        if not args.force:
            raise paths.lacks_consent(plan, wider[0])
        await authorize(call, *map(plan.need, wider))
    return plan


class Release(Arguments):
    domain: Name
    note: Note | None = None


class Released(Changed):
    released: bool = True
    terminated_at: str


@tool(TOP_LEVEL_AND_PEERS)
async def release_domain(call: Call, args: Release) -> Released:
    """ "Give up my domain." Its queued mail fails."""
    warnings = await file_sync.sync(call.hub)

    def release(tx: Transaction) -> Released:
        domain = ownership.declared(tx, args.domain, prefer=call.session_id)
        if call.session_id not in (domain.owner, PERSON):
            raise Refusal("not-owner", f"{domain.owner} owns {domain.key}.", released=False)
        assert domain.owner
        handover.release(tx, domain.key, call.session_id)
        changed = _shared_fields(tx, domain.key, domain.owner, args.note)
        return Released.model_validate(changed | {"terminated_at": iso(tx.now)})

    receipt = await call.store.write(release)
    await _publish_change(call, receipt, warnings)
    return receipt


def _shared_fields(
    tx: Transaction, key: DomainKey, session_id: SessionId, note: str | None
) -> dict[str, object]:
    """Return the fields that the receipts of a claim and of a release share."""
    session = roster.find(tx, session_id)
    applicable = Pauses(tx).between(PERSON, session, key)
    # None reports the domain as released.
    online = bool(session and session.live) if ownership.owner_of(tx, key) else None
    values = {
        "key": key,
        "session_id": session_id,
        "note": note,
        **states.keys_for(online, applicable),
    }
    return values | ({"hint": _STILL_PAUSED} if applicable else {})


async def _publish_change(call: Call, receipt: Changed, earlier_warnings: list[str]) -> None:
    """Pass a change of owner on to the shim and the domains file, and report all the warnings."""
    await owned_files.push(call.hub)
    if warnings := list(dict.fromkeys(earlier_warnings + await file_sync.sync(call.hub))):
        receipt.warnings = warnings
