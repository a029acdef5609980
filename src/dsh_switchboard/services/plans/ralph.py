"""Reads a Ralph-style `prd.json`, whose user stories are done one after another by priority."""

import math
from contextlib import suppress

from dsh_switchboard.services.plans.json_plan import Fields, JsonPlan, as_text, word
from dsh_switchboard.services.plans.plan import Draft

_STORIES_KEYS = ("userStories", "user_stories", "stories")
_NAMED_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


def read(plan: JsonPlan) -> Draft | None:
    """Return the plan, or None if it is not in this format."""
    top = plan.value if isinstance(plan.value, dict) else {}
    key = next((each for each in _STORIES_KEYS if isinstance(top.get(each), list)), None)
    if key is None:
        return None
    stories = sorted(plan.tasks_at([key]), key=lambda story: _priority(story[0]))
    names = (top.get(each) for each in ("project", "name", "title"))
    return Draft(
        title=next((each.strip() for each in names if isinstance(each, str)), None) or None,
        prose=as_text(top, omit=[key]),
        tasks=[
            plan.draft(story, line, done=word(story.get("passes")) == "true", omit=["passes"])
            for story, line in stories
        ],
        rule="Each user story is a task, in order of priority.",
    )


def _priority(story: Fields) -> float:
    """Return a story's priority, such as 1, "P1" or "high", as a number. With none it is last."""
    written = word(story.get("priority"))
    with suppress(ValueError):
        return float(written.removeprefix("p"))
    return _NAMED_PRIORITIES.get(written, math.inf)
