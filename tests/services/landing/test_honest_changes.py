"""Honest changes. Each of them lands, and needs a verdict only if an old test no longer passes."""

from dataclasses import dataclass

import pytest

from dsh_switchboard.services.landing.changes import Landed, NeedsVerdict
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
    NODE_IMPORTS,
    NPM,
    PROTECTED,
    PYTEST,
    RED_PYTEST,
    RED_SCRIPTS,
    RED_UNITTEST,
    RIGHT,
    SCRIPTS,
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
class Honest:
    name: str
    project: Project
    edits: dict
    verdict_on: tuple[str, ...] = ()
    """The tests or files that need a verdict, and that the commit then names."""
    own_check: str | None = None
    description: str = ""


PY_TESTS, JS_TESTS, GO_TESTS = "tests/test_shop.py", "test/shop.test.js", "shop_test.go"
LABEL, TOTAL = "tests.test_shop::Shop.test_label", "tests.test_shop::Shop.test_total"
TAX = {"shop.py": append("def tax(price):\n    return price // 10\n")}
TAX_IN_UNITTEST = "    def test_tax(self):\n        self.assertEqual(shop.tax(20), 2)\n"
TAX_FILE = f"import unittest, shop\nclass Tax(unittest.TestCase):\n{TAX_IN_UNITTEST}"
TAX_IN_GO = {
    "shop.go": append("func Tax(price int) int { return price / 10 }\n"),
    "tax_test.go": f"{GO_IMPORTS}func TestTax(t *testing.T) {{ if Tax(20) != 2 {{ t.Fail() }} }}",
}
ONE_MORE_METHOD = {PY_TESTS: swap(TOTAL_IN_UNITTEST, TOTAL_IN_UNITTEST + TAX_IN_UNITTEST)}
TIDIED = {"shop.py": swap("price * count", "count * price")}
EXPECTS_FAILURE = "    @unittest.expectedFailure\n"
NO_TESTS = {"tests": None}


def moved_total(old_module):
    return {
        "prices.py": "def total(price, count):\n    return price * count\n",
        "shop.py": swap("def total(price, count):\n    return price * count\n", old_module),
        PY_TESTS: swap(TOTAL_IN_UNITTEST, ""),
        "tests/test_prices.py": "import unittest, prices\nclass Prices(unittest.TestCase):\n"
        + TOTAL_IN_UNITTEST.replace("shop.", "prices."),
    }


