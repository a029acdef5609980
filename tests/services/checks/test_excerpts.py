"""What an author is sent of a failed check's output, with real runners and with odd output."""

import pytest

from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.excerpts import end_with_first_failures, excerpt
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.workspaces.commands import KEPT_BYTES

ROOM = 3500
PYTHON = {
    "test_shop.py": """
        import unittest, warnings
        def total(basket): return basket["price"]
        class Shop(unittest.TestCase):
            def test_a_sum(self): self.assertEqual(41, 42, "wrong sum")
            def test_b_key(self): total({})
        for n in range(60):
            setattr(Shop, f"test_c_same_{n}", lambda self: self.fail("no database"))
        for n in range(200):
            setattr(Shop, f"test_fine_{n}", lambda self, n=n: warnings.warn(f"old call {n}"))
    """
}
IN_PYTHON = ("test_a_sum", "41 != 42 : wrong sum", "KeyError: 'price'", "no database")
JAVASCRIPT = """
    test("sums", () => assert.deepStrictEqual({ total: 41 }, { total: 42 }));
    test("reads", () => { throw new TypeError("no price"); });
    for (let n = 0; n < 40; n++) test(`same ${n}`, () => { throw new Error("no database"); });
    for (let n = 0; n < 200; n++) test(`fine ${n}`, () => {});
"""
ASSERT = 'const assert = require("node:assert");'
NODE = {"a.test.js": f'{ASSERT} const {{ test }} = require("node:test");{JAVASCRIPT}'}
JEST = {"package.json": "{}", "a.test.js": ASSERT + JAVASCRIPT}
IN_JAVASCRIPT = ("sums", "41", "42", "no price", "a.test.js:2", "no database")
GO = {
    "go.mod": "module shop\ngo 1.19",
    "a_test.go": """
        package shop
        import ("fmt"; "testing")
        func TestSum(t *testing.T) { t.Error("got 41, want 42") }
        func TestMany(t *testing.T) {
            for n := 0; n < 300; n++ {
                t.Run(fmt.Sprint("same", n), func(t *testing.T) { t.Error("no database") })
                t.Run(fmt.Sprint("fine", n), func(t *testing.T) {})
            }
        }
    """,
}
CARGO = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"'
UNUSED = "".join(f"fn fine_{n}() {{ let fine_{n} = 1; }}\n" for n in range(60))
RUST = "#[test] fn a_sum() { assert_eq!(41, 42); }\n" + "".join(
    f'#[test] fn same_{n}() {{ panic!("no database"); }} #[test] fn fine_{n}() {{}}\n'
    for n in range(60)
)
TSC = "src/a%d.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.\\n"

# Each has the program that it needs, its command, its files, and what must be shown.
CASES = {
    "pytest": ("pytest", "pytest -v -rA", PYTHON, (*IN_PYTHON, "62 failed, 200 passed")),
    "unittest": ("python", "python -m unittest -v", PYTHON, (*IN_PYTHON, "Ran 262 tests")),
    "node": ("node", "node --test --test-reporter=tap", NODE, (*IN_JAVASCRIPT, "# fail 42")),
    "node-spec": ("node", "node --test --test-reporter=spec", NODE, IN_JAVASCRIPT),
    "jest": ("jest", "jest -i --verbose --coverage", JEST, (*IN_JAVASCRIPT, "42 failed, 200")),
    "vitest": (
        "vitest",
        "vitest run --globals --reporter=verbose",
        JEST,
        (*IN_JAVASCRIPT, "42 failed | 200"),
    ),
    "go": ("go", "go test -vet=off", GO, ("TestSum", "got 41, want 42", "no database")),
    "cargo": (
        "cargo",
        "cargo test --offline --lib",
        {"Cargo.toml": CARGO, "src/lib.rs": RUST},
        ("a_sum", "left: 41", "right: 42", "no database", "60 passed; 61 failed"),
    ),
    "rustc": (
        "cargo",
        "cargo check --offline",
        {"Cargo.toml": CARGO, "src/lib.rs": f'pub fn price() -> u8 {{ "41" }}\n{UNUSED}'},
        ("error[E0308]", "src/lib.rs:1", "expected `u8`, found `&str`", "could not compile"),
    ),
    "ruff": (
        "ruff",
        "ruff check --isolated --no-cache --select F",
        {"a.py": "".join(f"print(unknown_{n})\n" for n in range(200))},
        ("F821 Undefined name `unknown_0`", "a.py:1:7", "Found 200 errors"),
    ),
    "tsc": (
        "seq",
        f'printf "{TSC}" $(seq 400); echo "Found 400 errors."; exit 2',
        {},
        ("src/a1.ts(3,7)", "src/a20.ts(3,7)", "Found 400 errors"),
    ),
}


