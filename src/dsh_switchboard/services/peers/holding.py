"""Says whether a halt, a cap or a budget holds a peer, also while the store is down.

`standing` asks the store. `remember` saves its answer in a file, from which `last_known` answers
when the store cannot be reached.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_json
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.holds import Orders
from dsh_switchboard.services.holds import orders
from dsh_switchboard.services.holds.holds import Hold, Holds
from dsh_switchboard.services.money import budgets, caps, prices, turn_caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Held:
    """Why a peer may not go on, in words for its model and the person."""

    reason: str
    is_about_money: bool
    """Whether a cap, a budget or a missing price is a cause. Then every prompt is blocked."""


@dataclass(frozen=True)
class Standing:
    """How the halts, caps and budgets applied to one peer when the store was last read."""

    held: Held | None = None
    is_limited: bool = False
    """Whether the peer is under a cap or a budget, even one that is not reached."""
    considered: list[str] = field(default_factory=list)
    """The ids of all the halts and caps that were in force, in the form that `Orders` uses."""


def _because_of(cause: str, *, is_about_money: bool) -> Held:
    return Held(f"Switchboard holds this session, because of {cause}.", is_about_money)


def _explained(hold: Hold, config_problem: str | None) -> Held:
    """Put a hold into words. For a missing price, also say how the person can give one."""
    if not (hold.unpriced and hold.only_lacks_price):
        return _because_of(hold.cause, is_about_money=hold.is_about_money)
    route = hold.unpriced
    reason = (
        f"Switchboard holds this session: {route} has no price, and is under a limit in dollars. "
        f"It goes on when the person adds {prices.how_to_give(route)} to config.toml."
    )
    return Held(f"{reason} {config_problem}" if config_problem else reason, is_about_money=True)


def standing(
    tx: Transaction,
    settings: Settings,
    peer: SessionId | None,
    route: str | None = None,
    config_problem: str | None = None,
    *,
    in_new_turn: bool = False,
) -> Standing:
    """Return how the holds apply to a peer's latest turn or, with `in_new_turn`, to a new one.

    `peer` is None for a window whose MCP server never started, so that it is not in the roster.
    Only a halt or a cap on everything can hold such a window.
    `route` is the model of the peer's last request, which holds it if it has no price and a cap or
    a budget in dollars applies. `config_problem` is why config.toml cannot be read, if it cannot.
    """
    session = roster.find(tx, peer or "")
    holds = Holds(tx)
    coverages = caps.coverages(tx)
    carried = turn_caps.of(tx, session.id) if session and coverages and not in_new_turn else []
    lineage = [session.id] if session else []
    covering = [each.cap for each in coverages if each.covers(lineage, session, carried)]
    unpriced_route = route if route and not prices.of(settings, route) else None
    held = None
    if session is None:
        if any(cap.is_reached for cap in covering):
            held = _because_of("the cap on everything", is_about_money=True)
        elif any(halt.scope == "global" for halt in holds.pauses.halts):
            held = _because_of("the halt on everything", is_about_money=False)
    # A peer counts as running even between turns, since its subagents and background tasks go
    # on spending under the last turn's caps.
    elif hold := holds.on(replace(session, running=not in_new_turn), unpriced_route):
        held = _explained(hold, config_problem)
    is_limited = bool(covering or (session and budgets.limiting(tx, [session.id])))
    halt_ids = [halt.halt_id for halt in holds.pauses.halts]
    return Standing(held, is_limited, [*halt_ids, *(f"cap:{each.cap.id}" for each in coverages)])


def _file_of(home: Path, conversation: str) -> Path:
    return home / "peers" / "holds" / f"{digest(conversation)[:32]}.json"


def _recalled(home: Path, conversation: str) -> Standing:
    """Return what `remember` last saved for a conversation, or no holds if there is nothing."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        saved = json.loads(_file_of(home, conversation).read_bytes())
        held = Held(**saved["held"]) if saved["held"] else None
        return Standing(**saved | {"held": held})
    return Standing()


def remember(home: Path, conversation: str, now: Standing) -> None:
    """Save a conversation's standing in a file, which a hook can read with no store or server."""
    with suppress(Refusal, OSError):
        if now == Standing():  # Nothing applies to it, which is what a missing file means.
            forget(home, conversation)
        elif now != _recalled(home, conversation):
            write_json(_file_of(home, conversation), asdict(now))


def forget(home: Path, conversation: str) -> None:
    _file_of(home, conversation).unlink(missing_ok=True)


def last_known(home: Path, conversation: str) -> Held | None:
    """Return what holds a conversation while the store cannot be reached.

    When in doubt, it is held. The file that is kept for dsh's next start lists the halts and caps
    in force, and one that is newer than the saved standing may cover this peer. A cap that is not
    reached holds it too, since nothing could count its spending.
    """
    saved_standing = _recalled(home, conversation)
    left_for_dsh = Orders()
    with suppress(OSError, ValueError):
        left_for_dsh = Orders.model_validate_json((home / orders.FILE_NAME).read_bytes())
    if saved_standing.held:
        return saved_standing.held
    has_new_cap = any(cap.id not in saved_standing.considered for cap in left_for_dsh.allowances)
    if saved_standing.is_limited or has_new_cap:
        return _because_of("a cap or a budget that it cannot count now", is_about_money=True)
    if any(halt.id not in saved_standing.considered for halt in left_for_dsh.halts):
        return _because_of("a halt that it cannot look up now", is_about_money=False)
    return None
