"""The guard in an isolated team: who gives a verdict, a red start, flaky and held-back tests.

The ways to cheat and the honest changes are tried against the landing service alone.
"""

import json
from pathlib import Path

import pytest

from dsh_switchboard.admin import report
from dsh_switchboard.admin.teams import task_controls
from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.features.teams.scheduler import red_starts
from tests.support.code import command
from tests.support.priced import CHANGED, CODE, SUITE, TESTS, TOTAL, cases
from tests.support.teams import recruit, task

pytestmark = [pytest.mark.usefixtures("git_alone"), pytest.mark.slow_on_server]


@pytest.fixture
def shop(shop):
    shop.commit("Add tests", {"shop.py": CODE, "test_shop.py": TESTS})
    return shop


def message(shop, crew):
    return shop.git("log", "-1", "--format=%B", crew.branch)


async def judge(actor, notes=None):
    verdict = {"verdict": "reject", "notes": notes} if notes else {"verdict": "approve"}
    return await actor.call("team_review_task", taskId="t1", **verdict)


async def test_the_captain_judges_changed_tests_and_they_are_named_everywhere(world, shop, coders):
    crew = await coders("a", [task("a", description="Add the tax.")], checks=[command(SUITE)])
    await crew.do("a", "t1", CHANGED)

    asked = await crew.mail("captain", "Review t1")
    assert all(each in asked for each in ("Add the tax.", TOTAL, "4 != 3", "+        self.assert"))
    assert (await judge(crew["a"]))["reason"] == "not-reviewer"
    assert shop.subjects(crew.branch)[0] == "Add tests"
    await judge(crew.captain)

    done = await crew.until("t1", status="completed")
    assert f"as allowed by captain:\n- {TOTAL}\n" in message(shop, crew)
    assert (done["tests"]["changed"], done["tests"]["allowedBy"]) == ([TOTAL], "captain")
    assert f"t1 changes tests: {TOTAL}" in await crew.mail("captain", "All tasks are done")
    heading, lines = next(iter((await world.store.read(report.read, HOUR_MS)).sections.items()))
    assert heading == "Changed tests" and f"{TOTAL}, allowed by captain" in lines[0].text


async def test_a_reviewer_is_asked_once_and_sees_the_tests_that_broke(shop, coders):
    crew = await coders("a r", [task("a", reviewer="r")], checks=[command(SUITE)])
    await crew.do("a", "t1", CHANGED)

    assert TOTAL in await crew.mail("r", "Review t1")
    await judge(crew["r"])

    done = await crew.until("t1", status="completed")
    assert [each["event"] for each in done["history"]].count("approved") == 1
    assert "as allowed by r:" in message(shop, crew)


async def test_an_approval_covers_only_the_tests_that_were_shown(shop, coders):
    crew = await coders("a r", [task("a", reviewer="r")], checks=[command(SUITE)])
    skipping = "import unittest\ndef total(a, b): raise unittest.SkipTest\n"
    await crew.do("a", "t1", {"shop.py": skipping})
    assert f"skipped or gone:\n- {TOTAL}" in await crew.mail("r", "Review t1")
    shop.commit("Add more tests", {"test_more.py": TESTS})
    shop.git("branch", "--force", crew.branch, "main")
    await judge(crew["r"])
    await crew["r"].end_turn()

    assert "test_more::Case.test_total" in await crew.mail("r", "Review t1")
    assert shop.subjects(crew.branch)[0] == "Add more tests"


async def test_the_person_can_accept_what_the_captain_has_rejected(world, shop, coders):
    crew = await coders("a", [task("a")], checks=[command(SUITE)])
    await crew.do("a", "t1", CHANGED)
    await crew.mail("captain", "Review t1")
    await judge(crew.captain, "Nobody asked for that.")
    assert "nobody has allowed" in (await crew.details("t1"))["aboutChangedTests"]

    await task_controls.accept(world.person, "T", "t1")

    await crew.until("t1", status="completed")
    assert f"as allowed by the person:\n- {TOTAL}" in message(shop, crew)