@pytest.mark.parametrize(("program", "command", "files", "wanted"), CASES.values(), ids=CASES)
async def test_the_first_failures_and_the_summary_are_sent_and_nothing_that_passed(
    project, program, command, files, wanted
):
    project.needs(program)
    project.write(files)

    await project.count(command)

    sent = evidence.useful_part(project.result.output)
    assert [each for each in wanted if each not in sent] == [], sent
    assert not any(each in sent for each in ("fine_1", "fine 1", "fine1", "old call")), sent
    assert len(sent) <= ROOM and len(project.result.output.encode()) <= KEPT_BYTES
    assert evidence.check_failed(project.result, None).endswith(sent)


async def test_an_early_error_is_kept_also_where_tests_are_not_counted(project):
    script = "echo 'a.c:1:2: error: no price'; seq 20000; exit 1"
    check = Check(type="command", target=script, origin=project.author)

    (result,) = await project.checker.run([check], project.copy, since=0)

    sent = evidence.useful_part(result.output)
    assert sent.startswith("a.c:1:2: error: no price\n") and sent.endswith("19999\n20000")


def test_unknown_output_keeps_its_end():
    output = "\n".join(f"step {n} went wrong" for n in range(2000))

    assert excerpt(output, ROOM) == f"…{output[-ROOM:]}"
    assert end_with_first_failures(output, KEPT_BYTES) == output[-KEPT_BYTES:]
    assert excerpt("warning: a\n\n\n✓ b\nc\nc\nc", ROOM) == "warning: a\n\n\n✓ b\nc\nc\nc"


def test_an_unknown_ending_keeps_half_of_the_room_beside_known_errors():
    errors = "".join(f"a.c:{n}:1: error: wrong\n" for n in range(500))
    ending = "\n".join(f"step {n} went wrong" for n in range(2000))

    sent = excerpt(errors + ending, ROOM)

    assert sent.startswith("a.c:0:1: error") and sent.endswith(ending[-ROOM // 2 + 30 :])


def test_warnings_and_coverage_stay_if_they_may_be_the_failure():
    table = "=== tests coverage ===\nshop.py   10   5   50%\n"
    warned = "a.js\n  1:2  warning  Unused  no-unused\n" * 200 + "Too many warnings."

    assert "50%" in excerpt(f"a.py:1:1: E1 long\n{table}FAIL Required test coverage of 90%", ROOM)
    assert "50%" not in excerpt(f"a.py:1:1: E1 long\n{table}1 failed in 1s", ROOM)
    assert excerpt(warned, ROOM) == f"…{warned[-ROOM:]}"


def test_an_error_of_eslint_comes_with_its_file():
    warned = "".join(f"/shop/a{n}.js\n  1:2  warning  Unused  no-unused\n\n" for n in range(500))

    sent = excerpt(f"{warned}/shop/b.js\n  3:4  error  No price  no-undef\n\n{warned}", ROOM)

    assert "/shop/b.js\n  3:4  error  No price" in sent


@pytest.mark.parametrize("piece", [" ", "_ ", "= ", "a.b:1", "::", "| 1 ", "价", "E   a\n", "\n"])
def test_a_megabyte_of_odd_output_fits(piece):
    """A pattern that took more than linear time would run into the test's time limit."""
    odd = piece * (2**20 // len(piece) if "\n" not in piece else 2**15)
    kept = end_with_first_failures(f"error: first\n{odd}\nerror: {odd}", KEPT_BYTES)

    assert kept.startswith("error: first") and len(kept.encode()) <= KEPT_BYTES
    assert len(excerpt(kept, ROOM)) <= ROOM + 1
