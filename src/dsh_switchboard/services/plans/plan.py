"""What a plan is: as a format's reader drafts it, and as it is returned."""

from dataclasses import dataclass, field
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

SIZE_LIMIT = 16 * 2**20
TASK_LIMIT = 500


@dataclass(frozen=True, kw_only=True)
class PlanTask:
    id: str
    title: str
    """The rest of the task's own line, however long that is."""
    description: str
    """All else that belongs to the task, as written. It does not repeat the title."""
    dependencies: list[str]
    """The ids of the tasks that it waits for directly, by name or by the order written."""
    done: bool
    checks: list[str]
    """The commands in its `check:` lines."""
    role: str | None
    """The name in its `role:` line, in lower case."""
    tests_may_change: bool = False
    """Whether it has the line `tests: may change`."""
    line: int | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    title: str | None
    prose: str
    """All of the plan that belongs to no task."""
    tasks: list[PlanTask]
    """Every task, done or not, in the order written. Ralph's stories are in order of priority."""
    checks: list[str]
    """The commands in the section "Validation Commands"."""
    rule: str = ""
    """Tells the plan's reader, in their language, what was taken as a task and what as prose."""
    path: Path | None
    """The resolved path of the plan's file, or None if it came from no file."""
    text: str
    """The whole plan, with LF line endings and no byte-order mark."""
    siblings: list[Path]
    """The files beside the plan that explain it, such as `spec.md`."""


@dataclass(frozen=True)
class Reference:
    """A task's mention of another that it waits for."""

    name: str
    line: int
    may_be_prose: bool = False
    """Whether it is passed over, and not refused, if no task has that name."""


@dataclass(kw_only=True)
class DraftTask:
    """A task as it is written, before it has a unique id and its dependencies are looked up."""

    number: str | None
    """The number or id that the plan gives it. Several tasks may have the same one."""
    title: str
    description: str
    done: bool
    line: int
    section: int = 0
    """The line of the heading above it. A repeated number is first looked for under that."""
    phase: str | None = None
    """The number of the nearest numbered heading above it."""
    steps: list[str] = field(default_factory=list)
    """The numbers of its steps. A reference to one of them means this task."""
    after: list[Reference] = field(default_factory=list)
    after_replaces_order: bool = True
    """Whether it waits only for the tasks that it names, if it names any."""
    follows: bool = True
    """Whether it waits for what is written before it."""
    side_by_side: bool = False
    """Whether it is marked `[P]`."""
    checks: list[str] = field(default_factory=list)
    role: str | None = None
    tests_may_change: bool = False


@dataclass(frozen=True, kw_only=True)
class Draft:
    """What the reader of one format has found."""

    title: str | None
    prose: str
    tasks: list[DraftTask]
    rule: str
    checks: list[str] = field(default_factory=list)


def refusal_at(reason: str, source: str, line: int, message: str) -> Refusal:
    """Return a refusal that starts by naming the plan and the line."""
    return Refusal(
        reason, _("{source}, line {line}: {message}", source=source, line=line, message=message)
    )


def too_many_tasks(source: str, line: int) -> Refusal:
    message = _(
        "a plan has at most {limit} tasks, and this is one more. Split the plan.", limit=TASK_LIMIT
    )
    return refusal_at("too-many-tasks", source, line, message)
