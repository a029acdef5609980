"""Follows up on the person's answers, in the background of each long-lived process.

It mails an answer to a session whose tool call has ended without it, and lifts a session's denials
when the person next prompts that session.
"""

from dsh_switchboard.host.sessions import Connected, PersonPrompted
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.hub import Feature, Hub

_RECHECK_SECONDS = 30


async def _mail_uncollected_answers(hub: Hub) -> None:
    with hub.store.feed.subscribe("approvals", "roster") as changes:
        while True:
            if await hub.store.read(approvals.uncollected):
                await hub.store.write(approvals.mail_uncollected)
            await changes.wait(_RECHECK_SECONDS)


async def _on_connected(hub: Hub, event: Connected) -> None:
    """Note, as a sidecar starts, that the tool calls which waited in the last one have ended."""
    await hub.store.write(approvals.forget_calls, hub.process.id)


async def _on_prompted(hub: Hub, event: PersonPrompted) -> None:
    if await hub.store.read(approvals.denials, event.session_id):
        await hub.store.write(approvals.lift_denials, event.session_id)


SERVICE = Feature(
    handlers={Connected: _on_connected, PersonPrompted: _on_prompted},
    tasks=[_mail_uncollected_answers],
)
