"""The tool that pauses, halts or resumes a domain, a session, a project or everything."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, Note
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.domains import file_sync, resuming, states
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds import enforcing, pauses
from dsh_switchboard.services.holds.pauses import GLOBAL_KEY, ApplicablePause, Pause, Pauses, Scope
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.mail.queue import Lane
from dsh_switchboard.services.sessions import projects, roster
from dsh_switchboard.store import Transaction

SCOPES: tuple[Scope, ...] = get_args(Scope)
# Only the person pauses a team. `admin.controls` looks its name up, and passes its id to this tool.
_SESSIONS_SCOPES = [scope for scope in SCOPES if scope != "team"]


class SetState(Arguments):
    state: Literal["paused", "active"]
    # This is not a Literal, since a wrong scope is refused with a reason code of its own.
    scope: Name = Field("domain", json_schema_extra={"enum": [*_SESSIONS_SCOPES]})
    domain: Name | None = Field(None, description="The domain, session or project.")
    note: Note | None = None
    halt: bool = Field(False, description="Also stop running sessions.")
    confirm: bool = Field(False, description="Needed for global.")
    dry_run: bool = False


class StateSet(states.StateKeys):
    scope: Scope
    key: str
    state: Literal["paused", "active"]
    changed: bool
    halt: bool
    dry_run: bool | None = None
    would_change: bool | None = None
    drain: resuming.Drain | None = None
    """After a resume, what became of the mail that the pause had held."""
    hint: str | None = None


@tool(TOP_LEVEL_AND_PEERS)
async def set_domain_state(call: Call, args: SetState) -> StateSet:
    """ "Pause, halt or resume it." It changes no owner: that is claim_domain. Lifting another's
    pause asks the person."""
    scope = scope_of(args, SCOPES if call.role == "person" else _SESSIONS_SCOPES)
    if scope == "global" and not args.confirm:
        raise Refusal("global-needs-confirm", "This affects every session. Repeat with confirm.")
    await file_sync.sync(call.hub)

    def look(tx: Transaction) -> tuple[str, Pause | None, Pause | None]:
        """Return the pause's key, the pause that is there now, and the one that is wanted."""
        key = key_of(tx, scope, args)
        before = Pauses(tx).by_scope_and_key.get((scope, key))
        if args.state == "active":
            return key, before, None
        return key, before, paused(tx.now, call.session_id, scope, key, before, args)

    key, seen, wanted = await call.store.read(look)
    if args.dry_run:
        receipt = await call.store.read(lambda tx: _receipt(tx, scope, key, args, changed=False))
        receipt.dry_run = True
        receipt.would_change = wanted != seen
        return receipt
    if wanted is None and seen:
        was_set_by_others = {seen.paused_by, seen.halted_by} - {call.session_id, None}
        if was_set_by_others:
            await _authorize_resume(call, seen)

    def change(tx: Transaction) -> tuple[bool, dict[Lane, list[ApplicablePause]]]:
        """Apply the change. Return whether there was one, and the mail that a resume affects."""
        _key, before, after = look(tx)
        if before == after:
            return False, {}
        if after:
            enforcing.put(tx, after, call.session_id)
            return True, {}
        # An agent was allowed to lift only the pause that it saw, and not one that is newer.
        if before != seen and call.role != "person":
            raise Refusal("pause-changed", "The pause has changed meanwhile. Repeat the call.")
        audit.record(tx, call.session_id, "resumed", f"{scope} {key}")
        return True, resuming.lift(tx, scope, key)

    changed, lanes = await call.store.write(change)
    await enforcing.push(call.hub)
    drain = await resuming.drain(call, lanes) if args.state == "active" else None
    receipt = await call.store.read(_receipt, scope, key, args, changed)
    if drain:
        receipt.drain = drain
    return receipt


async def _authorize_resume(call: Call, pause: Pause) -> None:
    if call.role == "person":
        return

    def describe() -> str:
        text = _("resume {subject}, paused by {who}", subject=pause.subject, who=pause.paused_by)
        return f"{text} ({pause.note})" if pause.note else text

    subject = [pause.scope, pause.key, pause.paused_by, pause.note]
    await authorize(call, Need("resume", subject, describe, pause))


def scope_of(args: SetState, allowed: Sequence[Scope] = SCOPES) -> Scope:
    for scope in allowed:
        if scope == fold(args.scope):
            return scope
    raise Refusal("invalid-scope", _("scope must be one of {allowed}.", allowed=", ".join(allowed)))


def key_of(tx: Transaction, scope: Scope, args: SetState) -> str:
    """Return the key of the domain, session, team or project that the arguments name."""
    if scope == "global":
        if args.domain not in (None, GLOBAL_KEY):
            raise Refusal("invalid-argument", _("The global scope takes no domain."))
        return GLOBAL_KEY
    if args.domain is None:
        raise Refusal("invalid-argument", _("domain must name the {scope}.", scope=_(scope)))
    if scope == "team":
        return args.domain
    if scope == "project":
        return fold(args.domain) if args.state == "active" else projects.new_name(args.domain)
    if args.state == "active":
        # A pause can be lifted even when its domain or session has gone.
        wanted = ownership.normal(args.domain)
        paused = [key for kind, key in Pauses(tx).by_scope_and_key if kind == scope]
        # A domain's key is `project:name`, and the name alone will do.
        matches = [key for key in paused if wanted in (key, key.partition(":")[2])]
        if len(matches) == 1:
            return matches[0]
    if scope == "session":
        return addresses.resolve(tx, args.domain).session.id
    return ownership.declared(tx, args.domain).key


def paused(
    now: int, by: SessionId, scope: Scope, key: str, before: Pause | None, args: SetState
) -> Pause:
    """Return the pause that results when `by` pauses something that may be paused already.

    Pausing again never weakens a pause. When the person does it, the pause and any halt become the
    person's, so that the session which set them can no longer lift them.
    """
    pause = before or Pause(scope, key, None, now, by, args.note)
    if by == PERSON:
        pause = replace(pause, paused_by=by, note=args.note or pause.note)
        sets_halt = args.halt or pause.halted_by not in (None, PERSON)
    else:
        sets_halt = args.halt and not pause.halt
    return replace(pause, halted_by=by, halted_at=now) if sets_halt else pause


def _receipt(tx: Transaction, scope: Scope, key: str, args: SetState, changed: bool) -> StateSet:
    in_force = Pauses(tx)
    if scope in ("domain", "session"):
        owner = ownership.owner_of(tx, key) if scope == "domain" else key
        session = roster.find(tx, owner) if owner else None
        applicable = in_force.between(PERSON, session, key if scope == "domain" else None)
        online = bool(session and session.live) if owner else None
        keys = states.keys_for(online, applicable)
    else:
        applicable = in_force.between_sender_and_scopes(PERSON, (scope, key))
        keys = pauses.keys_for(applicable)
    pause = in_force.by_scope_and_key.get((scope, key))
    values = {"scope": scope, "key": key, "state": "paused" if pause else "active"}
    flags = {"changed": changed, "halt": bool(pause and pause.halt), "paused": bool(applicable)}
    receipt = StateSet.model_validate(values | flags | keys)
    if applicable and not pause:
        receipt.hint = f"Still paused by {pauses.describe(applicable)}."
    elif scope == "project" and not (roster.has_project(tx, key) or (pause and pause.workspaces)):
        receipt.hint = f"No session is in a project called {key}."
    return receipt
