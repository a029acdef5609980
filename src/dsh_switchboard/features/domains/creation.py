"""The tool that opens a new top-level session for a domain, and gives it its first task.

The steps are: plan the session and get any approval, reserve its id in the store, create it in dsh,
apply its settings, and then claim the domain and send the task in one transaction. If the same call
is repeated within a minute, it finds the same session.
"""

import uuid
from typing import Any

from sqlalchemy import Row, select

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import DomainKey, MessageId, SessionId, short_id
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import TOP_LEVEL, tool
from dsh_switchboard.features.domains import (
    claiming,
    file_sync,
    handover,
    owned_files,
    paths,
    session_plan,
    states,
)
from dsh_switchboard.features.domains.session_plan import Create, SessionPlan
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import arrival, posting, queue, undeliverable
from dsh_switchboard.services.mail.message import Draft, Message, Status
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.domains import creations


class Placement(Receipt):
    """How the attempt went to list the new session under its workspace in dsh's sidebar."""

    lookup: str
    """The outcome of looking for a workspace at the session's directory."""
    lookup_error: str | None
    id: str | None
    title: str | None
    requested: bool
    """Whether a workspace was found, so that dsh was asked to list the session under it."""
    attached: bool = False
    create_fallback: bool = False
    """Whether creating it in the workspace failed, so that it was created outside any."""
    create_fallback_error: str | None
    attach_error: str | None


class Created(Receipt):
    created: bool
    key: DomainKey
    session_id: SessionId | None = None
    session: dict[str, object] | None = None
    existed: bool | None = None
    message_id: MessageId | None = None
    status: Status | None = None
    workspace: Placement | None = None
    pinned: dict[str, object] | None = None
    permission_preset: str | None = None
    model_applied: dict[str, object] | None = None
    claim: dict[str, object] | None = None
    dry_run: bool | None = None
    would_create: dict[str, object] | None = None
    would_pin: bool | None = None
    would_set_model: dict[str, object] | None = None
    would_ask: list[str] | None = None
    note: str | None = None


@tool(TOP_LEVEL, argument_failure={"created": False})
async def create_domain_session(call: Call, args: Create) -> Created:
    """ "Open a new session for this part", with a task. Unlike a subagent, it outlives you. More
    rights than yours ask the person."""
    try:
        declines_claim = "claim" in args.model_fields_set and not args.claim
        if args.paths and declines_claim:
            raise Refusal("invalid-argument", "Only an owner has paths. Omit them, or set claim.")
        claims = args.claim or bool(args.paths)
        return await _create(call, args.model_copy(update={"claim": claims}))
    except Refusal as refusal:
        refusal.details.setdefault("created", False)
        raise


async def _create(call: Call, args: Create) -> Created:
    await file_sync.sync(call.hub)
    plan = await session_plan.plan_session(call, args)
    reservation = await call.store.read(_admit, call, args, plan)
    path_plan = await paths.plan(call, plan.key, args.paths)
    if path_plan:
        plan.needs.extend(map(path_plan.need, path_plan.lacking_consent(call.session_id)))
    # A reservation has a `message` once the first task is sent, and the call is then a repeat.
    if not (reservation and reservation.message):
        if args.dry_run:
            return _preview(args, plan)
        await authorize(call, *plan.needs)
        reservation = await call.store.write(_reserve, call, args, plan)
    session_id = reservation.session
    receipt = Created(created=True, key=plan.key, session_id=session_id)
    if reservation.message:
        receipt.created = False
        receipt.existed = True
        receipt.message_id = reservation.message
        _refuse_if_task_is_lost(await call.store.read(queue.find, reservation.message), receipt)
        receipt.note = "The same call opened this session less than a minute ago."
        return receipt

    placement = await _open(call, session_id, plan)
    receipt.workspace = placement
    receipt.session = {
        "sessionId": session_id,
        "shortId": short_id(session_id),
        "cwd": plan.cwd,
        "agentPreset": plan.preset,
        "workspaceId": placement.id if placement.attached else None,
        "workspaceTitle": placement.title if placement.attached else None,
        "attachedToWorkspace": placement.attached,
    }
    try:
        await _set_up(call, session_id, args, plan, receipt)
        posted = await call.store.write(
            _claim_and_send_task, call, session_id, args, plan, path_plan, receipt
        )
        await owned_files.push(call.hub)
    except SwitchboardError as error:
        message = f"{session_id} was created, but got no task: {error.message}"
        raise type(error)(error.reason, message, **receipt.model_dump(by_alias=False)) from None
    if posted:
        task = await arrival.wait_if_expected(call.store, posted, expected=True)
        receipt.message_id = task.id
        receipt.status = task.status
        _refuse_if_task_is_lost(task, receipt)
        receipt.note = posted.note or "The person finds it in dsh's session list."
        if not (receipt.claim and receipt.claim["ok"]):
            receipt.note += f" It does not own {plan.key}, so mail it by its id."
    await file_sync.sync(call.hub)
    return receipt


