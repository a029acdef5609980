"""Deciding whether a command starts a new run, goes on with one, or has nothing to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from dsh_switchboard.admin.runs import estimate, folders, records
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.admin.runs.records import Earlier
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, some_of
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import totals
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Start:
    order: Order
    earlier: Earlier | None = None
    """The run that the order goes on with."""
    replaced: Earlier | None = None
    """The run that gives way to a new one. Its branch stays."""
    samples: Sequence[estimate.Sample] = ()
    """What tasks have cost in the project's earlier runs."""

    @property
    def has_nothing_to_do(self) -> bool:
        if self.earlier:
            return self.earlier.leaves_nothing_to_do(self.order)
        return self.order.plan is not None and all(task.done for task in self.order.plan.tasks)


async def decide(hub: Hub, order: Order, *, fresh: bool) -> Start:
    """Return what becomes of the order for a new run, given the runs that its plan has had."""
    earlier = await hub.store.read(records.earlier, order)
    samples = await hub.store.read(estimate.samples, hub.settings, order)
    if earlier and not (fresh or _is_other_plan(earlier)):
        if earlier.is_on_other_base and not earlier.can_move_start:
            raise Refusal(
                "invalid-argument",
                _(
                    "The run {name} did not start from {base}. Leave out --base to go on with it, "
                    "or give --fresh to start over from there.",
                    name=earlier.team.name,
                    base=order.base,
                ),
            )
        same_run = {
            "team": earlier.team.id,
            "name": earlier.team.name,
            "moves_start": earlier.can_move_start,
        }
        return Start(order.model_copy(update=same_run), earlier=earlier, samples=samples)
    # A launch that was killed before it had stored its team may have made the branch. Under the
    # same id, this one takes that branch up.
    last = orders.find(folders.of(hub.settings, order.key))
    if last and not await hub.store.read(_has_ever_existed, last.team):
        order = order.model_copy(update={"team": last.team})
    return Start(order, replaced=earlier, samples=samples)


def _is_other_plan(earlier: Earlier) -> bool:
    """Return whether a run is done, and its file now holds the next piece of work.

    Refuse if that is unclear. Going on would then skip a new task that has an old one's title, or
    put new work on a branch that the person has finished with.
    """
    comparison = earlier.comparison
    if not (earlier.was_done and comparison.to_do):
        return False
    skipped = comparison.done_but_not_ticked
    if not skipped:
        return not (comparison.known and earlier.has_branch)
    if not earlier.has_branch:
        why = _("its branch {name} has been deleted", name=earlier.branch.name)
    elif comparison.changed or any(old.is_completed for old in comparison.gone):
        why = _("tasks that it did have been changed or removed")
    else:
        return False
    titles = some_of([f'"{one_line(task.title, 60)}"' for task in skipped], 5)
    raise Refusal(
        "ambiguous",
        _(
            "The run {name} is done, and {why}. It has done tasks that the plan still lists: "
            "{titles}. Tick them to leave them out, or give --fresh to do the whole plan anew.",
            name=earlier.team.name,
            why=why,
            titles=titles,
        ),
    )


def _has_ever_existed(tx: Transaction, team_id: str) -> bool:
    """Return whether a team is stored, or has been pruned and left its spending in the ledger."""
    return teams.exists(tx, team_id) or totals.total(tx, team=team_id).tokens > 0
