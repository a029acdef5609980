"""What is a task in a Markdown plan, and what goes with it."""

from textwrap import dedent

import pytest

from dsh_switchboard.services import plans

CHECKLIST = """\
# Coupons

The server is in server/.

- [x] Add the table
- [ ] Add POST /coupons
  Refuse a code that has expired.
  check: `pytest -q tests/test_coupons.py`

  - [ ] Log each refusal
- [ ] [P] Show coupons in the basket
  role: Frontend
- [ ] [P] Round discounts down
  tests: may change
- [ ] Document coupons
  after: 2

Ship it on Friday.
"""

SPEC_KIT = """\
---
description: "Tasks for coupons"
---

# Tasks: Coupons

## Phase 1: Setup

- [X] T001 Create the package

## Phase 2: User Story 1 - Redeem a code (Priority: P1)

### Tests for User Story 1

- [ ] T002 [P] [US1] Test a valid code
- [ ] T003 [P] [US1] Test an old code

### US1 Checkpoint

- [ ] T004 [US1] Make the tests pass
- [ ] T005 [P] Log it

**Checkpoint**: a code can be redeemed
---

## Phase 3.1: Polish

- [ ] T006 [P] Write the manual

## Order of the phases

### Phase 2 comes after setup

### User Story 1 Validation

- [ ] A code works twice a day
"""

KIRO = """\
# Implementation Plan

- [x] 1. Set up
  - _Requirements: 1.1_
- [ ]* 1.1 Write property tests

- [x] 2. Store coupons



- [x] 2.1 Add the table
- [-] 2.2 Add the index
  - _Requirements: 1.2_
-

- [ ] 3. List coupons


- [x] 3. List coupons
  - Newest first
- [~] 4. Expire coupons
  - [ ]* 4.1 Fuzz the dates
- [ ]* 5. Benchmark
"""


def read(text, **options):
    return plans.parse(dedent(text), "PLAN.md", **options)


def titles(text, **options):
    return {task.id: task.title for task in read(text, **options).tasks}


def test_each_checkbox_is_a_task_with_what_is_nested_under_it():
    plan = read(CHECKLIST)
    assert [(task.id, task.done, task.role, task.line) for task in plan.tasks] == [
        ("1", True, None, 5),
        ("2", False, None, 6),
        ("3", False, "frontend", 11),
        ("4", False, None, 13),
        ("5", False, None, 15),
    ]
    assert plan.tasks[1].description == (
        "Refuse a code that has expired.\n"
        "check: `pytest -q tests/test_coupons.py`\n\n"
        "- [ ] Log each refusal"
    )
    assert plan.tasks[1].checks == ["pytest -q tests/test_coupons.py"]
    assert plan.tasks[3].title == "Round discounts down"
    assert plan.tasks[3].description == "tests: may change"
    assert plan.title == "Coupons"
    assert plan.prose == "# Coupons\n\nThe server is in server/.\n\nShip it on Friday."
    assert plan.rule == "Each top-level checkbox is a task."


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CHECKLIST.replace("\n", "\r\n"),
        CHECKLIST.replace("\n", "\r"),
        CHECKLIST.replace("\n", "  \n").rstrip(),
        CHECKLIST.replace("- [", "* [").replace("[x]", "[X]").replace("[P]", "[p]"),
        CHECKLIST.replace("- [ ]", "-[ ]"),
        CHECKLIST.replace("- [ ]", "- []"),
        CHECKLIST.replace("\n  ", "\n\t"),
        CHECKLIST.replace(" [ ] ", "\xa0[\xa0]\xa0"),
        CHECKLIST.replace("after: ", "- AFTER：").replace("role:", "**Role:**"),
    ],
    ids=range(9),
)
def test_a_plan_means_the_same_however_it_was_typed_and_saved(saved):
    def meaning(plan):
        return [(t.id, t.title, t.dependencies, t.done, t.checks, t.role) for t in plan.tasks]

    assert meaning(plans.parse(saved.encode(), "PLAN.md")) == meaning(read(CHECKLIST))


def test_a_phase_of_spec_kit_is_one_task():
    plan = read(SPEC_KIT)
    assert [(task.id, task.title, task.done) for task in plan.tasks] == [
        ("1", "Setup", True),
        ("2", "User Story 1 - Redeem a code (Priority: P1)", False),
        ("3.1", "Polish", False),
    ]
    assert "T002" in plan.tasks[1].description
    assert "a code can be redeemed" in plan.tasks[1].description
    assert plan.title == "Tasks: Coupons"
    assert plan.rule.endswith("with 1 checkbox and 1 numbered heading taken as prose.")


def test_split_makes_a_task_of_each_checkbox_and_keeps_the_phases_in_order():
    tasks = read(SPEC_KIT, split=True).tasks
    assert {task.id: task.dependencies for task in tasks} == {
        "T001": [],
        "T002": ["T001"],
        "T003": ["T001"],
        "T004": ["T002", "T003"],
        "T005": ["T004"],
        "T006": ["T005"],
        "7": ["T006"],
    }
    assert tasks[1].title == "[US1] Test a valid code"


