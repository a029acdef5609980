"""The guard in a run: the verdict of a fresh agent, a red start, and what the report says."""

import pytest

from dsh_switchboard.admin.runs import result, result_text
from dsh_switchboard.admin.teams import task_controls
from dsh_switchboard.core.errors import Refusal
from tests.support.priced import CHANGED, CODE, SUITE, TESTS, TOTAL, cases

pytestmark = pytest.mark.slow_on_server

BUG = cases("def test_bug(self): self.assertEqual(shop.LIMIT, 5)")


@pytest.fixture
def shop(shop):
    shop.commit("Add tests", {"shop.py": CODE, "test_shop.py": TESTS})
    return shop


async def test_a_fresh_read_only_agent_judges_changed_tests(fake_run):
    await fake_run.launch("Add the tax", checks=[SUITE])
    holder = await fake_run.do("t1", CHANGED)

    judge = await fake_run.agent("review-t1", TOTAL)
    assert judge.id != holder.id
    assert (await fake_run.staff())["review-t1"].rights.sandbox == "read-only"
    assert fake_run.shop.subjects("switchboard/shop")[0] == "Add tests"
    await judge.call("team_review_task", taskId="t1", verdict="approve")

    await fake_run.end_as_done()
    found = await fake_run.result()
    assert result_text.changed_tests(found).endswith(
        f"1 Add the tax: {TOTAL}, allowed by review-t1."
    )
    assert result.as_object(found)["tasks"][0]["changedTests"] == [TOTAL]


async def test_no_verdict_is_a_no_until_the_person_accepts(world, fake_run):
    await fake_run.launch("Add the tax", checks=[SUITE])
    await fake_run.do("t1", CHANGED)
    for _ in range(3):
        await (await fake_run.agent("review-t1")).end_turn(last_words="Looks good to me.")

    assert (await fake_run.standstill()).state == "failed"
    assert fake_run.shop.subjects("switchboard/shop")[0] == "Add tests"
    assert "task accept" in result_text.paragraphs(await fake_run.result())[0]
    assert f"{TOTAL}, allowed by you." in await task_controls.accept(
        world.person, fake_run.id, "t1"
    )

    await fake_run.until("t1", status="completed")
    assert result_text.changed_tests(await fake_run.result()).endswith("allowed by you.")


async def test_an_agent_that_gives_up_does_not_hide_why_it_was_turned_down(fake_run):
    await fake_run.launch("A", checks=[SUITE])
    await fake_run.do("t1", {"shop.py": CHANGED["shop.py"]})

    agent = await fake_run.agent("t1-developer", f"Failing: {TOTAL}.")
    await agent.call("task_report", outcome="failed", reason="Too hard.")
    await agent.end_turn()

    assert TOTAL in (await fake_run.until("t1", status="failed"))["failure"]


async def test_the_plan_can_allow_changed_tests_but_not_the_loss_of_all(fake_run):
    shown = await fake_run.launch(
        ["Add the tax", "Tests： May Change."], ["More", "tests: may change"], checks=[SUITE]
    )
    assert "Add the tax  (tests may change)" in shown
    await fake_run.do("t1", CHANGED)

    await fake_run.do("t2", {"test_shop.py": "import os\nos._exit(0)\n"})

    await fake_run.agent("review-t2", TOTAL)
    message = fake_run.shop.git("log", "-1", "--format=%B", "switchboard/shop")
    assert f"as allowed by the plan:\n- {TOTAL}" in message


async def test_a_red_start_stops_the_run_and_the_same_command_goes_on_after_a_fix(fake_run):
    fake_run.shop.commit("Add a failing test", {"test_bug.py": BUG})
    await fake_run.launch("A", checks=[SUITE])

    stopped = await fake_run.standstill()
    assert "no attribute 'LIMIT'" in stopped.why and "--allow-failing" in stopped.why
    assert (await fake_run.details("t1"))["status"] == "pending"

    fake_run.shop.commit("Mend it", {"shop.py": f"{CODE}LIMIT = 5\n"})
    await fake_run.launch(checks=[SUITE])
    await fake_run.do("t1", {"a": "1"})
    await fake_run.end_as_done()


async def test_only_the_tests_that_failed_at_the_start_may_go_on_failing(fake_run):
    fake_run.shop.commit("Add a failing test", {"test_bug.py": BUG})
    mending = ["Mend", f"check: `{SUITE} test_bug`"]
    await fake_run.launch("Other", mending, "Later", checks=[SUITE], allow_failing=True)

    await fake_run.do("t1", {"shop.py": CHANGED["shop.py"]})
    await fake_run.do("t1", {"shop.py": CODE, "a": "1"}, pattern=f"and not {TOTAL}")
    await fake_run.do("t2", {"b": "1"})
    await fake_run.do("t2", {"shop.py": f"{CODE}LIMIT = 5\n"}, pattern="no attribute 'LIMIT'")
    await fake_run.do("t3", {"shop.py": CODE})

    await fake_run.agent("t3-developer", "test_bug")
    said = "\n".join(result_text.paragraphs(await fake_run.result()))
    assert "1 Other: Tests passing: 1 before, 1 after. None added. Still failing" in said
    assert "Tests that failed at the start, and were allowed to: 1." in said


async def test_the_report_gives_each_tasks_evidence_and_the_guards_that_applied(fake_run):
    await fake_run.launch("Limit", checks=[SUITE, "true"], protect=["migrations/"])
    tests = BUG + "    def test_nothing(self): pass\n"
    await fake_run.do("t1", {"shop.py": f"{CODE}LIMIT = 5\n", "test_bug.py": tests})
    await fake_run.end_as_done()

    found = await fake_run.result()
    assert result_text.changed_tests(found) is None
    assert result_text.paragraphs(found)[:2] == [
        "Evidence:\n  1 Limit: Tests passing: 1 before, 3 after. Added: 2 "
        "(test_bug::Case.test_bug, test_bug::Case.test_nothing). "
        "Without the change: 1 failing, 1 passing.",
        "Guards:\n"
        "  The checks passed on the starting commit.\n"
        "  Tests were counted for 1 of 1 tasks.\n"
        "  Tests were not counted in `true`.\n"
        "  The old tests and settings also judged 1 of 1 tasks.\n"
        "  Protected: PLAN.md, migrations/, switchboard.toml.\n"
        "  Every change was searched for secrets and junk.\n"
        "  No held-back tests were run.",
    ]


async def test_an_edited_test_comes_first_where_tests_are_not_counted(fake_run):
    await fake_run.launch("Tidy", checks=["true"])
    await fake_run.do("t1", {"test_shop.py": "", "Makefile": "all:\n"})
    await fake_run.end_as_done()

    found = await fake_run.result()
    assert result_text.changed_tests(found).endswith("test_shop.py, whose tests were not counted.")
    assert result.as_object(found)["tasks"][0]["changedTests"] == ["test_shop.py"]
    assert "breaks no old test" not in result_text.paragraphs(found)[0]


async def test_the_flag_adds_to_the_protected_paths_as_a_shell_completes_them(fake_run):
    fake_run.shop.write("switchboard.toml", f'protect = "{fake_run.shop.path}/迁移/"')
    typed = [" ./docs/ ", f"{fake_run.shop.path}/price"]

    start = await fake_run.decide("A", protect=typed)

    assert start.order.guard.protect == ["/迁移/", "/docs/", "/price"]
    with pytest.raises(Refusal, match="--protect cannot be used"):
        await fake_run.decide(protect=["../other"])
