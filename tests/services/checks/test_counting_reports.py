"""Reading a project's own JUnit files, and what holds for every runner."""

from dataclasses import replace

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.results import counting, exchange
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.commands import KEPT_BYTES, run_directly

REPORT = """<testsuite name="shop">
  <testcase classname="shop.PriceTest" name="{}"/>
  <testcase classname="shop.PriceTest" name="errs"><error/></testcase>
</testsuite>"""


async def test_only_a_report_that_the_check_has_written_is_read(project):
    project.write({"old.xml": REPORT.format("old"), "template": REPORT.format("new")})

    assert await project.count("true") == {}
    assert await project.count("mkdir target; cp template target/TEST-shop.xml") == {
        "shop.PriceTest::new": "passed",
        "shop.PriceTest::errs": "failed",
    }


async def test_no_link_or_pipe_in_the_tree_is_opened(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/report.xml").write_text(REPORT.format("private"))
    links = f"ln -s '{tmp_path}/outside' .; ln -s outside/report.xml .; mkfifo pipe.xml"

    assert await project.count(links) == {}
    assert project.result.verified


async def test_a_link_in_place_of_our_own_file_is_not_followed(project, tmp_path):
    (tmp_path / "report").write_text(REPORT.format("private"))

    assert await project.count(f"ln -sf '{tmp_path}/report' ../.test-results-*/node.xml") == {}
    assert project.result.verified and (tmp_path / "report").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_report_that_declares_entities_is_not_read(project, encoding):
    text = '<!DOCTYPE testsuite [<!ENTITY a "many">]>' + REPORT.format("&a;")
    (project.path / "template").write_text(text, encoding=encoding)

    assert await project.count("cp template report.xml") == {}


async def test_long_names_are_short_printable_and_distinct(project):
    for number in (1, 2):
        project.write({f"template{number}": REPORT.format(f"a&#10;\u202e{'b' * 999}{number}")})

    names = await project.count("cp template1 1.xml; cp template2 2.xml")

    assert sum("#2" in each for each in names) == 1  # Only `errs` repeats.
    assert all(len(each) < 250 and each.isprintable() for each in names)


async def test_results_past_the_limit_are_not_counted_in_part(project, monkeypatch):
    monkeypatch.setattr(counting, "MOST_RESULT_BYTES", len(REPORT) + 20)
    project.write({"template": REPORT.format("a")})
    assert await project.count("cp template 1.xml; cp template 2.xml") == {}

    monkeypatch.setattr(exchange, "MOST_RESULT_BYTES", 10)
    assert await project.count("cat template >> ../.test-results-*/node.xml") == {}
    assert project.result.verified


async def test_output_past_the_limit_is_not_counted_and_only_its_end_is_kept(project):
    totals = r"printf '\nRan 1 test in 0.1s\n\nOK\n'"
    assert await project.count(totals) == {"#1": "passed"}

    assert await project.count(f"printf %{counting.MOST_OUTPUT_BYTES}s | tr ' ' x; {totals}") == {}
    assert len(project.result.output) == KEPT_BYTES and project.result.output.endswith("OK")


async def test_a_check_whose_output_dsh_cannot_send_still_passes(project):
    class Limited:
        async def run(self, command):
            if command.kept_bytes > KEPT_BYTES:
                raise Refusal("too-large", "That is over the limit.")
            return await run_directly(command)

    project.checker = replace(project.checker, runner=Limited())

    assert await project.count("true") == {}
    assert project.result.verified


async def test_the_check_of_an_author_who_may_not_write_is_counted(project):
    project.author = Author(writes=None)
    project.write({"test_a.py": "def test_one(): pass"})

    assert await project.count("pytest") == {"test_a.py::test_one": "passed"}
