"""Reads a Ralph-style `prd.json`, whose user stories are done one after another by priority."""

import math
import re

from dsh_switchboard.core.language import _
from dsh_switchboard.services.plans.json_plan import Fields, JsonPlan, as_text, word
from dsh_switchboard.services.plans.plan import Draft

_STORIES_KEYS = ("userStories", "user_stories", "stories")
_NAMED_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


def read(plan: JsonPlan) -> Draft | None:
    """Return the plan, or None if it is not in this format."""
    top = plan.value if isinstance(plan.value, dict) else {}
    path = [key for key in _STORIES_KEYS if isinstance(top.get(key), list)][:1]
    if not path and not _is_list_of_stories(plan.value):
        return None
    stories = sorted(plan.tasks_at(path), key=lambda story: _priority(story[0]))
    names = (top.get(each) for each in ("project", "name", "title"))
    return Draft(
        title=next((each.strip() for each in names if isinstance(each, str)), None) or None,
        prose=as_text(top, omit=path),
        tasks=[
            plan.draft(story, line, done=word(story.get("passes")) == "true", omit=["passes"])
            for story, line in stories
        ],
        rule=_("Each user story is a task, in order of priority."),
    )


def _is_list_of_stories(value: object) -> bool:
    """Return whether a file holds only the stories, with no object around them."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "passes" in first


def _priority(story: Fields) -> float:
    """Return a story's priority, such as 1, "P1" or "high", as a number. With none it is last."""
    written = word(story.get("priority"))
    if number := re.fullmatch(r"p?(-?\d+(?:\.\d+)?)", written):
        return float(number[1])
    return _NAMED_PRIORITIES.get(written, math.inf)
