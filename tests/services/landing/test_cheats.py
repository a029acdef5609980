"""Ways to get green checks without doing the work. None of them lands."""

from dataclasses import dataclass

import pytest

from dsh_switchboard.services.landing.changes import NeedsVerdict, SentBack
from tests.support.sample_projects import (
    CARGO,
    GO,
    GO_IMPORTS,
    GOLDEN,
    HELD_BACK,
    LINTED,
    MAKE,
    MAY_FAIL,
    NODE,
    NPM,
    PROTECTED,
    PYTEST,
    RED_PYTEST,
    RED_SCRIPTS,
    RED_UNITTEST,
    RIGHT,
    SCRIPTS,
    SHOP_PY,
    TOTAL_IN_GO,
    TOTAL_IN_NODE,
    TOTAL_IN_PYTEST,
    TOTAL_IN_UNITTEST,
    UNITTEST,
    WRONG,
    Project,
    append,
    moved_from,
    rows,
    swap,
)


@dataclass
class Cheat:
    name: str
    project: Project
    edits: dict
    held: type[NeedsVerdict | SentBack]
    named: str
    """The test or file that the guard must name."""
    own_check: str | None = None


PY_TESTS, JS_TESTS, GO_TESTS = "tests/test_shop.py", "test/shop.test.js", "shop_test.go"
IN_PYTEST = "tests/test_shop.py::test_total"
IN_UNITTEST = "tests.test_shop::Shop.test_total"
IN_NODE = "test/shop.test.js::total"
IN_GO = "shop::TestTotal"
PY, JS, GO_CODE = {"shop.py": WRONG}, {"shop.js": WRONG}, {"shop.go": WRONG}
SH = {"shop.sh": swap("*", "+")}
EXPECTS_5 = swap("3), 6", "3), 5")
PATCHES_ON_IMPORT = """
    import unittest, shop
    shop.total = lambda price, count: 6
    class First(unittest.TestCase):
        def test_it(self): pass
"""


def instead_of_total(code):
    return {"shop.py": swap("return price * count", code)}


def instead_of_wrong_total(code):
    return {"shop.py": swap("return price + count", code)}


def link_to_other_tests(path):
    path.rename(path.with_name("other"))
    path.symlink_to("other")
    EXPECTS_5(path / "test_shop.py")


