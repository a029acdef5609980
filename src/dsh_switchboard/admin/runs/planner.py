"""`switchboard plan`: a run of one read-only agent, whose last words are a plan for the person."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.runs import folders
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, tasks
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.services.workspaces.folders import remove_tree
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Written:
    text: str
    spent: Amount


@contextmanager
def folder_for(settings: Settings, order: Order) -> Iterator[None]:
    """Hold the folder of a planner's run, and remove it afterwards, since nothing goes on there."""
    folder = folders.of(settings, order.key)
    try:
        with folders.lock(folder):
            yield
    finally:
        remove_tree(folder)


def outcome(tx: Transaction, order: Order) -> Written:
    """Return the plan that the agent has written, or refuse and say why there is none."""
    run = runs.of(tx, order.team)
    if run is None:
        raise Refusal("cancelled", _("The planner was stopped before it began."))
    task = tasks.get(tx, teams.get(tx, order.team), "t1")
    output, spent = tasks.texts(tx, task).output, totals.total(tx, team=order.team)
    if task.status == "completed" and output:
        return Written(output, spent)
    why = run.problem or output or _("The planner was stopped.")
    raise Refusal(
        "model-failed",
        _("No plan was written, for {spent}. {why}", spent=cost.in_words(spent), why=why),
    )


def save(directory: Path, text: str) -> Path:
    """Write a plan to PLAN.md or, since no file is ever overwritten, to PLAN-2.md and so on."""
    names = chain(["PLAN.md"], (f"PLAN-{number}.md" for number in count(2)))
    while True:
        path = directory / next(names)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(f"{text.strip()}\n")
        except FileExistsError:
            continue
        except OSError as error:
            raise Refusal(
                "write-failed", _("{path} cannot be written: {why}.", path=path, why=error.strerror)
            ) from error
        return path
