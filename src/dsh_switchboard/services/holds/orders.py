"""Turning the holds into orders, the data that the shim's gate applies without asking Python.

A halt becomes a list of the sessions that it stops. A cap or a budget becomes an allowance: its
sessions, and how much they have left, which the gate counts down. `host.holds` defines the types.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.core.settings import CONFIG_NAME, Settings
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host.holds import Allowance, Orders, Price
from dsh_switchboard.services.holds import halts
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.holds.pauses import Pause, Pauses
from dsh_switchboard.services.money import budgets, caps, prices
from dsh_switchboard.services.money.budgets import Budget
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

FILE_NAME = "halts.json"
"""The file in the home that has the orders for a dsh whose sidecar has not started."""


def for_process(tx: Transaction, process: ProcessId, unsaved: list[Pause]) -> Orders:
    """Build the orders for one dsh. `unsaved` are its halts that the store does not have yet."""
    pauses = Pauses(tx, unsaved)
    coverages = caps.coverages(tx)
    loaded_here = roster.held_by(tx, process) if pauses.halts or coverages else []
    holds = Holds(tx, loaded_here, pauses)
    halts_on = {}
    if pauses.halts:
        for session in loaded_here:
            if hold := holds.on(session):
                halts_on[session.id] = hold.halts
    halt_orders = []
    for halt in pauses.halts:
        stopped = [session_id for session_id, found in halts_on.items() if halt in found]
        halt_orders.append(halts.order_for(halt, stopped))
    allowances = [
        _budget_order(budget, spenders)
        for budget, spenders in budgets.in_process(tx, process).items()
    ]
    allowances += [
        _cap_order(coverage, loaded_here, _share_divisor(tx, process)) for coverage in coverages
    ]
    return Orders(
        halts=halt_orders,
        known=[session.id for session in loaded_here],
        allowances=allowances,
        saved=processes.saved_journal(tx, process),
        unsaved=[vars(pause) for pause in unsaved],
    )


def without_store(last: Orders, unsaved: list[Pause]) -> Orders:
    """Bring the last orders up to date with the unsaved halts, while the store cannot be read.

    Each new halt holds every session, since nothing can look up which ones it covers.
    """
    unsaved_before = {Pause.from_shim(each).halt_id for each in last.unsaved}
    lifted = unsaved_before - {each.halt_id for each in unsaved}
    kept = {halt.id: halt for halt in last.halts if halt.id not in lifted}
    by_id = {each.halt_id: halts.order_for(each, last.known) for each in unsaved} | kept
    changes = {"halts": list(by_id.values()), "unsaved": [vars(pause) for pause in unsaved]}
    return last.model_copy(update=changes)


def _budget_order(budget: Budget, sessions: list[SessionId]) -> Allowance:
    return Allowance(
        id=budget.team,
        notice=(
            f"Held: team {one_line(budget.team_name, 64)} has used up its budget. "
            "It goes on when you raise it; see /switchboard."
        ),
        # A tool costs no tokens, and the last one may be the report of a finished task.
        points=["step", "request"],
        sessions=sessions,
        left=budget.left,
        unit=budget.unit,
    )


def _share_divisor(tx: Transaction, process: ProcessId) -> int:
    """Return the number by which to divide what is left of a cap, to get this dsh's share.

    A dsh cannot see what the others spend until its next push. So when several run, each is given
    half of an equal share, and gets a new share of what is then left at each push.
    """
    others = sum(each.id != process and each.home is not None for each in processes.alive(tx))
    return 2 * (others + 1) if others else 1


def _cap_order(coverage: caps.Coverage, loaded_here: list[Session], divisor: int) -> Allowance:
    cap = coverage.cap
    # With an empty lineage, `covers` goes by the top-level session's project alone.
    in_project = (each.id for each in loaded_here if not each.parent and coverage.covers([], each))
    or_later = f", or when the next {cap.per} begins" if cap.per else ""
    return Allowance(
        id=f"cap:{cap.id}",
        notice=(
            f"Held: the cap of {cap.size} on {cap.subject} is reached. "
            f"It goes on when you raise it{or_later}: {cap.command_to_raise}"
        ),
        points=["step", "request"],
        sessions=[] if cap.scope == "global" else sorted({*coverage.session_ids, *in_project}),
        left=math.ceil((cap.limit - cap.spent) / divisor),
        unit=cap.unit,
        everyone=cap.scope == "global",
        is_cap=True,
        cap_id=cap.id,
        carried_notice=(
            f"Held: this turn was started by work under the cap of {cap.size} on {cap.subject}, "
            "which is reached. Your own prompts still get a turn. "
            f"This one goes on when you raise the cap{or_later}: {cap.command_to_raise}"
        ),
    )


def price_list(
    settings: Settings, routes: Iterable[str], config_problem: str | None
) -> dict[str, Price | str]:
    """Return the price of each route, or else the notice for the sessions that its lack holds.

    A model's price can depend on the hour and on the prompt's length. The gate counts down at the
    highest, and the next push corrects the count.
    """
    warning = f" The file as last saved is not in use. {config_problem}" if config_problem else ""

    def notice(route: str) -> str:
        return (
            f"Held: {route} has no price, and this session is under a limit in dollars. It goes "
            f"on when you add {prices.how_to_give(route)} with input and output to "
            f"{settings.home / CONFIG_NAME}. Or press Stop, and choose another model.{warning}"
        )

    return {
        route: prices.of(settings, route, longest_prompt=True) or notice(route) for route in routes
    }


def without_sidecar(full: Orders) -> Orders:
    """Return the orders for a dsh that has not heard from its sidecar yet.

    They know no session, so the gate holds every session while any halt or cap exists.
    """
    unknown = {"left": 0, "sessions": [], "notice": "Held until Switchboard can count its caps."}
    capped = [each.model_copy(update=unknown) for each in full.allowances if each.is_cap]
    return Orders(
        halts=[each.model_copy(update={"sessions": []}) for each in full.halts], allowances=capped
    )


def leave_for_next_start(home: Path, fallback: Orders) -> None:
    """Write the orders that a dsh reads as it starts, or delete the file if they hold nothing."""
    path = home / FILE_NAME
    with suppress(Refusal, OSError):
        if fallback.halts or fallback.allowances:
            write_file(path, fallback.model_dump_json())
        else:
            path.unlink(missing_ok=True)