def _refuse_if_task_is_lost(task: Message | None, receipt: Created) -> None:
    """Fail the call if the new session's first task will never reach it."""
    if task and undeliverable.is_lost(task):
        lost = undeliverable.refusal(task, receipt.model_dump(by_alias=False))
        message = f"{task.recipient} was created, but got no task: {lost.message}"
        raise Refusal(lost.reason, message, **lost.details)


def _recent_reservation(tx: Transaction, plan: SessionPlan) -> Row[Any] | None:
    """Return the reservation that the same call made within the last minute, if any."""
    same = (creations.c.fingerprint == plan.fingerprint, creations.c.at > tx.now - MINUTE_MS)
    return tx.execute(select(creations).where(*same)).first()


def _admit(tx: Transaction, call: Call, args: Create, plan: SessionPlan) -> Row[Any] | None:
    """Refuse if a pause or an existing owner forbids the call. Return any earlier reservation."""
    owner = ownership.owner_of(tx, plan.key)
    domains_project = plan.key.partition(":")[0]  # A key is `project:name`.
    projects = (domains_project, plan.project)
    applicable = pauses.Pauses(tx).between_sender_and_scopes(
        call.session_id,
        ("domain", plan.key),
        ("session", owner),
        *(("project", project) for project in projects),
    )
    if applicable:
        session = roster.find(tx, owner) if owner else None
        refusal = pauses.refusal(applicable, scope=applicable[0].scope)
        refusal.details |= states.keys_for(bool(session and session.live), applicable)
        raise refusal
    reservation = _recent_reservation(tx, plan)
    is_repeat = bool(reservation and reservation.message)
    if owner and args.claim and not (args.allow_existing_owner or is_repeat):
        raise claiming.conflict(tx, plan.key, "Mail it, or repeat with allowExistingOwner.")
    return reservation


def _reserve(tx: Transaction, call: Call, args: Create, plan: SessionPlan) -> Row[Any]:
    """Choose the new session's id and record it, so that a repeated call finds the same session."""
    if reservation := _admit(tx, call, args, plan):
        return reservation
    tx.execute(creations.delete().where(creations.c.at <= tx.now - MINUTE_MS))
    row = {"fingerprint": plan.fingerprint, "session": f"session-{uuid.uuid4()}", "at": tx.now}
    # The new session comes under its creator's caps, so that opening one is no way round a cap.
    caps.pass_on(tx, roster.get(tx, call.session_id), SessionId(str(row["session"])))
    return tx.execute(creations.insert().values(row).returning(creations)).one()


def _preview(args: Create, plan: SessionPlan) -> Created:
    session: dict[str, object] = {"cwd": plan.cwd, "agentPreset": plan.preset, "task": args.task}
    receipt = Created(
        created=False,
        key=plan.key,
        dry_run=True,
        would_create=session | {"permissionPreset": plan.permission, "claim": args.claim},
        would_pin=args.pin,
        would_ask=[need.summary for need in plan.needs],
    )
    if plan.route:
        receipt.would_set_model = plan.route.model_dump() | {"source": plan.route_source}
    return receipt


