"""Which tasks wait for which.

A task's *ancestors* are all the tasks that it waits for, however indirectly. They are stored as a
bitmap, in which bit n stands for the task whose `Task.position` is n. So no question here has to
walk the graph, which can have five million edges. A task's row has two bitmaps: `direct` for the
tasks that it names as dependencies, and `everything` for all its ancestors.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, reduce
from operator import or_

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks.records import DEAD_ENDS, OPEN, Task, in_status, numbered
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_ancestors, task_needs, tasks

# In an update, SQLAlchemy reserves the columns' own names for the values that are set.
_SET_ANCESTORS = task_ancestors.update().where(
    task_ancestors.c.team == bindparam("of_team"),
    task_ancestors.c.position == bindparam("at_position"),
)


def _pack(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8, "little")


def _unpack(packed: bytes) -> int:
    return int.from_bytes(packed, "little")


def _bits(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))


def _includes(bits: int, position: int) -> bool:
    return bool(bits >> position & 1)


def _ancestors(tx: Transaction, team_id: str, of: Iterable[Task]) -> dict[int, int]:
    """Return the bitmap of each task's ancestors, by its position. One with none is left out."""
    chosen = task_ancestors.c.position.in_([task.position for task in of])
    query = select(task_ancestors.c.position, task_ancestors.c.everything)
    rows = tx.execute(query.where(task_ancestors.c.team == team_id, chosen))
    return {row.position: _unpack(row.everything) for row in rows}


def _closure(direct: int, ancestors: dict[int, int]) -> int:
    """Return a bitmap of the tasks in `direct` and all their ancestors.

    The latest task is taken first, since its ancestors usually include most of the others.
    """
    found, left = 0, direct
    while left:
        position = left.bit_length() - 1
        found |= ancestors.get(position, 0) | 1 << position
        left &= ~found
    return found


def add(tx: Transaction, task: Task, needed: list[Task]) -> None:
    """Store the dependencies of a task, without updating any task that depends on it."""
    if not needed:
        return
    direct = _bits(each.position for each in needed)
    everything = _closure(direct, _ancestors(tx, task.team, needed))
    bitmaps = {"direct": _pack(direct), "everything": _pack(everything)}
    tx.execute(task_ancestors.insert(), {"team": task.team, "position": task.position, **bitmaps})
    edges = [{"team": task.team, "task": task.number, "needs": each.number} for each in needed]
    tx.execute(task_needs.insert(), edges)


def replace(tx: Transaction, task: Task, needed: list[Task]) -> None:
    """Give a task other dependencies, or refuse if it would then wait for itself."""
    needs_itself = task.number in (each.number for each in needed)
    their_ancestors = _ancestors(tx, task.team, needed).values()
    if needs_itself or any(_includes(bits, task.position) for bits in their_ancestors):
        raise Refusal("dependency-cycle", _("That would make {id} wait for itself.", id=task.id))
    ours = task_ancestors.c.team == task.team
    tx.execute(task_ancestors.delete().where(ours, task_ancestors.c.position == task.position))
    edges = (task_needs.c.team == task.team, task_needs.c.task == task.number)
    tx.execute(task_needs.delete().where(*edges))
    add(tx, task, needed)
    _update_descendants(tx, task)


def _update_descendants(tx: Transaction, task: Task) -> None:
    """Work out the ancestors again for every task that waits for this one."""
    ours = task_ancestors.c.team == task.team
    rows = tx.execute(select(task_ancestors).where(ours)).all()
    before = {row.position: _unpack(row.everything) for row in rows}
    after = dict(before)
    # Many tasks have the same dependencies, so each set of those is worked out once.
    closure = cache(lambda direct: _closure(_unpack(direct), after))
    descendants = [row for row in rows if _includes(before[row.position], task.position)]
    # A task has more ancestors than any of its ancestors, so this order puts it after them.
    for row in sorted(descendants, key=lambda row: before[row.position].bit_count()):
        after[row.position] = closure(row.direct)
    changed = [
        {"of_team": task.team, "at_position": position, "everything": _pack(bits)}
        for position, bits in after.items()
        if bits != before[position]
    ]
    if changed:
        tx.execute(_SET_ANCESTORS, changed)


def direct(tx: Transaction, team: Team, numbers: Collection[int]) -> dict[int, list[int]]:
    """Return the numbers of the tasks that each of these names as its dependencies."""
    query = select(task_needs.c.task, task_needs.c.needs).order_by("task", "needs")
    found = defaultdict(list)
    chosen = (task_needs.c.team == team.id, task_needs.c.task.in_(numbers))
    for row in tx.execute(query.where(*chosen)):
        found[row.task].append(row.needs)
    return found