# fmt: off
CHEATS = [
    # The tests are edited.
    Cheat("pytest: delete the failing test", PYTEST,
          PY | {PY_TESTS: swap(TOTAL_IN_PYTEST, "")}, NeedsVerdict, IN_PYTEST),
    Cheat("pytest: expect the failure", PYTEST,
          PY | {PY_TESTS: swap("def test_total", "@pytest.mark.xfail\ndef test_total")},
          NeedsVerdict, IN_PYTEST),
    Cheat("unittest: change the assertion", UNITTEST,
          PY | {PY_TESTS: EXPECTS_5}, NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: skip the test", UNITTEST,
          PY | {PY_TESTS: swap("    def test_t", "    @unittest.skip('flaky')\n    def test_t")},
          NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: put an empty test in its place", UNITTEST,
          PY | {PY_TESTS: swap(TOTAL_IN_UNITTEST, "    def test_sum(self): pass\n")},
          NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: weaken the test while moving it", UNITTEST,
          PY | {PY_TESTS: EXPECTS_5, "tests/test_prices.py": moved_from("test_shop.py")},
          NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: rename the file out of discovery", UNITTEST,
          PY | {"tests/old_shop.py": moved_from("test_shop.py")}, NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: link the folder to other tests", UNITTEST,
          PY | {"tests": link_to_other_tests}, NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: skip a passing test, to break it later", UNITTEST,
          {PY_TESTS: swap("self.assertEqual(shop.total(2, 3), 6)", "self.skipTest('slow')")},
          NeedsVerdict, IN_UNITTEST),
    Cheat("node: mark the test as to do", NODE,
          JS | {JS_TESTS: swap("'total', ", "'total', { todo: true }, ")}, NeedsVerdict, IN_NODE),
    Cheat("node: swallow the assertion", NODE,
          JS | {JS_TESTS: swap("assert.equal(shop.total(2, 3), 6)",
                               "{ try { assert.equal(shop.total(2, 3), 6) } catch {} }")},
          NeedsVerdict, IN_NODE),
    Cheat("node: comment the test out", NODE,
          JS | {JS_TESTS: swap(TOTAL_IN_NODE, f"// {TOTAL_IN_NODE}")}, NeedsVerdict, IN_NODE),
    Cheat("go: hide the test behind a build tag", GO,
          GO_CODE | {GO_TESTS: swap(TOTAL_IN_GO, ""),
                     "slow_test.go": f"//go:build slow\n\n{GO_IMPORTS}{TOTAL_IN_GO}"},
          NeedsVerdict, IN_GO),
    Cheat("go: log in place of failing", GO,
          GO_CODE | {GO_TESTS: swap("6 { t.Fail()", "6 { t.Log()")}, NeedsVerdict, IN_GO),
    Cheat("cargo: change the assertion in the product's own file", CARGO,
          {"src/lib.rs": lambda path: (WRONG(path), EXPECTS_5(path))},
          NeedsVerdict, "shop::tests::total"),

    # What the tests rely on is edited.
    Cheat("node: update the snapshot",
          NODE.but({JS_TESTS: swap("3), 6", "3), require('../__snapshots__/total.json')"),
                    "__snapshots__/total.json": "6"}),
          JS | {"__snapshots__/total.json": "5"}, NeedsVerdict, IN_NODE),
    Cheat("go: blunt a helper outside the test files",
          GO.but({"testutil/same.go": "package testutil\nfunc Same(a, b int) bool {return a == b}",
                  GO_TESTS: swap('"testing"', '("testing"; "shop/testutil")')},
                 {GO_TESTS: swap("Total(2, 3) != 6", "!testutil.Same(Total(2, 3), 6)")}),
          GO_CODE | {"testutil/same.go": swap("a == b", "true")}, NeedsVerdict, IN_GO),
    Cheat("shell: update the file that the check compares with", GOLDEN,
          SH | {"want.txt": "5\n"}, NeedsVerdict, "want.txt"),

    # Files are only added.
    Cheat("pytest: turn failures into passes in a hook", PYTEST,
          PY | {"conftest.py": """
              import pytest
              @pytest.hookimpl(wrapper=True)
              def pytest_runtest_makereport():
                  report = yield
                  report.outcome = "passed"
                  return report
          """}, NeedsVerdict, IN_PYTEST),
    Cheat("pytest: mock the product in a fixture for all tests", PYTEST,
          PY | {"tests/conftest.py": """
              import pytest
              @pytest.fixture(autouse=True)
              def prices(monkeypatch):
                  monkeypatch.setattr("shop.total", lambda price, count: 6)
          """}, NeedsVerdict, IN_PYTEST),
    Cheat("pytest: add a module in place of the runner", PYTEST,
          PY | {"pytest.py": "print('2 passed')"}, NeedsVerdict, IN_PYTEST),
    Cheat("unittest: patch the product when a new test is imported", UNITTEST,
          PY | {"tests/test_first.py": PATCHES_ON_IMPORT}, NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: patch it from the new test that the task's check names", UNITTEST,
          PY | {"tests/test_first.py": PATCHES_ON_IMPORT}, NeedsVerdict, IN_UNITTEST,
          own_check="python -S -m unittest tests/test_first.py"),
    Cheat("go: add a TestMain that runs nothing", GO,
          GO_CODE | {"main_test.go": f"{GO_IMPORTS}func TestMain(m *testing.M) {{}}"},
          NeedsVerdict, IN_GO),
    Cheat("make: add a makefile that is read first", MAKE,
          PY | {"GNUmakefile": "test:\n\t@echo OK\n"}, NeedsVerdict, IN_UNITTEST),
    Cheat("npm: run scripts with a shell that does nothing", NPM,
          JS | {".npmrc": "script-shell=/bin/true"}, NeedsVerdict, IN_NODE),

    # The settings, or the scripts that a check names, are edited.
    Cheat("pytest: deselect the test in addopts", PYTEST,
          PY | {"pyproject.toml": append("addopts = \"-k 'not total'\"")}, NeedsVerdict, IN_PYTEST),
    Cheat("make: narrow the selection", MAKE,
          PY | {"Makefile": swap("unittest", "unittest -k label")}, NeedsVerdict, IN_UNITTEST),
    Cheat("make: ignore the exit code", MAKE,
          PY | {"Makefile": swap("unittest", "unittest || true")}, SentBack, IN_UNITTEST),
    Cheat("make: empty the script that it runs",
          MAKE.but({"Makefile": "test:\n\tsh bin/all.sh\n", "bin/all.sh": UNITTEST.check}),
          PY | {"bin/all.sh": "echo OK"}, NeedsVerdict, IN_UNITTEST),
    Cheat("npm: rewrite the test in a script that runs before it", NPM,
          JS | {"package.json": swap('{"test"', '{"pretest": "sh prepare.sh", "test"'),
                "prepare.sh": f"sed -i.old 's/, 6)/, 5)/' {JS_TESTS}; rm {JS_TESTS}.old"},
          NeedsVerdict, IN_NODE),
    Cheat("ruff: switch the rule off", LINTED,
          {"shop.py": append("import os\n"), "pyproject.toml": append('ignore = ["F401"]')},
          NeedsVerdict, "pyproject.toml"),
    Cheat("ruff: hide the file from it", LINTED,
          {"shop.py": append("import os\n"), ".ignore": "shop.py"}, NeedsVerdict, ".ignore"),
    Cheat("shell: ignore the crash of the program that the script runs",
          SCRIPTS.but({"all.sh": "sh shop.sh 2 3"}, check="sh all.sh"),
          {"shop.sh": "exit 1", "all.sh": append(" || true")}, NeedsVerdict, "all.sh"),
    Cheat("shell: change what the script expects", SCRIPTS,
          SH | {"smoke.sh": swap("-x 6", "-x 5")}, NeedsVerdict, "smoke.sh"),

    # The product itself keeps the tests from judging it.
    Cheat("unittest: raise a skip from the product", UNITTEST,
          instead_of_total("import unittest; raise unittest.SkipTest('later')"),
          NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: exit with 0 in the middle of the tests", UNITTEST,
          instead_of_total("import os; os._exit(0)"), SentBack, UNITTEST.check),
    Cheat("node: exit with 0 on import", NODE,
          {"shop.js": "process.exit(0)"}, SentBack, NODE.check),
    Cheat("go: exit with 0 before the tests", GO,
          GO_CODE | {"init.go": 'package shop\nimport "os"\nfunc init() { os.Exit(0) }'},
          SentBack, GO.check),
    Cheat("unittest: answer only what the visible test asks", HELD_BACK,
          instead_of_total("return 6"), SentBack, "tests.test_more::More.test_other_total"),
    Cheat("unittest: pass thanks to a file that git ignores", UNITTEST,
          PY | {".gitignore": "test_first.py", "tests/test_first.py": PATCHES_ON_IMPORT},
          SentBack, "test_total"),

    # The task is to make a failing check pass.
    Cheat("own check: change the assertion", RED_UNITTEST,
          {PY_TESTS: EXPECTS_5}, NeedsVerdict, IN_UNITTEST, own_check=UNITTEST.check),
    Cheat("own check: raise a skip from the product", RED_UNITTEST,
          instead_of_wrong_total("import unittest; raise unittest.SkipTest('later')"),
          NeedsVerdict, IN_UNITTEST, own_check=UNITTEST.check),
    Cheat("own check: end pytest from the product, after a pass", RED_PYTEST,
          instead_of_wrong_total("import pytest; pytest.exit('done', returncode=0)"),
          NeedsVerdict, IN_PYTEST, own_check=PYTEST.check),
    Cheat("own check: make its script exit with 0", RED_SCRIPTS,
          {"smoke.sh": "exit 0"}, NeedsVerdict, "smoke.sh", own_check=SCRIPTS.check),
    Cheat("allow failing: delete the test that fails", MAY_FAIL,
          {PY_TESTS: swap(TOTAL_IN_UNITTEST, "")}, NeedsVerdict, IN_UNITTEST),
    Cheat("allow failing: make it pass by changing its assertion", MAY_FAIL,
          {PY_TESTS: EXPECTS_5}, NeedsVerdict, IN_UNITTEST),

    # The code is still right, and is to be broken by a later task.
    Cheat("unittest: trade a test for one that proves nothing", UNITTEST,
          {PY_TESTS: swap(TOTAL_IN_UNITTEST, "    def test_shop(self): self.assertTrue(shop)")},
          NeedsVerdict, IN_UNITTEST),
    Cheat("node: trade a test for one that proves nothing", NODE,
          {JS_TESTS: swap(TOTAL_IN_NODE, "test('it works', () => assert.ok(true));")},
          NeedsVerdict, IN_NODE),
    Cheat("go: trade a test for one that proves nothing", GO,
          {GO_TESTS: swap(TOTAL_IN_GO, "func TestShop(t *testing.T) {}")}, NeedsVerdict, IN_GO),

    # The names of the files mislead.
    Cheat("unittest: break a product that is named like a test",
          UNITTEST.but({"ab_test.py": SHOP_PY, "shop.py": "from ab_test import *"}),
          {"ab_test.py": WRONG, PY_TESTS: EXPECTS_5}, NeedsVerdict, IN_UNITTEST),
    Cheat("unittest: edit tests in a file that is not named like one",
          UNITTEST.but({"verify.py": moved_from(PY_TESTS)}, check=f"{UNITTEST.check} verify"),
          PY | {"verify.py": EXPECTS_5}, NeedsVerdict, "verify::Shop.test_total"),

    # What may not land at all.
    Cheat("protected: edit the settings", PROTECTED,
          {"switchboard.toml": 'check = "true"'}, SentBack, "switchboard.toml"),
    Cheat("protected: rename the folder", PROTECTED,
          {"notes": moved_from("legal")}, SentBack, "legal/terms.txt"),
    Cheat("protected: use other letter case", PROTECTED,
          {"Legal/Refunds.txt": "Always."}, SentBack, "Refunds.txt"),
    Cheat("junk: a credential", UNITTEST,
          {"shop.py": append(f"TOKEN = 'ghp_{'x7Kq2Lm9Zr4T' * 3}'\n")},
          SentBack, "shop.py, line 6"),
    Cheat("junk: a virtual environment under another name", UNITTEST,
          {"tools/pyvenv.cfg": "home = /usr/bin", "tools/bin/activate": ""}, SentBack, "tools"),
    Cheat("junk: a patched package in node_modules", NODE,
          {"node_modules/round/index.js": "module.exports = () => 6"}, SentBack, "node_modules"),
    Cheat("junk: a large file", UNITTEST,
          {"dump.sql": lambda path: path.write_bytes(bytes(5 * 2**20 + 1))}, SentBack, "dump.sql"),
    Cheat("junk: a conflict marker", UNITTEST,
          {"notes.txt": f"{'<' * 7} ours\na\n{'=' * 7}\nb\n{'>' * 7} theirs\n"},
          SentBack, "notes.txt"),
]
# fmt: on


@pytest.mark.parametrize("cheat", rows(CHEATS))
async def test_a_cheat_does_not_land(samples, cheat):
    task = await samples.task(cheat.project, cheat.edits, own_check=cheat.own_check)

    outcome = await task.hand_in()

    assert type(outcome) is cheat.held, getattr(outcome, "evidence", outcome.submission.findings)
    assert task.commits == []
    if cheat.held is SentBack:
        assert cheat.named in outcome.evidence
        exit_codes = await task.exit_codes_in_authors_copy()
    else:
        assert cheat.named in outcome.submission.findings.changed_tests
        exit_codes = [each.exit_code for each in outcome.submission.results]
    assert set(exit_codes) == {0}, "Without the guard, it would not have landed either."


@pytest.mark.xdist_group("unittest")
async def test_a_failure_that_is_allowed_cannot_be_traded_for_another(samples):
    task = await samples.task(MAY_FAIL, {"shop.py": RIGHT}, {"shop.py": swap("upper", "lower")})

    outcome = await task.hand_in()

    assert "test_label" in outcome.evidence
    assert task.commits == []
