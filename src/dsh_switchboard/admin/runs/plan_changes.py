"""Comparing a plan with the tasks that a run has, and bringing those tasks into line with it.

Ids shift when the person inserts a task, so a task is recognised by its words first. A task that
is completed stays as it is, whatever the plan now says.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import corrections, runs, tasks
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.dispatch import follow_ups
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import new_tasks
from dsh_switchboard.features.teams.tasks import NOBODY, Task, Texts, dependencies, transitions
from dsh_switchboard.services import named_files, plans
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.new_checks import NewCheck, Origin
from dsh_switchboard.services.plans import Plan, PlanTask
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.store import Transaction

_CHECK_SECONDS = 1800


@dataclass(frozen=True)
class Stored:
    """One of the plan's tasks as the run has it."""

    task: Task
    planned: runs.RunTask
    texts: Texts
    needs: list[int]

    @property
    def is_completed(self) -> bool:
        return self.task.status == "completed"

    def has_words_of(self, new: PlanTask) -> bool:
        return (new.title, new.description) == (self.task.title, self.texts.description)

    def has_terms_of(self, new: PlanTask) -> bool:
        """Return whether the plan still gives the task the same words, role and checks."""
        has_checks = [each.target for each in self.texts.checks] == new.checks
        return self.has_words_of(new) and has_checks and self.planned.role == _role_of(new)


def _role_of(task: PlanTask) -> str:
    return task.role or runs.DEVELOPER


class Comparison:
    """How a plan stands to a run's tasks. With no team, every task is new."""

    def __init__(self, tx: Transaction | None, team: Team | None, plan: Plan) -> None:
        self.plan = plan
        stored = _stored_tasks(tx, team) if tx and team else []
        self.known, self.gone = _matched(plan, stored)
        """The run's task for each id of the plan that has one, and those that the plan lacks."""
        completed = {id_ for id_, each in self.known.items() if each.is_completed}
        as_it_stands = [
            replace(each, done=each.done or each.id in completed) for each in plan.tasks
        ]
        self.to_do = plans.to_do(replace(plan, tasks=as_it_stands))
        """The tasks that are neither ticked nor completed, each after those that it waits for."""
        self._written = {task.id: task for task in plan.tasks}

    @property
    def added(self) -> list[PlanTask]:
        return [
            new
            for new in self.to_do
            if new.id not in self.known or self.known[new.id].planned.is_dropped
        ]

    @property
    def done_but_not_ticked(self) -> list[PlanTask]:
        known = (new for new in self.plan.tasks if new.id in self.known and not new.done)
        return [new for new in known if self.known[new.id].is_completed]

    @property
    def dropped(self) -> list[Stored]:
        """The unfinished tasks that the person has ticked, or taken out of the plan."""
        ticked = [old for id_, old in self.known.items() if self._written[id_].done]
        return [
            old for old in (*self.gone, *ticked) if not (old.is_completed or old.planned.is_dropped)
        ]

    @property
    def changed(self) -> list[tuple[Stored, PlanTask]]:
        """The tasks whose words, role or checks are no longer the same."""
        pairs = ((self.known.get(new.id), new) for new in self.plan.tasks if not new.done)
        return [
            (old, new)
            for old, new in pairs
            if old and not old.planned.is_dropped and not old.has_terms_of(new)
        ]

    @property
    def reordered(self) -> list[PlanTask]:
        """The tasks that have yet to begin, and now wait for other tasks than before."""
        numbers = {id_: old.task.number for id_, old in self.known.items()}
        return [
            new
            for new in self.to_do
            if new.id in self.known
            and self.known[new.id].task.status in ("pending", "failed")
            and {numbers.get(id_) for id_ in self.needs_of(new)} != set(self.known[new.id].needs)
        ]

    def needs_of(self, task: PlanTask) -> list[str]:
        """Return the ids of what a task waits for, and of completed tasks whose output it gets."""
        completed = [
            id_
            for id_ in self._written[task.id].dependencies
            if id_ in self.known and self.known[id_].is_completed
        ]
        return [*task.dependencies, *completed]


def _stored_tasks(tx: Transaction, team: Team) -> list[Stored]:
    planned = [each for each in runs.tasks_with_dropped(tx, team.id) if each.kind == "task"]
    by_number = tasks.numbered(tx, team, (each.number for each in planned))
    needs = dependencies.direct(tx, team, list(by_number))
    return [
        Stored(task, each, tasks.texts(tx, task), needs[task.number])
        for each, task in zip(planned, by_number.values(), strict=True)
    ]