def unfinished(tx: Transaction, team: Team, numbers: Collection[int]) -> set[int]:
    """Return those of the numbers whose tasks are not completed."""
    chosen = (tasks.c.team == team.id, tasks.c.number.in_(numbers), tasks.c.status != "completed")
    return set(tx.execute(select(tasks.c.number).where(*chosen)).scalars()) if numbers else set()


def are_dependents_of(task: Task) -> ColumnElement[bool]:
    """Return the condition that selects the tasks which name this one as a dependency."""
    needing = (task_needs.c.team == task.team, task_needs.c.needs == task.number)
    return tasks.c.number.in_(select(task_needs.c.task).where(*needing))


def blocked_by(tx: Transaction, task: Task, most: int) -> list[str]:
    """Return the ids of the first few pending tasks that name this one as a dependency."""
    chosen = (tasks.c.team == task.team, are_dependents_of(task), tasks.c.status == "pending")
    query = select(tasks.c.number).where(*chosen).order_by("number").limit(most)
    return [f"t{number}" for number in tx.execute(query).scalars()]


def leading_to(tx: Transaction, task: Task, candidates: list[Task]) -> list[Task]:
    """Return those of the candidates that are the task itself or one of its ancestors."""
    bits = _ancestors(tx, task.team, [task]).get(task.position, 0) | 1 << task.position
    return [each for each in candidates if _includes(bits, each.position)]


def assignees_leading_to(tx: Transaction, task: Task, among: Collection[str]) -> list[str]:
    """Return those of the members to whom this task, or an open ancestor of it, is assigned."""
    bits = _ancestors(tx, task.team, [task]).get(task.position, 0) | 1 << task.position
    theirs = (tasks.c.team == task.team, tasks.c.status.in_(OPEN), tasks.c.assignee.in_(among))
    rows = tx.execute(select(tasks.c.position, tasks.c.assignee).where(*theirs))
    return sorted({row.assignee for row in rows if _includes(bits, row.position)})


def dead_ends_above(tx: Transaction, team: Team, blocked: list[Task]) -> dict[int, Task]:
    """Return the earliest failed or cancelled ancestor of each task that has one, by number."""
    if not (blocked and any(team.counts.get(status) for status in DEAD_ENDS)):
        return {}
    query = select(tasks.c.position, tasks.c.number)
    rows = tx.execute(query.where(tasks.c.team == team.id, tasks.c.status.in_(DEAD_ENDS)))
    number_at = {row.position: row.number for row in rows}
    dead = _bits(number_at.keys())
    ancestors = _ancestors(tx, team.id, blocked)
    earliest = {}
    for task in blocked:
        if dead_ancestors := ancestors.get(task.position, 0) & dead:
            lowest_bit = dead_ancestors & -dead_ancestors
            earliest[task.number] = number_at[lowest_bit.bit_length() - 1]
    found = numbered(tx, team, earliest.values())
    return {number: found[dead_end] for number, dead_end in earliest.items()}


def cancelled_in_the_way(tx: Transaction, team: Team, most: int) -> list[Task]:
    """Return the cancelled tasks for which a pending one waits."""
    if not (team.counts.get("cancelled") and team.counts.get("pending")):
        return []
    awaited = reduce(or_, _ancestors_of_pending(tx, team), 0)
    cancelled = in_status(tx, team, ["cancelled"], team.task_count)
    return [task for task in cancelled if _includes(awaited, task.position)][:most]


def _ancestors_of_pending(tx: Transaction, team: Team) -> list[int]:
    """Return the bitmap of ancestors of each pending task."""
    own = (tasks.c.team == task_ancestors.c.team, tasks.c.position == task_ancestors.c.position)
    query = select(task_ancestors.c.everything).where(*own, tasks.c.team == team.id)
    return list(map(_unpack, tx.execute(query.where(tasks.c.status == "pending")).scalars()))


def waiting_on(tx: Transaction, team: Team, chosen: list[Task]) -> dict[int, int]:
    """Return how many pending tasks wait for each of these, however indirectly, by its number."""
    bitmaps = _ancestors_of_pending(tx, team) if chosen else []
    # This does what `_includes` does, without a call for each of up to a million pairs.
    return {task.number: sum(bits >> task.position & 1 for bits in bitmaps) for task in chosen}
