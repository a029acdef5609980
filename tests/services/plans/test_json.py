"""Task Master's tasks.json and Ralph's prd.json."""

import json

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services import plans

TASKS = [
    {"id": 1.0, "title": "Store", "status": "done", "subtasks": [{"id": 1, "title": "Table"}]},
    {"id": "2", "title": "Serve", "status": "in-progress", "dependencies": [3, "1.1"]},
    {
        "id": 3,
        "title": "Check codes",
        "description": "Refuse old ones.",
        "details": "By date.\nIn UTC.",
        "testStrategy": "",
        "dependencies": ["1"],
        "subtasks": [{"id": 1, "title": "Parse", "status": "done"}],
    },
    {"id": 4, "title": "Print", "status": "Deferred"},
    {"id": 5, "title": "Fax", "status": "cancelled"},
]


@pytest.mark.parametrize("value", [{"tasks": TASKS}, {"master": {"tasks": TASKS}}])
def test_task_master_s_order_comes_from_dependencies_alone(value):
    plan = plans.parse("\ufeff" + json.dumps(value), "-")
    assert [(task.id, task.dependencies, task.done) for task in plan.tasks] == [
        ("1", [], True),
        ("2", ["1", "3"], False),
        ("3", ["1"], False),
        ("4", [], True),
        ("5", [], True),
    ]
    assert plan.tasks[2].description == (
        "Refuse old ones.\n\ndetails:\nBy date.\nIn UTC.\n\n"
        "subtasks:\n- id: 1\n  title: Parse\n  status: done"
    )
    assert [task.id for task in plans.to_do(plan)] == ["3", "2"]


def test_task_master_s_state_chooses_the_tag(tmp_path):
    path = tmp_path / ".taskmaster/tasks/tasks.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"web": {"tasks": TASKS[3:]}, "master": {"tasks": TASKS}}))
    assert len(plans.read(path).tasks) == 5
    state = tmp_path / ".taskmaster/state.json"
    state.write_text('{"currentTag": "web"}')
    assert (plans.read(path).title, len(plans.read(path).tasks)) == ("web", 2)
    for wrong, said in (('{"currentTag": "app"}', "no tag 'app', only web"), ("{", "state.json")):
        state.write_text(wrong)
        with pytest.raises(Refusal, match=said):
            plans.read(path)


def test_ralph_s_stories_go_by_priority_and_lose_no_field():
    stories = [
        {"id": "US-001", "title": "Serve", "priority": 10, "acceptanceCriteria": ["Is quick"]},
        {"id": "US-002", "title": "Document", "notes": "In Chinese \ud83d", "passes": "false"},
        {"id": "US-003", "title": "Store", "priority": "2", "passes": True},
    ]
    text = json.dumps({"project": "Shop", "description": "Coupons", "userStories": stories})
    plan = plans.parse(text, "-")
    assert [(task.id, task.dependencies, task.done) for task in plan.tasks] == [
        ("US-003", [], True),
        ("US-001", ["US-003"], False),
        ("US-002", ["US-001"], False),
    ]
    assert (plan.title, plan.prose) == ("Shop", "Coupons\n\nproject: Shop")
    assert "acceptanceCriteria:\n- Is quick" in plan.tasks[1].description
    assert plan.tasks[2].description == "notes: In Chinese \ufffd"
    assert not any(task.dependencies for task in plans.parse(text, "-", parallel=True).tasks)


@pytest.mark.parametrize("around", ["%s", '{"tasks": %s}'])
def test_stories_with_no_id_or_title_go_in_the_order_written(around):
    stories = (
        '[{"description": "Store", "passes": true}, {"description": "Serve", "passes": false}]'
    )
    tasks = plans.parse(around % stories, "-").tasks
    assert [(task.id, task.title, task.dependencies, task.done) for task in tasks] == [
        ("1", "Store", [], True),
        ("2", "Serve", ["1"], False),
    ]