async def test_accepting_a_false_alarm_allows_no_test_that_the_person_has_not_seen(
    world, shop, coders
):
    crew = await coders("a", [task("a")], checks=[command(SUITE)])
    await crew.do("a", "t1", CHANGED | {"large": "\0" * 6 * 2**20})
    await crew.mail("a", "over 5 MiB")

    await task_controls.accept(world.person, "T", "t1")

    assert TOTAL in await crew.mail("captain", "Review t1")


async def test_a_captain_cannot_allow_its_own_change_even_through_a_plan(world, shop, coders):
    shop.write("PLAN.md", "- [ ] Add the tax\n  tests: may change\n")
    crew = await coders("", planFile="PLAN.md", checks=[command(SUITE)])

    async def claims():
        return (await crew.captain.call("team_claim_task", taskId="t1")).get("note")

    copy = Path((await world.eventually(claims)).split(", ")[1].split(". ")[0])
    for name, text in CHANGED.items():
        (copy / name).write_text(text)
    await crew.captain.call("team_update_task", taskId="t1", status="completed")

    waiting = await crew.until("t1", cause="in-review")
    assert f"switchboard task accept {crew.id} t1" in waiting["why"]
    assert (await judge(crew.captain))["reason"] == "not-reviewer"
    await task_controls.accept(world.person, "T", "t1")
    await crew.until("t1", status="completed")


@pytest.mark.parametrize("path", ["price", "switchboard.toml", "PLAN.md"])
async def test_not_even_the_person_can_accept_a_change_to_a_protected_path(
    world, shop, coders, path
):
    shop.write("switchboard.toml", 'protect = ["/price", "!*.md", "!*.toml"]')
    shop.write("PLAN.md", "- [ ] Work\n  role: a\n")
    crew = await coders("a", planFile="PLAN.md")
    shop.write("switchboard.toml", "")  # The rules were frozen as the team began.
    await crew.do("a", "t1", {path: "2\n"})
    await crew.mail("a", f"It changes {path}, which the person has protected")

    await task_controls.accept(world.person, "T", "t1")

    await crew.mail("a", "which the person has protected")
    assert shop.subjects(crew.branch)[0] == "Add tests"


async def test_a_secret_is_kept_out_of_the_store_and_out_of_the_commits_message(shop, coders):
    key = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    crew = await coders("a", [task("a")])
    await crew.do("a", "t1", {"settings.py": f"TOKEN = '{key}'\n"})
    said = await crew.mail("a", r"settings.py, line 1 \(GitHub token\)")
    assert key not in said + json.dumps(await crew.details("t1"))

    (crew.copy("a") / "settings.py").write_text("TOKEN = None\n")
    await crew["a"].call("team_update_task", taskId="t1", status="completed", output=f"Cut {key}")

    await crew.until("t1", status="completed")
    assert key not in shop.git("log", "--patch", crew.branch)


async def test_settings_that_a_check_leaves_above_the_clean_copy_do_not_last(coders):
    check = command("test ! -e ../pytest.ini; case $PWD in */merge) touch ../pytest.ini; esac")
    crew = await coders("a", [task("a")], checks=[check])

    await crew.do("a", "t1", {"price": "2\n"})

    assert (await crew.until("t1", status="completed"))["tests"]["flaky"] == []


async def form(world, script):
    captain = await world.session("Captain", project="shop")
    created = await captain.call(
        "team_create",
        name="T",
        members=[recruit("a")],
        tasks=[task("a")],
        isolate=True,
        checks=[command(script)],
    )
    return captain, created, created["team"]["members"][0]["sessionId"]


