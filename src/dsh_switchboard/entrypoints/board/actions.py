"""What the board's buttons do. Each calls the same function as the matching terminal command.

An action returns the sentence that the page then shows in its status line.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from dsh_switchboard.admin import caps, controls, extensions, lessons
from dsh_switchboard.admin.runs import going_on
from dsh_switchboard.admin.teams import controls as teams
from dsh_switchboard.admin.teams import notes, task_controls
from dsh_switchboard.core.arguments import BODY_LIMIT_BYTES, NAME_LIMIT, parse_arguments
from dsh_switchboard.core.clock import Period
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.board.rendering import name_of
from dsh_switchboard.features.domains.claiming import Release, release_domain
from dsh_switchboard.features.domains.sending import Withdraw, withdraw_domain_message
from dsh_switchboard.features.mail import Send, session_send, states
from dsh_switchboard.features.teams import records as team_records
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.money import caps as stored_caps
from dsh_switchboard.store import Transaction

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
    seen: _ShortText | None = None
    """What the page showed of the thing that is acted on. If that has changed, nothing is done."""
    target: _ShortText = ""
    """For a new cap, what it is on, as `scope:key`."""
    unit: Literal["usd", "tokens"] = "usd"
    """For a cap or a budget, the unit of `value`."""
    per: Annotated[Period | None, _BLANK_IS_NONE] = None
    """For a cap, the period after which its count starts afresh."""


Action = Callable[[Call, Press], Awaitable[str]]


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
    if press.seen not in (None, await call.store.read(ownership.owner_of, press.key)):
        message = _("{domain} has another owner by now, so nothing was done.", domain=press.key)
        raise Refusal("not-owner", message, is_stale=True)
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


def _change_cap(call: Call, press: Press) -> Awaitable[str]:
    limit = caps.limit_of(press.unit, press.value)
    return caps.put(call, press.key, press.scope, press.unit, limit, press.per)


async def _raise_cap(call: Call, press: Press) -> str:
    cap = await call.store.read(stored_caps.find, press.scope or "", press.key)
    if cap and caps.limit_of(press.unit, press.value) <= cap.spent:
        message = _("{spent} is spent already. Give a larger total.", spent=cap.amount(cap.spent))
        raise Refusal("invalid-argument", message)
    return await _change_cap(call, press)


def _new_cap(call: Call, press: Press) -> Awaitable[str]:
    scope, _colon, key = press.target.partition(":")
    limit = caps.limit_of(press.unit, press.value)
    return caps.put(call, key, scope, press.unit, limit, press.per, from_now_on=press.per is None)


async def _release_import(call: Call, press: Press) -> str:
    from dsh_switchboard.admin import importer  # Few people ever import anything.

    messages, held_teams = await call.store.write(importer.release)
    return _("Released messages: {messages}, teams: {teams}.", messages=messages, teams=held_teams)


async def _go_on(call: Call, press: Press) -> str:
    team = await call.store.read(team_records.named, press.key)
    return await going_on.launch(call.hub, team.id)


def _with_seen(
    verdict: Callable[[Call, str, str, str | None, str | None], Awaitable[str]],
) -> Action:
    return lambda call, press: verdict(call, press.key, press.task, press.text, press.seen)


def _and_go_on(action: Action) -> Action:
    """Make an action on a team also launch it, if it is a run that has stopped."""

    def is_stopped_run(tx: Transaction, name: str) -> bool:
        return Snapshot(tx, team_records.named(tx, name)).is_stopped_run

    async def act(call: Call, press: Press) -> str:
        said = await action(call, press)
        try:
            if await call.store.read(is_stopped_run, press.key):
                return f"{said} {await _go_on(call, press)}"
        except SwitchboardError as error:  # The action itself stands.
            return f"{said} {_('The run has not gone on.')} {error.message}"
        return said

    return act


ACTIONS: dict[str, Action] = {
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
    "go-on": _go_on,
    "raise-cap": _and_go_on(_raise_cap),
    "add": _and_go_on(lambda call, press: task_controls.add(call, press.key, press.text)),
    "retry": _and_go_on(_with_seen(task_controls.retry)),
    "assign": _and_go_on(
        lambda call, press: task_controls.assign(
            call, press.key, press.task, press.value, press.text, press.seen
        )
    ),
    "answer": _and_go_on(_with_seen(task_controls.answer)),
    "accept": _and_go_on(_with_seen(task_controls.accept)),
    "reject": _and_go_on(_with_seen(task_controls.reject)),
    "note": lambda call, press: notes.add(call, press.key, press.task, press.text),
    "cancel": _with_seen(task_controls.cancel),
    "cap": _change_cap,
    "new-cap": _new_cap,
    "release-import": _release_import,
    "delete-lesson": lambda call, press: call.store.write(lessons.delete, press.key),
    "remove-cap": lambda call, press: caps.remove(call, press.key, press.scope),
    "enable-skill": lambda call, press: extensions.change_skill(call, press.key, "enable"),
    "disable-skill": lambda call, press: extensions.change_skill(call, press.key, "disable"),
    "remove-skill": lambda call, press: extensions.change_skill(call, press.key, "remove"),
    "remove-plugin": lambda call, press: extensions.remove_plugin(call, press.key),
}