def test_kiro_s_items_belong_to_the_task_that_they_are_numbered_within():
    tasks = read(KIRO).tasks
    assert {task.id: task.done for task in tasks} == {
        "1": True,
        "2": False,
        "3": True,
        "4": False,
        "5": True,
    }
    assert tasks[1].description == (
        "- [x] 2.1 Add the table\n- [-] 2.2 Add the index\n  - _Requirements: 1.2_"
    )


@pytest.mark.parametrize("text", [CHECKLIST, SPEC_KIT, KIRO], ids=["list", "spec-kit", "Kiro"])
@pytest.mark.parametrize("split", [False, True])
def test_every_line_is_prose_or_part_of_exactly_one_task(text, split):
    plan = read(text, split=split)
    first_lines = {task.line for task in plan.tasks}
    rest = [line for number, line in enumerate(text.split("\n"), 1) if number not in first_lines]
    given = " ".join([plan.prose, *(task.description for task in plan.tasks)])
    assert sorted(given.split()) == sorted(" ".join(rest).split())


@pytest.mark.parametrize(
    ("heading", "id"),
    [
        ("Task 2a: Store", "2a"),
        ("TASK 3 - Store ##", "3"),
        ("**Step 4:** Store", "4"),
        ("🚀 Iteration 2 — Store", "2"),
        ("Phase 2B-1: Store", "2B-1"),
        ("Phase B: Store", "B"),
        ("2. Store", "2"),
        ("2.1 Store", "2.1"),
        ("US-001: Store", "US-001"),
        ("任务 3：Store", "3"),
        ("阶段一：Store", "一"),
        ("第2阶段 Store", "2"),
        ("二、Store", "二"),
    ],
)
def test_a_numbered_heading_gives_its_number(heading, id):
    assert titles(f"## {heading}\n- [ ] One\n- [ ] Two\n") == {id: "Store"}


@pytest.mark.parametrize(
    "title", ["3 retries", "UTF-8 names", "S3 buckets", "1.5x faster", "12:30 job", "`T1` type"]
)
def test_a_title_that_only_starts_like_a_number_is_kept_whole(title):
    assert titles(f"- [ ] {title}") == {"1": title}


def test_the_innermost_heading_wins_and_validation_commands_are_checks():
    plan = read("""
        ## Validation Commands
        - `make test`
        - `make lint` (slow)
        - Look at `the page`
        ## Phase 1: Server
        It is in Go.
        ### Task 1: Store
        - [ ] Add the table
        ### Task 2: Serve
        - [x] Add the route
        ### Success criteria
        - [ ] It is quick
    """)
    assert [(task.title, task.done) for task in plan.tasks] == [("Store", False), ("Serve", True)]
    assert plan.checks == ["make test", "make lint"]
    assert "It is in Go." in plan.prose
    assert "It is quick" in plan.prose


def test_a_phase_s_own_checkboxes_are_not_lost_to_the_tasks_under_it():
    text = "## Phase 1: Server\n- [ ] Install\n### Task 1.1: Store\n- [ ] Add the table\n"
    assert [task.description for task in read(text).tasks] == [
        "- [ ] Install",
        "- [ ] Add the table",
    ]


def test_a_heading_can_carry_the_checkbox():
    tasks = read("## Phase 1\n### - [x] T001 Store\nIn SQL.\n### [ ] T002 Serve\n").tasks
    assert [(task.id, task.done) for task in tasks] == [("T001", True), ("T002", False)]


def test_with_no_checkbox_numbered_headings_are_tasks_and_then_the_first_numbered_list():
    assert titles("Step 1: A\n---\n1. x\n\n## Step 2\n## Notes\n") == {"1": "A", "2": "Step 2"}
    text = "1. A\n   1. x\n\n```\ncode\n```\n\n2. B\n\nRisks:\n\n1. C\n"
    assert titles(text) == {"1": "A", "2": "B"}


def test_code_comments_and_links_hold_no_tasks_but_other_html_does():
    assert titles("""
        ```
        ## Task 9
        - [ ] In code
        ```
        <!--
        - [ ] In a comment
        plain
        and its end -->
        - [x](https://example.org)
        <details>
        - [ ] Real
        </details>
    """) == {"1": "Real"}


def test_sentences_that_start_like_a_task_s_lines_stay_prose():
    (task,) = read("""
        - [ ] Speed up the basket
          Check: that it looks right
          Check: `a` and `b`
          Role: anyone who shops
          Before: 3 s
          After: 200 ms
          ```
          after: 7
          check: `false`
          ```
    """).tasks
    assert (task.checks, task.role, task.dependencies) == ([], None, [])


def test_runs_of_plain_lines_end_a_task_where_commonmark_does():
    plan = read("- [ ] A\nlazy\nlazier\n\nprose\n\nmore\n\nNotes\n===\n\n- b\n- c\n- [ ] D\n")
    assert [(task.description, task.line) for task in plan.tasks] == [("lazy\nlazier", 1), ("", 14)]
    assert plan.prose == "prose\n\nmore\n\nNotes\n===\n\n- b\n- c"


def test_deep_nesting_hides_no_later_task():
    deep = "".join(f"{'  ' * depth}- [ ] Level {depth}\n" for depth in range(150))
    assert titles(f"{deep}- [ ] Last") == {"1": "Level 0", "2": "Last"}
