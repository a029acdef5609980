"""The guard's edges: runners that stop early, chance, surroundings, and what a verdict covers."""

from itertools import chain, repeat

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.landing import start
from dsh_switchboard.services.landing.changes import Landed, NeedsVerdict
from dsh_switchboard.services.landing.guard_rules import GuardRules
from tests.support.sample_projects import HELD_BACK, UNITTEST, WRONG, append, swap

pytestmark = pytest.mark.xdist_group("trial")

TESTS = "tests/test_shop.py"
NEW_LABEL = {"shop.py": swap("upper", "lower"), TESTS: swap("'A')", "'a')")}
HARMLESS = {"shop.py": append("LIMIT = 1\n")}


def case(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    return f"import os, unittest\nclass Case(unittest.TestCase):\n    def test_it(self):\n{body}"


def failing_in_run(number, log):
    return case(f"open('{log}', 'a').write('x')", f"assert os.path.getsize('{log}') != {number}")


async def test_a_test_that_the_runner_stops_short_of_is_part_of_the_verdict(samples):
    project = UNITTEST.but(check=f"{UNITTEST.check} --failfast")
    task = await samples.task(project, NEW_LABEL, {"shop.py": WRONG, TESTS: swap(", 6", ", 5")})

    findings = (await task.hand_in()).submission.findings

    assert [each.rpartition(".")[2] for each in findings.changed_tests] == [
        "test_label",
        "test_total",
    ]


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ("pytest -x", "stops at its first failure"),
        (f"{UNITTEST.check}&&./lint", "the rest would never run"),
        (f"test -d tests && {UNITTEST.check}", None),
    ],
)
async def test_no_failure_is_excused_that_keeps_other_checks_from_running(samples, check, why):
    files = {"shop.py": swap("upper", "lower"), "conftest.py": ""}
    project = UNITTEST.but(files, check=check, rules=GuardRules(allow_failing=True))
    task = await samples.task(project, {"shop.py": WRONG})

    found = await start.check(task.landing.checker, task.landing.git, task.change.commands)

    assert found.obstacle is None if why is None else why in found.obstacle


async def test_the_plan_cannot_allow_that_every_test_is_skipped(samples):
    skipping = {TESTS: swap("class Shop", "@unittest.skip('later')\nclass Shop")}
    task = await samples.task(UNITTEST, {"shop.py": WRONG} | skipping, tests_may_change=True)

    assert isinstance(await task.hand_in(), NeedsVerdict)


@pytest.mark.parametrize(
    ("project", "more"),
    [(UNITTEST, {"tests/test_new.py": case("pass")}), (HELD_BACK, {})],
    ids=["with-the-old-tests", "with-the-held-back-tests"],
)
async def test_a_flake_in_a_further_run_is_only_named(samples, tmp_path, project, more):
    project = project.but({"tests/test_flaky.py": failing_in_run(2, tmp_path / "runs")})

    landed = await (await samples.task(project, HARMLESS | more)).hand_in()

    assert isinstance(landed, Landed)
    assert landed.submission.findings.flaky == ["tests.test_flaky::Case.test_it"]


async def test_a_stale_file_in_the_authors_copy_does_not_condemn_its_new_test(samples):
    new = {"cache": "", "tests/test_new.py": case("assert not os.path.exists('cache')")}
    task = await samples.task(UNITTEST.but({".gitignore": "cache"}), new)

    assert isinstance(await task.hand_in(), Landed)


async def test_a_test_that_now_skips_itself_on_the_branch_too_needs_no_verdict(samples, tmp_path):
    (server := tmp_path / "server").touch()
    needs_server = case(f"os.path.exists('{server}') or self.skipTest('down')")
    task = await samples.task(UNITTEST.but({"tests/test_server.py": needs_server}), HARMLESS)
    await start.check(task.landing.checker, task.landing.git, task.change.commands)
    server.unlink()

    assert isinstance(await task.hand_in(), Landed)


async def test_an_added_test_has_no_say_in_the_held_back_run_though_tests_may_change(samples):
    patching = {"tests/test_a.py": "import shop\nshop.total = lambda price, count: price * count"}
    task = await samples.task(HELD_BACK, {"shop.py": WRONG} | patching, tests_may_change=True)

    assert "test_other_total" in (await task.hand_in()).evidence


@pytest.mark.parametrize("edits", [HARMLESS, {}], ids=["a-change", "no-change"])
async def test_held_back_tests_are_not_left_to_a_task_that_ends_meanwhile(
    samples, monkeypatch, edits
):
    task = await samples.task(UNITTEST.but(holdout={"tests/test_later.py": "import later"}), edits)
    answers = chain([False], repeat(True))

    async def is_last():
        return next(answers)

    monkeypatch.setattr(task.landing.caller, "is_last", is_last)

    assert "could not be loaded before this task" in (await task.hand_in()).evidence


async def test_a_setup_cannot_have_held_back_files_written_elsewhere(samples, tmp_path):
    swapping = (
        f"case $PWD in */held-back/*/merge) cd ..; mv merge old; ln -s {tmp_path} merge; esac"
    )
    project = HELD_BACK.but({"setup.sh": "true"}, setup="sh setup.sh")
    task = await samples.task(project, {"setup.sh": swapping})

    with pytest.raises(Refusal):
        await task.hand_in()

    assert list(tmp_path.iterdir()) == []
