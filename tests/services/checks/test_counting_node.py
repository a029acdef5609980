"""Counting the tests of Node's own runner, Jest and Vitest."""

import json

import pytest

NODE_TEST = 'const { test, describe, it } = require("node:test");\n'


@pytest.mark.parametrize("command", ["npm test", "node --test --test-reporter=dot"])
async def test_nodes_runner_gives_tests_by_file_and_a_file_is_not_a_test(project, command):
    project.needs("npm")
    project.write(
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "broken.test.js": 'require("nothing");',
            "killed.test.js": 'process.kill(process.pid, "SIGKILL");',
            "empty.test.js": "",
            "early.test.js": NODE_TEST + 'test("never ends", () => process.exit(0));',
            "a.test.js": NODE_TEST
            + """
                describe("价格 <&>", () => { it("twice", () => {}); it("twice", () => {}); });
                test("fails", () => { throw new Error("no"); });
                test("skip", { skip: true }, () => {});
                test.todo("todo");
                test("outer", async (t) => { await t.test("inner", () => {}); });
            """,
        }
    )

    assert await project.count(command) == {
        "broken.test.js": "unloadable",
        "killed.test.js": "unloadable",
        "a.test.js::价格 <&> > twice": "passed",
        "a.test.js::价格 <&> > twice #2": "passed",
        "a.test.js::fails": "failed",
        "a.test.js::skip": "skipped",
        "a.test.js::todo": "skipped",
        "a.test.js::outer": "passed",
        "a.test.js::outer > inner": "passed",
    }
    assert project.tests["a.test.js::fails"].file == "a.test.js"


async def test_a_file_that_node_runs_itself_counts_but_no_runner_that_it_starts(project):
    project.needs("node")
    project.write(
        {
            "web/inner.test.js": NODE_TEST + 'test("inner", () => {});',
            "web/test_inner.py": "def test_inner(): pass",
            "web/a.test.js": NODE_TEST
            + """
                const { execSync } = require("node:child_process");
                test("outer", () => { execSync("node --test inner.test.js && pytest"); });
            """,
        }
    )

    assert await project.count("node a.test.js", cwd="web") == {"web/a.test.js::outer": "passed"}


TESTS = {
    "broken.test.js": 'throw new Error("no");',
    "a.test.js": """
        describe("group", () => {
          test("passes", () => {});
          test("fails", () => { expect(1).toBe(2); });
        });
        test.skip("skip", () => {});
        test.todo("todo");
        (test.failing ?? test.fails)("expected", () => { throw new Error("no"); });
    """,
}
FAILURES = {"broken.test.js": "unloadable", "a.test.js::group > fails": "failed"}
OUTCOMES = FAILURES | {
    "a.test.js::group > passes": "passed",
    "a.test.js::skip": "skipped",
    "a.test.js::todo": "skipped",
    "a.test.js::expected": "skipped",
}


@pytest.mark.parametrize(
    ("script", "own_report"),
    [
        ("jest --json --outputFile=own.json", True),
        ("vitest run --globals", False),
        ("vitest run --globals --reporter=json --outputFile=own.json", True),
    ],
)
async def test_jest_and_vitest_count_beside_their_own_reporters(project, script, own_report):
    project.needs("npm", script.split()[0])
    project.write(TESTS | {"package.json": json.dumps({"scripts": {"test": script}})})

    assert await project.count("npm test") == OUTCOMES
    if own_report:
        assert json.loads((project.path / "own.json").read_text())["numFailedTests"] == 1
    else:
        assert "expected 1 to be 2" in project.result.output


async def test_jest_with_node_options_of_its_own_is_counted_by_its_totals(project):
    project.needs("jest")
    project.write(TESTS | {"package.json": "{}"})

    assert await project.count("NODE_OPTIONS=--experimental-vm-modules jest") == {
        **FAILURES,
        "#1": "skipped",
        "#2": "skipped",
        "#3": "passed",
        "#4": "passed",
    }
