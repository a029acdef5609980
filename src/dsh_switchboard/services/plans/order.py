"""Works out which tasks of a plan wait for which, and the order in which to do them."""

import heapq
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.plans.ids import Finder, unique_ids
from dsh_switchboard.services.plans.plan import DraftTask, Plan, PlanTask, refusal_at


def linked(drafts: list[DraftTask], source: str, *, parallel: bool) -> list[PlanTask]:
    """Give the tasks their ids and dependencies. Refuses an unknown reference and a cycle."""
    ids = unique_ids(drafts)
    finder = Finder(drafts, ids, source)
    # For each task, this has the tasks that it names, each with the line that does so.
    named = [
        {found: each.line for each in draft.after for found in finder.find(each, index)}
        for index, draft in enumerate(drafts)
    ]
    waits = []
    for draft, by_name, before in zip(drafts, named, _implied(drafts), strict=True):
        is_in_line = draft.follows and not parallel and not (by_name and draft.after_replaces_order)
        waits.append(sorted({*by_name, *(before if is_in_line else ())}))
    _require_no_cycle(waits, named, ids, source)
    return [
        PlanTask(
            id=id,
            title=draft.title,
            description=draft.description,
            dependencies=[ids[each] for each in awaited],
            done=draft.done,
            checks=draft.checks,
            role=draft.role,
            tests_may_change=draft.tests_may_change,
            line=draft.line,
        )
        for id, draft, awaited in zip(ids, drafts, waits, strict=True)
    ]


def _implied(drafts: list[DraftTask]) -> list[list[int]]:
    """Return, for each task, the tasks that it waits for because they are written before it."""
    implied: list[list[int]] = [[]]
    group = [0]  # This is the last task, with those that run beside it.
    for index, (previous, draft) in enumerate(pairwise(drafts), 1):
        if draft.side_by_side and previous.side_by_side and draft.phase == previous.phase:
            implied.append(implied[-1])
            group.append(index)
        else:
            implied.append(group)
            group = [index]
    return implied


def _require_no_cycle(
    waits: list[list[int]], named: list[dict[int, int]], ids: list[str], source: str
) -> None:
    try:
        TopologicalSorter(dict(enumerate(waits))).prepare()
    except CycleError as error:
        cycle: list[int] = error.args[1][::-1]  # Each of these waits for the next.
        # The order written leads only backwards, so a step forwards is one that a line asks for.
        line = next(named[task][other] for task, other in pairwise(cycle) if other >= task)
        chain = one_line(_(" waits for ").join(ids[each] for each in cycle), 300)
        message = _("the tasks form a cycle: {chain}.", chain=chain)
        if any(other not in named[task] for task, other in pairwise(cycle)):
            message += _(" A task that names no other waits for the one before it.")
        raise refusal_at("dependency-cycle", source, line, message) from None


def to_do(plan: Plan) -> list[PlanTask]:
    """Return the tasks that are not done, each after all that it depends on.

    They are otherwise in the plan's order. A dependency on a task that is done is replaced by what
    that task waits for, so that ticking one task does not free those after it.
    """
    index_of = {task.id: index for index, task in enumerate(plan.tasks)}
    waits = [[index_of[id] for id in task.dependencies] for task in plan.tasks]
    sorter = TopologicalSorter(dict(enumerate(waits)))
    sorter.prepare()
    ready: list[int] = []
    stands_for: dict[int, set[int]] = {}  # To wait for a task is to wait for these open ones.
    tasks = []
    while sorter.is_active():
        for each in sorter.get_ready():
            heapq.heappush(ready, each)
        index = heapq.heappop(ready)
        sorter.done(index)
        task = plan.tasks[index]
        awaited = set[int]().union(*(stands_for[each] for each in waits[index]))
        stands_for[index] = awaited if task.done else {index}
        if not task.done:
            ids = [plan.tasks[each].id for each in sorted(awaited)]
            tasks.append(replace(task, dependencies=ids))
    return tasks
