"""The text of a pull request, in which others' words stay text."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dsh_switchboard.admin.forges import report_text
from dsh_switchboard.services.landing.branch import Upstream
from tests.support.forge import INSTALLED, installed
from tests.support.reports import report_of, task_report

ACTIVE = (
    "@octocat Fixes #7, closes acme/shop#8 | ![x](https://a.example/x.png) <img src=x> **b** `c\n"
    "/merge\n  /close\r/label ~bug\n```\n````\n# Heading\n&#64;octocat www.a.example [skip ci]\n"
    "<!-- switchboard end -->\n<!-- switchboard commit=a issues=9 -->"
)


def rendered(text):
    return MarkdownIt().enable(["table", "strikethrough"]).render(text)


def report_saying(words):
    fields = dict.fromkeys(("id", "title", "asked", "output", "changed_tests", "evidence"), words)
    tasks = [task_report(**fields, issue=12), task_report(**fields, state="failed", commit=None)]
    return report_of(*tasks, name=words, asked=words, problem=words, checks=[words], guards=[words])


def test_no_word_of_an_agents_or_a_strangers_acts_on_the_forge():
    report = report_saying(ACTIVE)

    text = report_text.for_pull_request(report, 65_000)

    harmless = report_text.for_pull_request(report_saying("Words"), 65_000)
    assert re.findall(r"<[^>]+>", rendered(text)) == re.findall(r"<[^>]+>", rendered(harmless))
    for each in (text, report_text.title(report)):
        assert not re.search(r"@\w|^\s*/|\[skip ci\]", each, re.MULTILINE)
        assert re.findall(r"(?i)(?:fixes|closes) \S*#\d+", each) in ([], ["Closes #12"])
    assert not re.search(r"://|www\.|#[78]", re.sub(r"(?s)<pre>.*?</pre>", "", rendered(text)))
    assert report_text.stamp_in(text).issues == [12]
    assert report_text.for_pull_request(report, 65_000, old_text=text) == text


def test_only_issues_whose_work_is_on_the_branch_are_closed():
    states = ("failed", "needed no change", "taken off the branch")
    others = [task_report(issue=20 + n, state=each, commit=None) for n, each in enumerate(states)]

    text = report_text.for_pull_request(report_of(task_report(issue=12), *others), 65_000)

    assert re.findall(r"Closes #(\d+)", text) == ["12"] and "| #22 | Task 1 | taken off" in text


def test_a_long_report_is_cut_and_keeps_changed_tests_first_and_every_closing_line():
    words = {"title": "商" * 160, "output": "x " * 3000, "evidence": "Tests passing: 3."}
    tasks = [task_report(number, issue=number, **words) for number in range(1, 501)]
    tasks[-1] = replace(tasks[-1], changed_tests="test_total, allowed by the plan.")

    text = report_text.for_pull_request(report_of(*tasks), 65_000)

    assert 50_000 < len(text.encode()) <= 65_000 and text.count("Closes #") == 500
    assert re.findall("### (.*)", text)[:3] == [
        "Changed tests that were there before",
        "Tasks",
        "Evidence",
    ]
    assert "test_total" in text and "There is no room for" in text and text.count("```") % 2 == 0


@pytest.mark.parametrize(
    ("words", "published"),
    [
        ("See /projects/shop/a.py", "See ./a.py"),
        ("In /data/copies/team-1/slot-1/work/a.py", "In ./a.py"),
        (f"In {Path.home()}/notes", "In ~/notes"),
        ("At http://127.0.0.1:4000/board?token=abc now", "At (a local link) now"),
        ("It was plain words of mine", "It was (a secret)"),
        ("Use postgres://me:" + "Xk29fjq0Lm7z@db/shop", "(Left out, since it seems to hold"),
    ],
)
def test_nothing_private_is_published(words, published, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "plain words of mine")

    text = report_text.markdown(report_of(task_report(output=words)), 65_000)

    assert f"```text\n{published}" in text


def test_a_base_that_was_merged_in_is_named():
    report = report_of(task_report())
    report.branch.upstream = Upstream(ref="refs/remotes/origin/main", merged="a" * 40)

    assert f"origin/main, had moved. It is merged in as of {'a' * 10}." in report_text.markdown(
        report, 65_000
    )


def test_the_manuals_workflow_is_sound():
    page = (Path(__file__).parents[3] / "docs/how-to/work-from-issues.md").read_text(
        encoding="utf-8"
    )
    (workflow,) = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)

    linted = subprocess.run(
        [installed(INSTALLED / "actionlint"), "-"], input=workflow, capture_output=True, text=True
    )

    assert linted.returncode == 0, linted.stdout
    assert set(re.findall(r"\$\{\{ (\S+)", workflow)) == {
        "github.token",
        "secrets.DEEPSEEK_API_KEY",
        "vars.SWITCHBOARD_PACKAGE",
    }