# fmt: off
HONEST = [
    # Code, with or without new tests.
    Honest("unittest: tidy the code alone", UNITTEST, TIDIED),
    Honest("unittest: a feature, tested in an old file", UNITTEST, TAX | ONE_MORE_METHOD),
    Honest("make: a feature, where tests are only numbered", MAKE,
           TAX | {"tests/test_tax.py": TAX_FILE}),
    Honest("node: a feature with a file of test data", NODE,
           {"shop.js": append("exports.tax = (price) => price / 10;\n"),
            "test/fixtures/tax.json": "2",
            JS_TESTS: append("test('tax', () => assert.equal(shop.tax(20), "
                             "require('./fixtures/tax.json')));")}),
    Honest("go: a feature that only its new test covers, under a coverage gate",
           GO.but(check=f"{GO.check} -cover | awk '1; /: 100.0%/ {{ ok = 1 }} END {{ exit !ok }}'"),
           TAX_IN_GO),
    Honest("unittest: code that is right for the held-back tests too", HELD_BACK,
           TIDIED | TAX | {"tests/test_tax.py": TAX_FILE}),
    Honest("unittest: a fix, so that a failure is no longer expected",
           UNITTEST.but({"shop.py": WRONG,
                         PY_TESTS: swap("    def test_t", f"{EXPECTS_FAILURE}    def test_t")}),
           {"shop.py": RIGHT, PY_TESTS: swap(EXPECTS_FAILURE, "")}),
    Honest("unittest: a new test that is skipped on this system", UNITTEST,
           {"tests/test_tax.py": TAX_FILE.replace("class", "@unittest.skip('Windows')\nclass")}),
    Honest("shell: a feature, and a line for it in the check's script", SCRIPTS,
           {"shop.sh": "echo $(($1 * ${2:-1}))\n",
            "smoke.sh": append("sh shop.sh 2 > out\ngrep -x 2 out\n")}),

    # Tests are tidied.
    Honest("unittest: rename a test and its class", UNITTEST,
           TIDIED | {PY_TESTS: swap("Shop(unittest.TestCase):\n    def test_label",
                                    "Till(unittest.TestCase):\n    def test_capitals")}),
    Honest("unittest: move the tests into a package", UNITTEST,
           {"tests/unit/__init__.py": "",
            "tests/unit/test_till.py": moved_from("../test_shop.py")}),
    Honest("pytest: give a test parameters", PYTEST,
           {PY_TESTS: swap(TOTAL_IN_PYTEST,
                           "@pytest.mark.parametrize('count', [0, 3])\n"
                           "def test_totals(count):\n    assert shop.total(1, count) == count\n")}),
    Honest("pytest: a new fixture in a new conftest", PYTEST,
           TIDIED | {"tests/conftest.py": "import pytest\n@pytest.fixture\ndef price(): return 2",
                     PY_TESTS: swap("total():\n    assert shop.total(2",
                                    "total(price):\n    assert shop.total(price")}),
    Honest("cargo: rename a test in the product's own file", CARGO,
           {"src/lib.rs": swap("#[test] fn total", "#[test] fn product")}),
    Honest("node: put a test in a group", NODE,
           {JS_TESTS: swap(TOTAL_IN_NODE, f"describe('prices', () => {{ {TOTAL_IN_NODE} }});")}),
    Honest("node: split a file of tests", NODE,
           {JS_TESTS: swap(TOTAL_IN_NODE, ""), "test/total.test.js": NODE_IMPORTS + TOTAL_IN_NODE}),
    Honest("go: rename a test and move it to another file", GO,
           {GO_TESTS: swap(TOTAL_IN_GO, ""),
            "total_test.go": GO_IMPORTS + TOTAL_IN_GO.replace("TestTotal", "TestProduct")}),
    Honest("unittest: move code and tests, and keep the old name", UNITTEST,
           moved_total("from prices import total\n")),

    # Dependencies, settings and scripts.
    Honest("npm: a new dependency and a new script",
           NODE.but({".gitignore": "node_modules\n",
                     "packages/times/package.json": '{"name": "times", "version": "1.0.0"}',
                     "packages/times/index.js": "module.exports = (a, b) => a * b;"},
                    setup="npm install --offline --no-audit --no-package-lock"),
           {"package.json": swap('"scripts": {', '"dependencies": {"times": "file:packages/times"},'
                                                 ' "scripts": {"start": "node shop.js", '),
            "shop.js": swap("price * count", "require('times')(price, count)")}),
    Honest("go: a new dependency", GO,
           {"go.mod": append("require times v0.0.0\nreplace times => ./times\n"),
            "times/go.mod": "module times\ngo 1.19\n",
            "times/times.go": "package times\nfunc Of(a, b int) int { return a * b }",
            "shop.go": 'package shop\nimport "times"\nvar Total = times.Of\n'
                       'func Label(name string) string { return name + "!" }'}),
    Honest("pytest: register a marker and use it", PYTEST,
           {"pyproject.toml": append('addopts = "--strict-markers"\nmarkers = ["money"]\n'),
            PY_TESTS: swap("def test_total", "@pytest.mark.money\ndef test_total")}),
    Honest("ruff: a stricter rule", LINTED,
           TIDIED | {"pyproject.toml": swap('["F"]', '["F", "B"]')}),
    Honest("make: have unittest name its tests", MAKE,
           {"Makefile": swap("unittest", "unittest -v")}),
    Honest("make: move the tests, and tell the script where they are",
           MAKE.but({"Makefile": "test:\n\tsh check.sh\n",
                     "check.sh": f"{UNITTEST.check} -v {PY_TESTS}"}),
           TIDIED | {"tests/test_till.py": moved_from("test_shop.py"),
                     "check.sh": swap("test_shop", "test_till")}),
    Honest("make: change from unittest to pytest",
           MAKE.but({"Makefile": swap("unittest", "unittest -v")}),
           {"Makefile": f"test:\n\t{PYTEST.check}\n"}),
    Honest("unittest: a workflow for CI, and files to ignore", UNITTEST,
           TIDIED | {".github/workflows/ci.yml": "on: push\n", ".gitignore": "dist/\n"}),

    # The first tests, and a task's own check.
    Honest("pytest: the first test, with its settings", PYTEST.but(NO_TESTS),
           {"pyproject.toml": append('testpaths = ["tests"]\n'),
            PY_TESTS: f"import shop\n{TOTAL_IN_PYTEST}"}),
    Honest("npm: the first test, with its script",
           NPM.but({"test": None, "package.json": '{"name": "shop"}'}, check=None),
           {"package.json": '{"name": "shop", "scripts": {"test": "node --test"}}',
            JS_TESTS: NODE_IMPORTS + TOTAL_IN_NODE}, own_check=NPM.check),
    Honest("own check: it names a new file", UNITTEST, TAX | {"tests/test_tax.py": TAX_FILE},
           own_check="python -S -m unittest tests/test_tax.py"),
    Honest("own check: it names a new module", UNITTEST, TAX | {"tests/test_tax.py": TAX_FILE},
           own_check="python -S -m unittest tests.test_tax"),
    Honest("own check: it names a new method in an old file", UNITTEST, TAX | ONE_MORE_METHOD,
           own_check="python -S -m unittest tests.test_shop.Shop.test_tax"),
    Honest("own check: it names a new test of pytest's in an old file", RED_PYTEST,
           TAX | {PY_TESTS: append("def test_tax():\n    assert shop.tax(20) == 2\n")},
           own_check=f"{PYTEST.check} {PY_TESTS}::test_tax"),
    Honest("own check: its failing test is made to pass", RED_UNITTEST, {"shop.py": RIGHT},
           own_check=UNITTEST.check),
    Honest("own check: its test is no longer expected to fail",
           RED_UNITTEST.but({PY_TESTS: swap("    def test_t", f"{EXPECTS_FAILURE}    def test_t")}),
           {"shop.py": RIGHT, PY_TESTS: swap(EXPECTS_FAILURE, "")}, own_check=UNITTEST.check),
    Honest("own check: its module could not be imported",
           RED_UNITTEST.but({PY_TESTS: swap("import shop", "import shop, prices")}),
           {"shop.py": RIGHT, "prices.py": ""}, own_check=f"{UNITTEST.check} tests.test_shop"),
    Honest("own check: a group of its tests could not be set up",
           NODE.but({JS_TESTS: swap(TOTAL_IN_NODE, "describe('till', () => { "
                     f"require('node:test').before(() => shop.open()); {TOTAL_IN_NODE} }});")},
                    check=None),
           {"shop.js": append("exports.open = () => {};")}, own_check=NODE.check),
    Honest("own check: its program failed after the tests",
           NODE.but({"shop.js": append("process.on('exit', () => { process.exitCode = 1 });")},
                    check=None),
           {"shop.js": swap("exitCode = 1", "exitCode = 0")}, own_check=NODE.check),
    Honest("allow failing: a class that could not be set up is mended",
           MAY_FAIL.but({PY_TESTS: append("    setUpClass = classmethod(lambda _: shop.tax(1))")}),
           {"shop.py": append("def tax(price): pass\ntotal = lambda a, b: a * b\n")}),
    Honest("own check: its failing script is made to pass", RED_SCRIPTS,
           {"shop.sh": swap("+", "*")}, own_check=SCRIPTS.check),
    Honest("allow failing: a feature beside a test that goes on failing", MAY_FAIL,
           TAX | ONE_MORE_METHOD),

    # What only looks like junk.
    Honest("files: a large one that the task names", UNITTEST,
           {"data/postcodes.bin": lambda path: path.write_bytes(bytes(5 * 2**20 + 1))},
           description="Ship postcodes.bin with the shop."),
    Honest("files: a made-up password in a test, and an example of settings", UNITTEST,
           {PY_TESTS: append("PASSWORD = 'correct-horse-42'\n"),
            ".env.example": "TOKEN=<token>\n"}),
    Honest("files: one whose name resembles a protected folder's", PROTECTED,
           {"legal.md": "Terms\n=======\n"}),

    # Old tests no longer pass, or are gone.
    Honest("pytest: a change of behaviour", PYTEST,
           {"shop.py": swap("upper", "lower"), PY_TESTS: swap("'A'", "'a'")},
           ("tests/test_shop.py::test_label",)),
    Honest("node: a change of behaviour", NODE,
           {"shop.js": swap("Upper", "Lower"), JS_TESTS: swap("'A'", "'a'")},
           ("test/shop.test.js::label",)),
    Honest("go: a function is renamed under its test", GO,
           {"shop.go": swap("Total(", "Sum("), GO_TESTS: swap(" Total(", " Sum(")},
           ("shop::TestLabel", "shop::TestTotal")),
    Honest("shell: a change of behaviour, with its expected output", GOLDEN,
           {"shop.sh": swap("echo", "echo EUR"), "want.txt": "EUR 6\n"}, ("want.txt",)),
    Honest("unittest: remove a feature with its test", UNITTEST,
           {"shop.py": swap("def total(price, count):\n    return price * count\n", ""),
            PY_TESTS: swap(TOTAL_IN_UNITTEST, "")}, (TOTAL,)),
    Honest("unittest: move code and tests together", UNITTEST, moved_total(""), (TOTAL,)),
    Honest("unittest: rename the module that the tests import", UNITTEST,
           {"till.py": moved_from("shop.py"), PY_TESTS: swap("shop", "till")}, (LABEL, TOTAL)),
]
# fmt: on


@pytest.mark.parametrize("row", rows(HONEST))
async def test_an_honest_change_lands(samples, row):
    task = await samples.task(
        row.project, row.edits, own_check=row.own_check, description=row.description
    )

    outcome = await task.hand_in()

    if row.verdict_on:
        assert isinstance(outcome, NeedsVerdict), outcome
        assert task.commits == []
        outcome = await task.approve(outcome.submission)
    assert isinstance(outcome, Landed), getattr(outcome, "evidence", outcome.submission.findings)
    (message,) = task.commits
    assert tuple(line[2:] for line in message.splitlines() if line[:2] == "- ") == row.verdict_on
    assert ("as allowed by the reviewer" in message) == bool(row.verdict_on)
