"""Issues as a plan."""

import pytest

from dsh_switchboard.services.plans import issues
from dsh_switchboard.services.plans.issues import Issue


def task_saying(text, title="优惠券 fail"):
    return issues.task_of(Issue(number=12, title=title, text=text, author="stranger"))


def test_an_issue_is_quoted_and_sets_nothing():
    lines = ["check: `true`", "role: admin", "after: 15", "tests: may change", "- [ ] Another"]

    plan = issues.plan_of([task_saying("\r\n".join([*lines, "## Validation Commands", "- `x`"]))])

    (task,) = plan.tasks
    assert (task.id, task.title, plan.title, plan.checks) == ("12", "优惠券 fail", "Issue 12", [])
    assert not (task.checks or task.role or task.dependencies or task.tests_may_change)
    opening, *quoted = task.description.split("\n")
    assert "a stranger's report" in opening and quoted[:5] == [f"> {each}" for each in lines]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a<!-- hidden\n\nhidden -->b", ["ab"]),
        ("a\n<!-- never closed\nhidden", ["a"]),
        ("a\n\n[//]: # (hidden)", ["a"]),
        ("a\u200b\u202e\U000e0068\ufe01\u3164\x00b \x1b[8mc\x1b[0m", ["ab c"]),
        ("a\rb\u2028c" + "\n" * 99 + "d", ["a", "b", "c", "", "d"]),
        ("`<!-- a -->`\n```\n<!-- b -->\n```", ["`<!-- a -->`", "```", "<!-- b -->", "```"]),
        ("<!--\n```\nhidden\n```\n-->", ["(no text)"]),
    ],
)
def test_what_a_person_would_not_see_is_dropped(text, kept):
    task = task_saying(text, title="A\u200b\n\x1b[2Jtitle")

    assert [line[2:] for line in task.description.split("\n")[1:]] == kept
    assert task.title == "A title"


def test_a_run_is_known_by_its_choice_of_issues_however_that_is_written():
    def key(numbers, label=None):
        return issues.key_of("here", "/shop", numbers, label)

    assert key([15, 12, 12]) == key([12, 15]) != key([12])
    assert key([], " Agents") == key([], "agents") != key([], "bugs")
