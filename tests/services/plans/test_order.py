"""The ids of a plan's tasks, and which task waits for which."""

import pytest

from dsh_switchboard.services import plans


def waits(text, **options):
    return {task.id: task.dependencies for task in plans.parse(text, "-", **options).tasks}


def to_do(text):
    return [(task.id, task.dependencies) for task in plans.to_do(plans.parse(text, "-"))]


def test_marked_neighbours_run_side_by_side_and_the_next_task_waits_for_them_all():
    text = "- [ ] A\n- [ ] [P] B\n- [ ] C [P]\n- [ ] D\n- [ ] E\n  after: 1\n"
    assert waits(text) == {"1": [], "2": ["1"], "3": ["1"], "4": ["2", "3"], "5": ["1"]}
    assert waits(text, parallel=True) == {"1": [], "2": [], "3": [], "4": [], "5": ["1"]}


@pytest.mark.parametrize(
    ("value", "awaited"),
    [
        ("none", []),
        ("None.", []),
        ("1, 2", ["1", "2"]),
        ("1 2", ["1", "2"]),
        ("Task 1 and #2", ["1", "2"]),
        ("任务一、２", ["1", "2"]),
        ("`t007`", ["T007"]),
        ("1.1", ["1"]),
        ("store it", ["2"]),
    ],
)
def test_after_names_tasks_as_people_write_them(value, awaited):
    text = f"- [ ] 1. A\n- [ ] 1.1 a\n- [ ] 2. Store it\n- [ ] T007 C\n- [ ] D\n  after: {value}\n"
    assert waits(text)["4"] == awaited


def test_a_step_that_waits_for_another_of_its_task_changes_nothing():
    text = "## 1. A\n- [ ] 1.1 a\n## 2. B\n- [ ] 2.1 a\n- [ ] 2.2 b\n  after: 2.1\n"
    assert waits(text) == {"1": [], "2": ["1"]}


def test_numbers_that_start_again_get_ids_of_their_own():
    text = "## {} 1\n1. [ ] A\n2. [ ] B\n## {} 2\n1. [ ] A\n2. [ ] B\n3. [ ] C\n   after: 1\n"
    assert waits(text.format("Phase", "Phase"), split=True) == {
        "1.1": [],
        "1.2": ["1.1"],
        "2.1": ["1.2"],
        "2.2": ["2.1"],
        "2.3": ["2.1"],
    }
    assert list(waits(text.format("Week", "Week"))) == ["1", "2", "1-2", "2-2", "3"]


def test_a_list_whose_every_number_is_one_is_counted():
    assert waits("1. A\n1. B\n1. C\n   after: 1\n") == {"1": [], "2": ["1"], "3": ["1"]}


def test_a_position_never_takes_a_written_number():
    assert waits("- [ ] A\n- [ ] 1. B\n- [ ] C\n  after: 1\n") == {
        "1-2": [],
        "1": ["1-2"],
        "3": ["1"],
    }


def test_a_ticked_task_does_not_free_those_after_it():
    text = "- [ ] [P] A\n- [ ] [P] B\n- [x] C\n- [x] D\n- [ ] E\n"
    assert to_do(text) == [("1", []), ("2", []), ("5", ["1", "2"])]
    assert to_do("- [x] A\n") == []


def test_a_task_is_done_after_a_later_one_that_it_names():
    text = "- [ ] A\n  after: 3\n- [ ] B\n  after: none\n- [ ] C\n- [ ] D\n"
    assert to_do(text) == [("2", []), ("3", ["2"]), ("1", ["3"]), ("4", ["3"])]
