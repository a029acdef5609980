"""Finding a plan's file and its siblings, the limits, and what is refused."""

import subprocess
import sys

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services import plans
from dsh_switchboard.services.plans import outline

MANY_CHECKS = "".join(f"  check: `test {number}`\n" for number in range(21))
REFUSED = {
    "cycle": ("- [ ] A\n  after: 2\n- [ ] B\n", "dependency-cycle", 2, "waits for the one before"),
    "itself": ("- [ ] A\n- [ ] B\n  after: 2\n", "dependency-cycle", 3, "2 waits for 2"),
    "unknown": ("- [ ] A\n\n\n- [ ] B\n  after: 1, 9\n", "unknown-task", 5, "'9'"),
    "two meant": (
        "- [ ] 1. A\n- [ ] 1. B\n- [ ] 2. C\n  after: 1\n",
        "ambiguous",
        4,
        "line 1 or the one at line 2",
    ),
    "two roles": ("- [ ] A\n  role: web\n  role: api\n", "bad-plan", 3, "the role web"),
    "21 checks": (f"- [ ] A\n{MANY_CHECKS}", "too-large", 22, "at most 20"),
    "long after": ("- [ ] A\n- [ ] B\n  after: " + "1, " * 4000, "too-large", 3, "10,000"),
    "empty": ("", "bad-plan", 1, "no tasks"),
    "prose": ("# Ideas\n\n- Coupons\n- [ ]\n", "bad-plan", 1, "no tasks"),
    "501 tasks": ("- [ ] A\n" * 501, "too-many-tasks", 501, "at most 500"),
    "open fence": ("- [ ] A\n\n```\n- [ ] B\n", "bad-plan", 3, "never closed"),
    "open comment": ("- [ ] A\n\n<!--\n- [ ] B\n", "bad-plan", 3, "never closed"),
    "GBK": ("- [ ] A\r\n- [ ] 优惠券".encode("gbk"), "bad-plan", 2, "UTF-8"),
    "UTF-16": ("- [ ] A".encode("utf-16-le"), "bad-plan", 1, "UTF-8"),
    "bad JSON": ('{"tasks": [\n{"id": 1,}]}', "bad-plan", 2, "not valid JSON"),
    "other JSON": ('{"name": "shop"}', "bad-plan", 1, "no tasks"),
    "empty list": ('{\n"tasks": []}', "bad-plan", 2, "no tasks"),
    "no object": ('{"tasks": [\n"A"]}', "bad-plan", 2, "must be an object"),
    "no title": ('{"tasks": [\n{"id": 1}]}', "bad-plan", 2, '"title"'),
    "JSON unknown": (
        '{"x": {"id": 2}, "tasks": [\n{"id": 1, "title": "]"},\n'
        '{"id": 2, "title": "B", "dependencies": [7]}]}',
        "unknown-task",
        3,
        "'7'",
    ),
    "501 in JSON": ('{"tasks": [' + '{"title": "A"},\n' * 501 + "1]}", "too-many-tasks", 501, ""),
}


@pytest.mark.parametrize(("text", "reason", "line", "said"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_plan_the_line_and_the_cause(text, reason, line, said):
    with pytest.raises(Refusal) as raised:
        plans.parse(text, "PLAN.md")
    assert raised.value.reason == reason
    assert raised.value.message.startswith(f"PLAN.md, line {line}: ")
    assert said in raised.value.message


def test_a_plan_at_both_limits_is_read_and_one_byte_more_is_not(tmp_path):
    path = tmp_path / "PLAN.md"
    text = ("- [ ] A\n" * plans.TASK_LIMIT).ljust(plans.SIZE_LIMIT - 6, "\n") + "  End\n"
    path.write_bytes(text.encode())
    tasks = plans.read(path).tasks
    assert (len(tasks), tasks[-1].description) == (plans.TASK_LIMIT, "End")
    path.write_bytes(text.encode() + b"\n")
    with pytest.raises(Refusal, match="over the limit of 16 MiB"):
        plans.read(path)


@pytest.mark.parametrize("limit", ["LINE_LIMIT", "BLOCK_LIMIT", "LIST_TOKEN_LIMIT"])
def test_only_lines_that_give_structure_count_towards_its_limits(monkeypatch, limit):
    monkeypatch.setattr(outline, limit, 50)
    for filler in ("  Text\n", "\n  Text\n", "  - A bullet\n", "\n"):
        assert len(plans.parse(f"- [ ] A\n{filler * 1000}- [ ] B", "-").tasks) == 2
    with pytest.raises(Refusal, match="too many list items"):
        plans.parse("- [ ] A\n" + "  - [ ] A step\n" * 60, "-")


@pytest.mark.parametrize(
    ("value", "said"),
    [("[" * 5000 + "]" * 5000, "nested"), (str([0] * 500_001), "values")],
    ids=str.__len__,
)
def test_json_that_is_too_deep_or_too_wide_is_refused(value, said):
    with pytest.raises(Refusal, match=said):
        plans.parse(f'{{"tasks": {value}}}', "-")


def test_a_folder_s_plan_has_as_siblings_only_files_that_are_no_links(tmp_path):
    folder = tmp_path.resolve() / "coupons"
    (folder / "design.md").mkdir(parents=True)
    for path in (folder / "tasks.md", folder / "spec.md", tmp_path / "secret"):
        path.write_text("- [ ] A\n")
    (folder / "plan.md").symlink_to("tasks.md")
    (folder / "requirements.md").symlink_to(tmp_path / "secret")
    (folder / ".env").write_text("KEY=1")
    (folder / "proposal.md").symlink_to(".env")
    plan = plans.read(folder)
    assert (plan.path, plan.siblings) == (folder / "tasks.md", [folder / "spec.md"])
    with pytest.raises(Refusal, match=r"no file .*tasks\.md"):
        plans.read(tmp_path)


def test_reading_a_plan_and_the_project_s_file_does_not_load_the_store():
    code = (
        "import sys; from dsh_switchboard.services import plans, project_file; "
        "plans.parse('- [ ] One', 'The plan'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "markdown_it" in loaded
    assert not {"sqlalchemy", "dsh_switchboard.store"} & set(loaded)