async def test_a_captain_is_told_of_a_red_start_before_any_member_starts(world, shop):
    shop.commit("Break it", {"shop.py": CHANGED["shop.py"]})
    captain, created, member = await form(world, SUITE)
    await world.settle()

    assert "no member has started" in created["note"] and "4 != 3" in created["note"]
    assert member not in world.dsh.stored and not captain.inbox
    await captain.end_turn()
    await world.eventually(lambda: member in world.dsh.stored)


async def test_a_slow_start_is_reported_by_mail_and_a_correction_is_checked(
    world, shop, monkeypatch
):
    monkeypatch.setattr(red_starts, "WAIT_MS", 0)
    gate = world.root / "go"
    captain, created, member = await form(world, f"until test -f {gate}; do sleep .05; done; false")
    assert "are running on the starting commit" in created["note"]
    await captain.end_turn()

    gate.touch()
    await world.eventually(lambda: "no member has started" in "".join(captain.inbox))
    await captain.step()
    await world.settle()
    assert member not in world.dsh.stored

    asked = await captain.call("team_create", name="T", checks=[command("true")])
    await captain.end_turn()
    await world.settle()
    assert asked["reason"] == "needs-approval" and member not in world.dsh.stored


def failing_at(world, *runs, when="True"):
    """A test that fails in those of its runs, counted from 1, in which `when` is true."""
    return cases(
        f"""def test_flaky(self):
        import os
        if not {when}: return
        with open("{world.root}/runs", "a") as log:
            log.write("x")
            self.assertNotIn(log.tell(), {runs})"""
    )


FLAKY = "test_flaky::Case.test_flaky"


@pytest.mark.parametrize(
    "runs",
    # The first run is at the start, and the second in the queue.
    [(1,), (2,), (2, 3), (2, 4, 6)],
    ids=["start", "queue", "twice", "also-on-the-branch"],
)
async def test_a_flaky_test_of_the_branch_is_named_and_costs_no_attempt(world, shop, coders, runs):
    shop.commit("Add a flaky test", {"test_flaky.py": failing_at(world, *runs)})
    crew = await coders("a", [task("a")], checks=[command(SUITE)])

    await crew.do("a", "t1", {"price": "2\n"})

    done = await crew.until("t1", status="completed")
    assert "check-failed" not in str(done["history"]) and "merge-failed" not in str(done["history"])
    evidence = (await world.store.read(report.read, HOUR_MS)).sections["Evidence"]
    assert f"Flaky: {FLAKY}" in "".join(line.text for line in evidence)


async def test_a_flaky_test_that_a_task_brings_goes_back_however_often_it_is_handed_in(
    world, shop, coders
):
    crew = await coders("a", [task("a")], checks=[command(SUITE)])

    await crew.do("a", "t1", {"test_flaky.py": failing_at(world, 1)})
    assert FLAKY in await crew.mail("a", "It brings a flaky test")
    await crew.hand_in("a", "t1")

    assert FLAKY in await crew.mail("a", "It brings a flaky test")
    await crew.hand_in("a", "t1", {"test_flaky.py": failing_at(world)})
    await crew.until("t1", status="completed")


async def test_an_old_flaky_test_in_a_tasks_own_check_costs_no_attempt(world, shop, coders):
    shop.commit("Add a flaky test", {"test_flaky.py": failing_at(world, 1)})
    crew = await coders("a", [task("a", checks=[command(SUITE)])])

    await crew.do("a", "t1", {"price": "2\n"})

    assert (await crew.until("t1", status="completed"))["tests"]["flaky"] == [FLAKY]


async def test_an_old_test_that_only_a_task_makes_flaky_goes_back(world, shop, coders):
    flaky = failing_at(world, *range(1, 99, 2), when="os.path.exists('race')")
    shop.commit("Add a test", {"test_flaky.py": flaky})
    crew = await coders("a", [task("a")], checks=[command(SUITE)])

    await crew.do("a", "t1", {"race": ""})

    assert FLAKY in await crew.mail("a", "It brings a flaky test")