async def _open(call: Call, session_id: SessionId, plan: SessionPlan) -> Placement:
    """Create the session, and if possible list it under its directory in dsh's sidebar."""
    sessions = call.host.sessions
    workspace = None
    error = None
    try:
        workspace = await sessions.workspace_at(plan.cwd)
        lookup = "resolved-by-path" if workspace else "no-workspace-for-path"
    except Refusal as refusal:
        absent = refusal.reason == "api-unavailable"
        lookup = "workspaceRegistry-unavailable" if absent else "resolve-failed"
        error = refusal.message
    placement = Placement(
        lookup=lookup,
        lookup_error=error,
        id=workspace.id if workspace else None,
        title=workspace.title if workspace else None,
        requested=bool(workspace),
        create_fallback_error=None,
        attach_error=None,
    )
    if workspace:
        try:
            await sessions.create(session_id, plan.cwd, workspace.id, plan.preset)
            placement.attached = True
            return placement
        except SwitchboardError as error:
            # dsh creates first and attaches second, so the session may exist all the same.
            if await sessions.exists(session_id):
                placement.attach_error = error.message
                return placement
            placement.create_fallback = True
            placement.create_fallback_error = error.message
    try:
        await sessions.create(session_id, plan.cwd, None, plan.preset)
    except SwitchboardError as error:
        if error.reason == "api-unavailable":
            raise
        if not await sessions.exists(session_id):
            raise Refusal("create-failed", f"dsh created no session: {error.message}") from None
    return placement


async def _set_up(
    call: Call, session_id: SessionId, args: Create, plan: SessionPlan, receipt: Created
) -> None:
    """Apply the session's sandbox, model, title and pin, and note the results in the receipt."""
    sessions = call.host.sessions
    receipt.permission_preset = (await sessions.set_permission(session_id, plan.permission)).current
    if receipt.permission_preset != plan.permission:
        raise Refusal("sandbox-not-applied", f"dsh did not apply {plan.permission}.")
    if plan.route:
        await call.host.models.select(session_id, plan.route)
        route = (await call.host.models.selection(session_id)).next
        receipt.model_applied = route.model_dump() | {"ok": route == plan.route}
        receipt.model_applied["source"] = plan.route_source
        if route != plan.route:
            raise Refusal("invalid-model", f"dsh did not apply {plan.route}.")
    await sessions.rename(session_id, args.title or plan.key)
    receipt.pinned = {"ok": False, "reason": "not-requested"}
    if args.pin:
        try:
            await sessions.pin(session_id)
            receipt.pinned = {"ok": True, "reason": None}
        except SwitchboardError as error:
            absent = error.reason == "api-unavailable"
            receipt.pinned["reason"] = "workspaceRegistry-unavailable" if absent else error.message
    # The session enters the roster through dsh's events, and must be there before it is mailed.
    await call.hub.events.caught_up()


def _claim_and_send_task(
    tx: Transaction,
    call: Call,
    session_id: SessionId,
    args: Create,
    plan: SessionPlan,
    path_plan: paths.Plan | None,
    receipt: Created,
) -> Posted | None:
    """Claim the domain if asked, and send the task. Return None if a repeat was quicker."""
    is_this_session = creations.c.session == session_id
    if tx.execute(select(creations.c.message).where(is_this_session)).scalar():
        return None
    if args.claim:
        owner = ownership.owner_of(tx, plan.key)
        if owner:
            receipt.claim = {"ok": False, "reason": "conflict", "sessionId": owner}
        else:
            handover.give(tx, plan.key, session_id, call.session_id, None)
            receipt.claim = {"ok": True}
            if path_plan:
                receipt.claim["paths"] = path_plan.paths
                if warnings := paths.apply(tx, path_plan, call.session_id):
                    receipt.claim["warnings"] = warnings
    draft = Draft(
        sender=call.session_id,
        recipient=session_id,
        body=f"You were opened for the domain {plan.key}. Your first task:\n\n{args.task}",
        channel="domain",
        mode="followup",
        reply_hint=f"Report with send_to_domain, target {call.session_id}.",
    )
    round_trips = call.settings.mail.loop_round_trips
    posted = posting.post(tx, draft, roster.get(tx, session_id), call.work, round_trips)
    tx.execute(
        creations.update().where(is_this_session).values(message=posted.message.id, at=tx.now)
    )
    return posted
