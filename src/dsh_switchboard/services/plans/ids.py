"""Gives each task of a plan an id of its own, and finds the task that a reference means.

Real plans repeat numbers, as when each phase counts from 1 again. That is no fault until a
reference could mean either of two tasks.
"""

from collections import Counter, defaultdict
from itertools import chain, count

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.services.plans.labels import key_of
from dsh_switchboard.services.plans.plan import DraftTask, Reference, refusal_at

_LONGEST_NAME = 10_000


def unique_ids(tasks: list[DraftTask]) -> list[str]:
    """Return each task's number if no other has it, and otherwise an id that is made from it.

    That is `2.1` for a repeated 1 in phase 2, and `1-2` for a second 1 that no phase tells apart.
    A task with no number gets its position.
    """
    uses = Counter(key_of(task.number) for task in tasks if task.number)
    if len(uses) == 1 and uses.total() == len(tasks) > 1:  # Markdown lets every item be "1.".
        return [str(position) for position in range(1, len(tasks) + 1)]
    has_phases = len({task.phase for task in tasks}) > 1
    numbers = [task.number for task in tasks]
    if has_phases and max(uses.values(), default=0) > 1:
        numbers = [
            f"{task.phase}.{number}" if task.phase and number and number.isdecimal() else number
            for task, number in zip(tasks, numbers, strict=True)
        ]
    written = {key_of(number) for number in numbers if number}
    ids: dict[str, str] = {}
    for position, number in enumerate(numbers, 1):
        wanted = number or str(position)
        own = key_of(number) if number else None
        for name in chain([wanted], (f"{wanted}-{repeat}" for repeat in count(2))):
            key = key_of(name)
            if key not in ids and (key == own or key not in written):
                ids[key] = name
                break
    return list(ids.values())


class Finder:
    """Finds tasks by what a reference calls them. A task is given as its index in the plan."""

    def __init__(self, tasks: list[DraftTask], ids: list[str], source: str) -> None:
        self._tasks, self._ids, self._source = tasks, ids, source
        numbers, made_ids, steps, titles = (defaultdict[str, set[int]](set) for _table in range(4))
        for index, task in enumerate(tasks):
            made_ids[key_of(ids[index])].add(index)
            titles[key_of(task.title[:_LONGEST_NAME])].add(index)
            if task.number:
                numbers[key_of(task.number)].add(index)
            for step in task.steps:
                steps[key_of(step)].add(index)
        if len(numbers) == 1 and all(task.number for task in tasks):
            numbers.clear()  # Every item is "1.", so the ids are positions.
        self._steps = steps
        self._tables = (numbers, made_ids, steps, titles)
        """The first of these that has a name decides what it means."""

    def find(self, reference: Reference, asking: int) -> list[int]:
        """Return the tasks that a reference names, or refuse it.

        A task's reference to one of its own steps names none, and nor does one that is prose.
        """
        name = reference.name[:_LONGEST_NAME]
        words = list(dict.fromkeys(fold(name).split()))
        for names in ([name], words):  # The second is for a list without commas, such as "1 2".
            if names and all(self._table_with(each) for each in names):
                found = (self._one(each, reference, asking) for each in names)
                return [index for index in found if index is not None]
        if reference.may_be_prose:
            return []
        message = _(
            "task {id} waits for {name}, which is no task's id. Correct it, or reword the line if "
            "it names no task.",
            id=self._ids[asking],
            name=repr(one_line(name, 80)),
        )
        raise refusal_at("unknown-task", self._source, reference.line, message)

    def _table_with(self, name: str) -> dict[str, set[int]]:
        key = key_of(name)
        return next((table for table in self._tables if key in table), {})

    def _one(self, name: str, reference: Reference, asking: int) -> int | None:
        table = self._table_with(name)
        found = table[key_of(name)]
        if table is self._steps and asking in found:
            return None
        if len(found) > 1:
            section = self._tasks[asking].section
            others = found - {asking}
            found = {each for each in others if self._tasks[each].section == section} or others
        first, *more = sorted(found)
        if more:
            message = _(
                "{name} could be the task at line {first} or the one at line {second}. Give them "
                "different numbers.",
                name=repr(one_line(name, 80)),
                first=self._tasks[first].line,
                second=self._tasks[more[0]].line,
            )
            raise refusal_at("ambiguous", self._source, reference.line, message)
        return first
