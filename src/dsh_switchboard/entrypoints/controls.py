"""The person's pause and resume, as the command line, the slash commands and the board do them."""

from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import fold, printable
from dsh_switchboard.features.domains.pausing import SetState, set_domain_state
from dsh_switchboard.services import addresses, ownership
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.pauses import GLOBAL_KEY, Pauses
from dsh_switchboard.services.presence import roster
from dsh_switchboard.store import Transaction


async def set_state(
    call: Call,
    state: str,
    target: str | None,
    scope: str | None = None,
    *,
    halt: bool = False,
    note: str | None = None,
) -> str:
    """Pause or resume, and say what happened. Without a scope, the target's name decides."""
    if target is None and scope is None:
        raise Refusal("invalid-argument", "Name a domain, a session, a project, or `all`.")
    if scope is None and fold(target or "") in ("all", GLOBAL_KEY):
        scope, target = "global", None
    scope = scope or await call.store.read(_scope_of, str(target))
    raw = {"state": state, "scope": scope, "domain": target, "halt": halt, "note": note}
    done = await set_domain_state.run(call, parse_arguments(SetState, raw | {"confirm": True}))

    subject = "everything" if done.scope == "global" else f"{done.scope} {done.key}"
    if state == "paused":
        lines = [f"{'Halted' if done.halt else 'Paused'} {subject}."]
    else:
        lines = [f"Resumed {subject}." if done.changed else f"There was no pause on {subject}."]
    if done.drain and done.drain.queues:
        drain = done.drain
        lines.append(f"Held mail: {drain.delivered} delivered, {drain.still_pending} waiting.")
        if drain.wake and not drain.wake["ok"]:
            lines.append(str(drain.wake["error"]))
    return printable("\n".join([*lines, *filter(None, [done.hint])]))


def _scope_of(tx: Transaction, target: str) -> str:
    name = ownership.normal(target)
    scopes: set[str] = {scope for scope, key in Pauses(tx).by_place if key == name}
    if ownership.matching(tx, target):
        scopes.add("domain")
    elif addresses.lookup(tx, target):
        scopes.add("session")
    if roster.search(tx, 1, workspace=name, include_archived=True)[1]:
        scopes.add("project")
    if len(scopes) == 1:
        return scopes.pop()
    if scopes:
        kinds = " and a ".join(sorted(scopes))
        raise Refusal("ambiguous", f"{target!r} is a {kinds}. Say which, with the scope.")
    raise Refusal("not-found", f"No domain, session or project is called {target!r}.")
