"""A member's request to make one call outside its sandbox.

dsh refuses such a request from a subagent without asking anybody, so the shim passes it on to here.
"""

from typing import Any

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, one_line, shorten
from dsh_switchboard.features.teams import members
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_LONGEST_COMMAND = 4000
_LONGEST_VALUE = 300


def _is_spawned_member_or_below(tx: Transaction, session_id: SessionId) -> bool:
    """Return whether a session is a member that we started, or a subagent of one."""
    for session in roster.lineage(tx, roster.get(tx, session_id)):
        member = members.of_session(tx, session.id)
        if member and member.has_driver:
            return True
    return False


def _describe_call(arguments: dict[str, Any]) -> str:
    """Describe a call to the person. A command is shown whole, or else the request is refused."""
    if "command" not in arguments:
        return compact_json({key: shorten(str(v), _LONGEST_VALUE) for key, v in arguments.items()})
    command = str(arguments["command"])
    if len(command) > _LONGEST_COMMAND:
        message = "Nobody was asked: the command is too long to show to the person. Shorten it."
        raise Refusal("too-large", message)
    place = f" in {compact_json(arguments['workdir'])}" if arguments.get("workdir") else ""
    return compact_json(command) + place


async def ask_for_access(call: Call, reason: str, arguments: dict[str, Any]) -> bool:
    """Ask the person, and return whether they allow it. With no answer, refuse and say why.

    `arguments` are those of the tool call that needs the access. `reason` is dsh's wording of the
    request, which starts with a verb: "escalate sandbox to danger-full-access: ...".
    """
    if not await call.store.read(_is_spawned_member_or_below, call.session_id):
        message = "Nobody was asked: a subagent cannot ask for wider access. Tell your parent."
        raise Refusal("restricted", message)
    # The person reads: make one bash call, "npm ci", and for it escalate sandbox to ...
    about = {"tool": call.tool, "call": _describe_call(arguments), "reason": one_line(reason, 400)}

    def describe() -> str:
        return _("make one {tool} call, {call}, and for it {reason}", **about)

    try:
        await authorize(call, Need("sandbox", about, describe, arguments))
    except Refusal as refusal:
        if refusal.reason != "denied":
            raise
        return False
    return True