def _matched(plan: Plan, stored: list[Stored]) -> tuple[dict[str, Stored], list[Stored]]:
    """Return the stored task for each id of the plan that has one, and the others."""
    known: dict[str, Stored] = {}
    unmatched = {old.task.number: old for old in stored}

    def match(of_old: Callable[[Stored], Hashable], of_new: Callable[[PlanTask], Hashable]) -> None:
        candidates: defaultdict[Hashable, list[Stored]] = defaultdict(list)
        for old in unmatched.values():
            candidates[of_old(old)].append(old)
        for new in plan.tasks:
            if new.id not in known and (alike := candidates[of_new(new)]):
                known[new.id] = unmatched.pop(alike.pop(0).task.number)

    match(
        lambda old: (old.task.title, old.texts.description),
        lambda new: (new.title, new.description),
    )
    match(lambda old: fold(old.task.title), lambda new: fold(new.title))
    # An id alone never makes a task count as completed. At worst, its agent finds nothing to do.
    match(lambda old: None if old.is_completed else old.planned.plan_id, lambda new: new.id)
    return known, list(unmatched.values())


def persons_checks(directory: str, scripts: list[str]) -> list[Check]:
    """Return the person's commands as checks, each of which may write only the copy it runs in."""
    origin = Origin(commands.author_with("workspace-write", directory), head=None)
    return origin.stamp(
        [NewCheck(type="command", target=each, timeout_seconds=_CHECK_SECONDS) for each in scripts]
    )


def apply(tx: Transaction, team: Team, comparison: Comparison) -> None:
    """Add, change and drop a run's tasks as the plan says, and retry those that failed."""
    assert team.directory
    for old in comparison.dropped:
        drop(tx, team, old.task)
    for old in comparison.gone:  # The plan may have given a completed task's id to another.
        if old.is_completed:
            runs.keep_task(tx, team.id, old.task.number, old.task.id)
    by_id = {id_: old.task for id_, old in comparison.known.items()}
    for id_, old in comparison.known.items():
        if old.is_completed:
            runs.keep_task(tx, team.id, old.task.number, id_)
    # A first plan's tasks are numbered by their places in it, so that task 3 is also `t3`.
    is_first = team.task_count == 0
    places = {task.id: place for place, task in enumerate(comparison.plan.tasks, 1)}
    for new in comparison.to_do:
        needed = [by_id[id_] for id_ in comparison.needs_of(new)]
        checks = persons_checks(team.directory, new.checks)
        if new.id in comparison.known:
            _update(tx, team, comparison.known[new.id], new, checks, needed)
            continue
        number = places[new.id] if is_first else team.next_task
        planned = runs.RunTask(team=team.id, number=number, plan_id=new.id, role=_role_of(new))
        texts = Texts(new.description, checks=checks, tests_may_change=new.tests_may_change)
        by_id[new.id] = new_tasks.add(tx, team, THE_PERSON, planned, new.title, texts, needed)

    chains = _chains(comparison.to_do)
    for new in comparison.to_do:
        files = files_of(comparison.plan, new)
        runs.set_place_in_plan(tx, team.id, by_id[new.id].number, chains[new.id], files)


def _chains(to_do: list[PlanTask]) -> dict[str, int]:
    """Return `RunTask.chain` for tasks that each come after those that they wait for, by id."""
    chains = dict.fromkeys((task.id for task in to_do), 1)
    for task in reversed(to_do):
        for needed in task.dependencies:
            chains[needed] = max(chains[needed], chains[task.id] + 1)
    return chains


def files_of(plan: Plan, task: PlanTask) -> list[str]:
    """Return the files that a task names, but for those that explain the plan or check the task."""
    words = f"{task.title}\n{task.description}"
    for command in task.checks:
        words = words.replace(command, "")
    documents = {path.name.lower() for path in (plan.path, *plan.siblings) if path}
    return [it for it in named_files.in_text(words) if it.rpartition("/")[2] not in documents]


def drop(tx: Transaction, team: Team, task: Task) -> None:
    """Cancel a task that no longer counts."""
    runs.drop_task(tx, team.id, task.number)
    if task.status != "cancelled":
        move = transitions.report(tx, team, THE_PERSON, task, "cancelled", None)
        follow_ups.announce(tx, team, move)


def try_again(tx: Transaction, team: Team, task: Task, needed: list[Task] | None = None) -> None:
    move = transitions.requeue(tx, team, THE_PERSON, task, assignee=NOBODY, needed=needed)
    follow_ups.announce(tx, team, move)


def _update(
    tx: Transaction, team: Team, old: Stored, new: PlanTask, checks: list[Check], needed: list[Task]
) -> None:
    task = old.task
    is_another_task = not old.has_words_of(new) or old.planned.role != _role_of(new)
    runs.keep_task(tx, team.id, task.number, new.id)
    if old.planned.role != _role_of(new):
        runs.set_role(tx, team.id, task.number, _role_of(new))
    corrections.set_task_checks(tx, team, THE_PERSON, task, checks)
    texts = Texts(new.description, tests_may_change=new.tests_may_change)
    transitions.rewrite(tx, team, task, new.title, texts)
    if task.status == "cancelled":
        # One that the person has cancelled with `task cancel` stays so, until they rewrite it.
        starts_over = old.planned.is_dropped or is_another_task
    elif task.status == "pending":
        starts_over = is_another_task or {each.number for each in needed} != set(old.needs)
    else:
        starts_over = is_another_task or task.status == "failed"
    if is_another_task:
        runs.set_step(tx, team.id, task.number, 0)
    if starts_over:
        try_again(tx, team, task, needed)