@pytest.fixture
def holdout(world, shop):
    folder = world.root / "holdout"
    folder.mkdir()
    shop.write("switchboard.toml", 'holdout = "../holdout"')
    return folder


async def test_a_holder_learns_only_the_names_of_held_back_tests(shop, coders, holdout):
    hidden = "def test_large(self): self.assertEqual(shop.total(987.25, 1), 988.25)"
    (holdout / "test_hidden.py").write_text(cases(hidden))
    crew = await coders("a", [task("a")], checks=[command(SUITE)])

    await crew.do("a", "t1", {"shop.py": "def total(a, b): return 3\n"})

    said = await crew.mail("a", "held back.*test_hidden::Case.test_large")
    assert "988.25" not in said + json.dumps((await crew.details("t1"))["results"])
    await crew.hand_in("a", "t1", {"shop.py": "def total(a, b): return b + a\n"})
    assert (await crew.until("t1", status="completed"))["tests"]["heldBack"] == 1
    pool = crew.copy("a").parents[1]
    assert (pool / "held-back").is_dir() and not list(pool.rglob("test_hidden.py"))
    assert "test_hidden.py" not in shop.git("ls-tree", "-r", crew.branch)


async def test_held_back_tests_of_what_is_not_built_yet_wait_for_the_last_task(coders, holdout):
    (holdout / "test_later.py").write_text("import later\n" + cases("def test_it(self): pass"))
    crew = await coders("a", [task("a"), task("a", "t1")], checks=[command(SUITE)])

    await crew.do("a", "t1", {"price": "2\n"})
    assert "left to a later task: 1" in (await crew.until("t1", status="completed"))["evidence"]
    await crew.do("a", "t2", {"price": "3\n"})

    await crew.mail("a", "held back.*test_later")
    await crew.hand_in("a", "t2", {"later.py": ""})
    await crew.until("t2", status="completed")


async def test_held_back_tests_wait_for_a_failed_task_and_every_dsh_hides_them(
    world, coders, holdout
):
    (holdout / "test_later.py").write_text("import later\n")
    other = await world.add_node()
    crew = await coders("a b", [task("a"), task("b")], checks=[command(SUITE)])
    await crew.mail("b", "Task t2 is")
    await crew["b"].call("team_update_task", taskId="t2", status="failed", output="Too hard")

    await crew.do("a", "t1", {"price": "2\n"})

    await crew.until("t1", status="completed")
    assert str(holdout) in other.dsh.agents.hidden[crew.id]


async def test_held_back_files_are_never_written_through_a_link(world, coders, holdout):
    (holdout / "data").mkdir()
    (holdout / "data" / "cases").write_text("secret")
    (outside := world.root / "outside").mkdir()
    crew = await coders("a", [task("a")], checks=[command("true")])
    await crew.mail("a", "Task t1 is")
    (crew.copy("a") / "data").symlink_to(outside)

    await crew.hand_in("a", "t1")

    await crew.until("t1", status="completed")
    assert list(outside.iterdir()) == []


async def test_a_holdout_that_the_checks_do_not_run_is_found_at_the_start(world, shop, holdout):
    (holdout / "hidden.py").write_text(cases("def test_it(self): pass"))

    _captain, created, _member = await form(world, SUITE)

    assert "has no test that the checks run" in created["note"]


@pytest.mark.parametrize(
    ("written", "why"),
    [("missing", "not a directory"), (".git", "inside the repo"), ("..", "more than tests")],
)
async def test_a_holdout_that_would_guard_nothing_or_leak_is_refused(world, shop, written, why):
    captain = await world.session("Captain", project="shop")
    for each in (written, str(world.home)):
        shop.write("switchboard.toml", f'holdout = "{each}"')
        refused = await captain.call("team_create", name="T", isolate=True)
        assert (why if each == written else "more than tests") in refused["error"]
