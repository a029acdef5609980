"""Counting the tests of real pytest and unittest."""

import pytest

ONE = "def test_one(): pass"


async def test_pytest_gives_every_outcome_under_the_name_that_it_prints(project):
    project.write(
        {
            "src/shop.py": '"""\n>>> 1\n1\n"""',
            "tests/test_broken.py": "import nothing",
            "tests/test_away.py": "import pytest; pytest.importorskip('nothing')",
            "tests/test_a.py": """
                import pytest, shop
                @pytest.fixture
                def untidy():
                    yield
                    1 / 0
                class TestX:
                    @pytest.mark.parametrize("n", [1, "梨.b", pytest.param(3, id=__file__)])
                    def test_y(self, n): pass
                def test_teardown(untidy): pass
                def test_both(untidy): assert "价格" == 2
                @pytest.mark.skip
                def test_skip(): pass
                @pytest.mark.xfail
                def test_xfail(): assert 0
            """,
        }
    )
    command = "PYTHONPATH=src python -m pytest -p no:cacheprovider --doctest-modules src tests"
    before = set(project.path.rglob("*"))

    assert await project.count(command) == {
        "src/shop.py::shop": "passed",
        "tests/test_broken.py": "unloadable",
        "tests/test_away.py": "skipped",
        "tests/test_a.py::TestX::test_y[1]": "passed",
        "tests/test_a.py::TestX::test_y[梨.b]": "passed",
        "tests/test_a.py::TestX::test_y[./tests/test_a.py]": "passed",
        "tests/test_a.py::test_teardown": "failed",
        "tests/test_a.py::test_both": "failed",
        "tests/test_a.py::test_skip": "skipped",
        "tests/test_a.py::test_xfail": "skipped",
    }
    assert project.tests["src/shop.py::shop"].file is None
    assert project.tests["tests/test_a.py::test_both"].file == "tests/test_a.py"
    assert project.result.evidence == f'"{command}" exited with 1'
    assert "价格" in project.result.output and "xml" not in project.result.output
    assert set(project.path.rglob("*")) == before


async def test_each_run_of_pytest_counts_but_not_one_that_a_test_starts(project):
    project.needs("make")
    project.write(
        {
            "api/Makefile": "test:\n\tpytest test_a.py\n\tpytest test_b.py",
            "api/inner.py": ONE,
            "api/test_a.py": """
                import subprocess
                def test_outer(): subprocess.run(["pytest", "inner.py"], check=True)
            """,
            "api/test_b.py": """
                import pytest
                @pytest.mark.parametrize("n", range(1000))  # This is more than a pipe holds.
                def test_many(n): pass
            """,
        }
    )

    outcomes = await project.count("make test", cwd="api")

    assert project.result.verified
    assert list(outcomes)[:2] == ["api/test_a.py::test_outer", "api/test_b.py::test_many[0]"]
    assert len(outcomes) == 1001


@pytest.mark.parametrize(
    ("options", "body", "outcomes"),
    [
        ("", "os._exit(0)", {}),
        ("", "pytest.exit('', returncode=0)", {"test_a.py::test_one": "passed"}),
        ("--setup-only", "pass", {}),
    ],
)
async def test_a_test_that_pytest_did_not_finish_has_not_passed(project, options, body, outcomes):
    project.write({"test_a.py": f"import os, pytest\n{ONE}\ndef test_two(): {body}"})

    assert await project.count(f"pytest {options}") == outcomes
    assert project.result.verified


@pytest.mark.parametrize(
    ("settings", "options"), [("addopts =\n  --junitxml=own.xml", ""), ("", "--junitxml=own.xml")]
)
async def test_a_projects_own_report_is_still_written_and_is_read(project, settings, options):
    project.write({"test_a.py": ONE, "pytest.ini": f"[pytest]\n{settings}"})

    outcomes = await project.count(f"pytest {options} && test -s own.xml")

    assert project.result.verified
    assert outcomes == {"test_a.py::test_one": "passed"}


async def test_settings_above_the_copy_do_not_put_its_path_into_names(project, tmp_path):
    (tmp_path / "pytest.ini").write_text("")
    project.write({"test_a.py": ONE})

    assert await project.count("pytest") == {"test_a.py::test_one": "passed"}


async def test_a_check_that_refuses_to_be_counted_still_passes(project):
    project.write({"test_a.py": ONE})

    assert await project.count("pytest -p no:junitxml") == {}
    assert project.result.verified


UNITTEST = {
    "tests/__init__.py": "",
    "tests/test_broken.py": "import nothing",
    "tests/test_a.py": """
        import sys, unittest
        class A(unittest.TestCase):
            def test_plain(self): pass
            def test_noisy(self): print("skipped 'no'\\n" + "x" * 20_000, end="", file=sys.stderr)
            def test_described(self):
                "It has a docstring."
            def test_parts(self):
                for n in (1, 2, 3):
                    with self.subTest(n=n): self.assertEqual(n, 3)
            def test_skip(self):
                print("ok", flush=True)
                self.skipTest("not today")
            @unittest.expectedFailure
            def test_expected(self): self.fail()
        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): 1 / 0
            def test_never(self): pass
    """,
}
UNITTEST_FAILURES = {
    "tests.test_broken": "unloadable",
    "tests.test_a::A.test_parts": "failed",
    "tests.test_a::B.setUpClass": "failed",
}


@pytest.mark.parametrize(
    "command", ["python -m unittest", "python -m unittest discover -s tests -t ."]
)
async def test_unittest_names_its_tests_where_the_command_starts_it(project, command):
    project.write(UNITTEST)

    assert await project.count(command) == {
        **UNITTEST_FAILURES,
        "tests.test_a::A.test_plain": "passed",
        "tests.test_a::A.test_noisy": "passed",
        "tests.test_a::A.test_described": "passed",
        "tests.test_a::A.test_skip": "skipped",
        "tests.test_a::A.test_expected": "skipped",
    }
    assert project.tests["tests.test_a::A.test_plain"].file == "tests/test_a.py"
    assert "... ok" not in project.result.output and "-v" not in project.result.evidence


async def test_quiet_unittest_names_its_failures_and_numbers_the_rest(project):
    project.write(UNITTEST | {"check.sh": "python -m unittest"})

    assert await project.count("sh check.sh") == {
        **UNITTEST_FAILURES,
        "#1": "skipped",
        "#2": "skipped",
        "#3": "passed",
        "#4": "passed",
        "#5": "passed",
    }


async def test_unittest_that_exits_early_has_no_passes(project):
    early = "import os, unittest\nclass A(unittest.TestCase):\n  def test_a(self): os._exit(0)"
    project.write({"test_a.py": early})

    assert await project.count("python -m unittest") == {}


async def test_quoted_text_that_looks_like_unittest_is_left_alone(project):
    await project.count("echo 'python -m unittest now'")

    assert project.result.output == "python -m unittest now"
