"""Decides whether a tool call may go ahead, by the person's standing rules or by asking them."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import Language, _, in_english, speaking, translations_of
from dsh_switchboard.core.settings import Rule
from dsh_switchboard.core.text import one_line, printable
from dsh_switchboard.host.dialogs import Wording
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Approval, Need
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.hub.supervision import ungrouped
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


async def authorize(call: Call, *needs: Need, lasting: bool = False) -> Approval | None:
    """Return if the caller may do all of `needs`, and otherwise raise a `Refusal`.

    Whatever the person's rules leave open is put to them as one question. Their permission works
    once. With `lasting` it is a standing grant: it holds for this session and these needs until it
    is revoked. The result is the allowed request, or None if there was no need to ask.
    """
    asked = await _apply_rules(call, needs)
    if not asked:
        return None
    seconds = call.may_wait(call.settings.approval.wait_seconds)

    def ask_or_collect(tx: Transaction, awaited_seconds: float) -> Approval:
        """Store the request or find the same one again, and take its answer if it has one."""
        awaited_ms = int(awaited_seconds * SECOND_MS)
        approval = approvals.request(
            tx,
            call.session_id,
            call.tool,
            asked,
            awaited_ms=awaited_ms,
            lasting=lasting,
            waiter=call.hub.process.id if awaited_ms else None,
        )
        if approval.status != "pending":
            approvals.mark_collected(tx, approval)
        return approval

    approval = await call.store.write(ask_or_collect, seconds)
    if approval.status == "pending" and seconds:
        try:
            await wait_for_answer(call.hub, approval, seconds, call.call_id)
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await call.store.write(approvals.stop_waiting, approval.id)
            raise
        if (await call.store.read(approvals.get, approval.id)).status == "retracted":
            message = "The request was withdrawn, since its team has ended or changed."
            raise Refusal("denied", message, cancelled=True)
        approval = await call.store.write(ask_or_collect, awaited_seconds=0)
    details = {"approval_id": approval.id, "escalations": [need.summary for need in asked]}
    if approval.status == "denied":
        message = "The person said no, and nothing was changed. Do not ask again."
        raise Refusal("denied", message, cancelled=True, **details)
    if approval.status == "pending":
        kind = " This asks for a standing grant." if lasting else ""
        raise Refusal(
            "needs-approval",
            f"The person has not answered.{kind} Only they can, and they have been asked. "
            "You will be told; then repeat the same call.",
            **details,
        )
    return approval


@asynccontextmanager
async def standing_grant(call: Call, *needs: Need) -> AsyncIterator[None]:
    """Run a block under a standing grant, and cancel it if the person revokes that grant.

    The block may last long, as when it waits for a halt to end.
    """
    grant = await authorize(call, *needs, lasting=True)

    async def end_on_revocation(grant: Approval, block: anyio.CancelScope) -> None:
        def revoked(tx: Transaction) -> Approval | None:
            current = approvals.get(tx, grant.id)
            return current if current.status == "revoked" else None

        with suppress(SwitchboardError):
            await call.store.wait_for(revoked, "approvals", seconds=math.inf, recheck_seconds=60)
            block.cancel()

    with anyio.CancelScope() as block, ungrouped():
        async with anyio.create_task_group() as watching:
            if grant:
                watching.start_soon(end_on_revocation, grant, block)
            yield
            watching.cancel_scope.cancel()
    if block.cancelled_caught:
        raise Refusal("denied", "The person has revoked the grant for this.", cancelled=True)


async def _apply_rules(call: Call, needs: tuple[Need, ...]) -> list[Need]:
    """Apply the person's standing rules, and return the needs that must still be asked.

    A rule that denies raises a `Refusal`. The person's own calls need no approval. Whatever is
    settled here goes into the audit log.
    """

    def needs_with_rule(rule: Rule) -> list[Need]:
        rules = call.settings.approval.rules
        return [need for need in needs if rules.get(need.action, "ask") == rule]

    async def log(action: str, settled: list[Need]) -> None:
        detail = "; ".join(f"{need.action}: {need.summary}" for need in settled)
        if settled:
            await call.store.write(audit.record, call.session_id, action, detail)

    if call.role == "person":
        await log("own authority", list(needs))
        return []
    if denied := needs_with_rule("deny"):
        await log("denied by rule", denied)
        raise Refusal(
            "denied",
            f"The person's standing rule for {denied[0].action} forbids this. Nothing was changed.",
            cancelled=True,
            escalations=[need.summary for need in denied],
        )
    await log("allowed by rule", needs_with_rule("allow"))
    return needs_with_rule("ask")


def _wording(approval: Approval, asker: str, spoken: Language) -> Wording:
    def question() -> str:
        text = _("{who} asks to: {what}", who=asker, what=printable(approval.in_words))
        if not approval.lasting:
            return text
        return _(
            "{text}. A yes here is for one call. To allow all such calls, use the board or "
            "`switchboard approve {id}`.",
            text=text,
            id=approval.id,
        )

    by_language = {"en": in_english(question), **translations_of(question)}
    with speaking(spoken):
        return Wording(text=question(), by_language=by_language, yes=_("Allow"), no=_("Deny"))


async def wait_for_answer(
    hub: Hub, approval: Approval, seconds: float, call_id: str | None = None
) -> None:
    """Show a request in dsh's dialog until it is answered in any place, or the time runs out."""

    def answered(tx: Transaction) -> Approval | None:
        current = approvals.get(tx, approval.id)
        return None if current.status == "pending" else current

    async def show() -> None:
        # An error means that there is no dialog, or that the person answered elsewhere first.
        # Either way, the answer is read from the store.
        with suppress(SwitchboardError):
            asker = await hub.store.read(roster.get, approval.session)
            wording = _wording(approval, one_line(asker.name, 80), hub.settings.language)
            answer = await hub.host.dialogs.ask(asker.id, approval.tool, call_id, wording)
            if answer != "unanswered":
                # dsh's own dialog has only "Allow once", so no yes from there may last.
                allow = answer == "allowed"
                await hub.store.write(
                    approvals.decide, approval.id, allow=allow, place="dialog", once=True
                )

    async with anyio.create_task_group() as asking:
        asking.start_soon(show)
        # If the store is down, the caller's next use of it says so.
        with suppress(SwitchboardError):
            await hub.store.wait_for(answered, "approvals", seconds=seconds)
        asking.cancel_scope.cancel()
