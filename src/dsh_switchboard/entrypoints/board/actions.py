"""What the board's buttons do. Each calls the same function as the matching terminal command.

An action returns the sentence that the page then shows in its status line.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from dsh_switchboard.admin import caps, controls, extensions
from dsh_switchboard.admin.teams import controls as teams
from dsh_switchboard.admin.teams import notes, task_controls
from dsh_switchboard.core.arguments import BODY_LIMIT_BYTES, NAME_LIMIT, parse_arguments
from dsh_switchboard.core.clock import Period
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.board.rendering import name_of
from dsh_switchboard.features.domains.claiming import Release, release_domain
from dsh_switchboard.features.domains.sending import Withdraw, withdraw_domain_message
from dsh_switchboard.features.mail import Send, session_send, states
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import queue

_BLANK_IS_NONE = BeforeValidator(lambda value: value if str(value).strip() else None)
_ShortText = Annotated[str, Field(max_length=NAME_LIMIT, pattern=r"^[^\x00]*$")]
_LongText = Annotated[str, Field(max_length=BODY_LIMIT_BYTES, pattern=r"^[^\x00]*$")]


class Press(BaseModel):
    """The press of a button: its `data-` attributes, and the fields of its form."""

    action: str
    """The action's name in `ACTIONS`."""
    key: _ShortText
    """The id or name of what the action applies to, such as a team, a domain or an approval."""
    scope: Annotated[_ShortText | None, _BLANK_IS_NONE] = None
    """For a pause or a cap, the kind of thing that `key` names, such as `session` or `global`."""
    task: _ShortText = ""
    """For an action on a task, its id within the team that `key` names."""
    value: _ShortText = ""
    """The action's short argument, such as an amount, a member or a session."""
    text: Annotated[_LongText | None, _BLANK_IS_NONE] = None
    """A message or a note that the person typed."""
    unit: Literal["usd", "tokens"] = "usd"
    """For a cap or a budget, the unit of `value`."""
    per: Annotated[Period | None, _BLANK_IS_NONE] = None
    """For a cap, the period after which its count starts afresh."""


async def _answer_approval(call: Call, press: Press) -> str:
    allow, once = press.action != "deny", press.action == "allow-once"
    return await call.store.write(controls.answer, press.key, allow, "board", once)


async def _revoke(call: Call, press: Press) -> str:
    revoked = await call.store.write(approvals.revoke, press.key)
    return _("Revoked: {what}", what=revoked.in_words)


async def _withdraw(call: Call, press: Press) -> str:
    await withdraw_domain_message.run(call, parse_arguments(Withdraw, {"id": press.key}))
    return _("Withdrew the message.")


async def _release(call: Call, press: Press) -> str:
    done = await release_domain.run(call, parse_arguments(Release, {"domain": press.key}))
    return _("Released {domain}.", domain=done.key)


async def _send(call: Call, press: Press) -> str:
    if press.text is None:
        raise Refusal("invalid-argument", _("Type a message first."))
    raw = {"targetSessionId": press.key, "text": press.text, "wake": True}
    sent = await session_send.run(call, parse_arguments(Send, raw))
    name = await call.store.read(name_of, sent.target_session_id)
    if sent.delivered != "queued":
        return _("Delivered to {name}.", name=name)
    # The message's state says what keeps it in the queue.
    (state,) = await call.store.read(lambda tx: states(tx, [queue.get(tx, sent.message_id)]))
    return _("Queued for {name}. It waits for {what}.", name=name, what=state.waiting_for)


def _pause_or_resume(call: Call, press: Press) -> Awaitable[str]:
    state = "active" if press.action == "resume" else "paused"
    return controls.set_state(call, state, press.key, press.scope, halt=press.action == "halt")


def _set_budget(call: Call, press: Press) -> Awaitable[str]:
    return teams.set_budget(call, press.key, caps.limit_of(press.unit, press.value), press.unit)


ACTIONS: dict[str, Callable[[Call, Press], Awaitable[str]]] = {
    "allow": _answer_approval,
    "allow-once": _answer_approval,
    "deny": _answer_approval,
    "revoke": _revoke,
    "pause": _pause_or_resume,
    "halt": _pause_or_resume,
    "resume": _pause_or_resume,
    "withdraw": _withdraw,
    "release": _release,
    "send": _send,
    "end": lambda call, press: teams.end(call, press.key),
    "hand-over": lambda call, press: teams.hand_over(call, press.key, press.value),
    "remove-member": lambda call, press: teams.remove(call, press.key, press.value),
    "budget": _set_budget,
    "retry": lambda call, press: task_controls.retry(call, press.key, press.task, press.text),
    "assign": lambda call, press: task_controls.assign(
        call, press.key, press.task, press.value, press.text
    ),
    "answer": lambda call, press: task_controls.answer(call, press.key, press.task, press.text),
    "note": lambda call, press: notes.add(call, press.key, press.task, press.text),
    "cancel": lambda call, press: task_controls.cancel(call, press.key, press.task),
    "accept": lambda call, press: task_controls.accept(call, press.key, press.task),
    "reject": lambda call, press: task_controls.reject(call, press.key, press.task, press.text),
    "cap": lambda call, press: caps.put(
        call, press.key, press.scope, press.unit, caps.limit_of(press.unit, press.value), press.per
    ),
    "remove-cap": lambda call, press: caps.remove(call, press.key, press.scope),
    "enable-skill": lambda call, press: extensions.change_skill(call, press.key, "enable"),
    "disable-skill": lambda call, press: extensions.change_skill(call, press.key, "disable"),
    "remove-skill": lambda call, press: extensions.change_skill(call, press.key, "remove"),
    "remove-plugin": lambda call, press: extensions.remove_plugin(call, press.key),
}
