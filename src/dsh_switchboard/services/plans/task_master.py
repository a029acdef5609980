"""Reads Task Master's `tasks.json`, whose tasks are ordered by their dependencies alone."""

from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.foreign_json import read_json
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, some_of
from dsh_switchboard.services.plans.json_plan import Fields, JsonPlan, as_text, word
from dsh_switchboard.services.plans.plan import Draft, DraftTask, refusal_at

_DEFAULT_TAG = "master"
_NOT_RUN = ("done", "completed", "cancelled", "canceled", "deferred")
_STATE_LIMIT = 2**20


def read(plan: JsonPlan, path: Path | None) -> Draft | None:
    """Return the plan, or None if it is not in this format."""
    top = plan.value
    if not isinstance(top, dict):
        return None
    if _has_tasks(top):  # Older files have no tags.
        return _draft(plan, top, None)
    tags = [tag for tag, value in top.items() if _has_tasks(value)]
    if not tags:
        return None
    tag = _current_tag(path) or (tags[0] if len(tags) == 1 else _DEFAULT_TAG)
    if tag not in tags:
        message = _(
            "there is no tag {tag}, only {tags}. Choose one as currentTag in "
            ".taskmaster/state.json.",
            tag=repr(one_line(tag, 80)),
            tags=one_line(some_of(tags), 400),
        )
        raise refusal_at("bad-plan", plan.source, 1, message)
    return _draft(plan, top[tag], tag)


def _has_tasks(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tasks"), list)


def _current_tag(path: Path | None) -> str | None:
    """Return the tag that `.taskmaster/state.json` names, if the plan is in that folder."""
    if path is None:
        return None
    folder = next((each for each in path.parents[:2] if each.name == ".taskmaster"), None)
    if folder is None or not (state_file := folder / "state.json").is_file():
        return None
    try:
        with state_file.open("rb") as file:
            state = read_json(file.read(_STATE_LIMIT))
    except (OSError, ValueError) as error:
        message = _(
            "{path}, which names the current tag, cannot be read: {error}.",
            path=state_file,
            error=error,
        )
        raise Refusal("bad-plan", message) from error
    tag = state.get("currentTag") if isinstance(state, dict) else None
    return tag if isinstance(tag, str) else None


def _draft(plan: JsonPlan, holder: Fields, tag: str | None) -> Draft:
    found = plan.tasks_at(["tasks"] if tag is None else [tag, "tasks"])
    under = "" if tag is None else _(" under the tag {tag}", tag=one_line(tag, 80))
    return Draft(
        title=None if tag == _DEFAULT_TAG else tag,
        prose=as_text(holder, omit=["tasks"]),
        tasks=[_task(plan, fields, line) for fields, line in found],
        rule=_(
            "Each Task Master task{under} is a task, and its subtasks are its steps.", under=under
        ),
    )


def _task(plan: JsonPlan, fields: Fields, line: int) -> DraftTask:
    # Some plans for Ralph list "tasks" too. Those have `passes`, and go in the order written.
    done = word(fields.get("status")) in _NOT_RUN or word(fields.get("passes")) == "true"
    task = plan.draft(fields, line, done=done, omit=["status", "dependencies"])
    task.follows = "passes" in fields
    if isinstance(subtasks := fields.get("subtasks"), list):
        numbers = (word(each.get("id")) for each in subtasks if isinstance(each, dict))
        task.steps = [each if "." in each else f"{task.number}.{each}" for each in numbers]
    return task
