"""Puts the holds into the form that the host's gate applies."""

from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.ids import PERSON, ProcessId, SessionId, short_id
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host.holds import Allowance, Halt, Orders
from dsh_switchboard.services.pauses.holds import Holds
from dsh_switchboard.services.pauses.scopes import Pause, Pauses
from dsh_switchboard.services.presence import processes, roster
from dsh_switchboard.services.usage import budgets
from dsh_switchboard.services.usage.budgets import Budget
from dsh_switchboard.store import Transaction

FILE_NAME = "halts.json"


def for_process(tx: Transaction, process: ProcessId, unsaved: list[Pause]) -> Orders:
    pauses = Pauses(tx, unsaved)
    here = roster.held_by(tx, process) if pauses.halts else []
    holds = Holds(tx, here, pauses)
    held = {session.id: hold.halts for session in here if (hold := holds.on(session))}
    return Orders(
        halts=[_halt(each, [id_ for id_ in held if each in held[id_]]) for each in pauses.halts],
        known=[session.id for session in here],
        allowances=[_allowance(*each) for each in budgets.spent_in(tx, process).items()],
        saved=processes.saved_journal(tx, process),
        unsaved=[vars(pause) for pause in unsaved],
    )


def without_store(last: Orders, unsaved: list[Pause]) -> Orders:
    """The last orders, with each new halt holding everyone, since nobody can be looked up."""
    gone = {Pause(**each).halt_id for each in last.unsaved} - {each.halt_id for each in unsaved}
    halts = {halt.id: halt for halt in last.halts if halt.id not in gone}
    halts = {each.halt_id: _halt(each, last.known) for each in unsaved} | halts
    changes = {"halts": list(halts.values()), "unsaved": [vars(pause) for pause in unsaved]}
    return last.model_copy(update=changes)


def _halt(pause: Pause, sessions: list[SessionId]) -> Halt:
    by = "you" if pause.halted_by == PERSON else short_id(str(pause.halted_by))
    note = f" ({one_line(pause.note, 200)})" if pause.note else ""
    target = "all" if pause.scope == "global" else pause.subject
    return Halt(
        id=pause.halt_id,
        notice=(
            f"Held by the halt on {pause.subject}, set by {by}{note}. "
            f"It goes on after /resume {target}."
        ),
        points=["step", "request", "tool"],
        sessions=sessions,
        everyone=pause.scope == "global",
    )


def _allowance(budget: Budget, sessions: list[SessionId]) -> Allowance:
    return Allowance(
        id=budget.team,
        notice=(
            f"Held: team {one_line(budget.team_name, 64)} has used up its budget. "
            "It goes on when you raise it; see /switchboard."
        ),
        # A tool costs no tokens, and the last one may be the report of a finished task.
        points=["step", "request"],
        sessions=sessions,
        tokens=budget.left,
    )


def leave_for_next_start(home: Path, halts: list[Halt]) -> None:
    """A dsh whose sidecar cannot start reads this file, and holds every session if it is there."""
    path = home / FILE_NAME
    with suppress(Refusal, OSError):
        if halts:
            write_file(path, Orders(halts=halts).model_dump_json())
        else:
            path.unlink(missing_ok=True)
