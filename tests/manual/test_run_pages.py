"""The tutorial, and the pages on runs: each command is typed into a terminal, as a reader would."""

import json
import os
import sys
from pathlib import Path

import pytest

from dsh_switchboard.harness.driver import eventually
from tests.manual import pages
from tests.manual.reader import CHECKOUT, TUTORIAL
from tests.support.launched import set_up_user
from tests.support.repositories import Checkout
from tests.support.runs import task_of

CHINESE_TUTORIAL = "tutorial/first-run.zh.md"


def landed(reader, branch="coupons"):
    return Checkout(reader.shop).subjects(f"main..switchboard/{branch}")


def on_branch(reader, branch, path):
    return Checkout(reader.shop).git("show", f"switchboard/{branch}:{path}")


@pytest.mark.parametrize(("page", "language"), [(TUTORIAL, "en"), (CHINESE_TUTORIAL, "zh")])
def test_the_tutorial_leads_from_a_clone_to_a_merged_branch(newcomer, page, language):
    del newcomer.environment["DEEPSEEK_API_KEY"]
    newcomer.environment["DSH_SWITCHBOARD_LANGUAGE"] = language
    newcomer.enter_clone()

    newcomer.follow(page)

    assert len(Checkout(newcomer.shop).subjects("main")) == 4
    assert "SAVE10" in (newcomer.shop / "README.md").read_text()


def test_both_tutorials_have_the_same_commands():
    def commands(page):
        return [it.command for block in pages.blocks_of(page) for it in pages.examples_in(block)]

    assert commands(CHINESE_TUTORIAL) == commands(TUTORIAL)


def test_installing_from_a_clone_and_from_a_package(newcomer):
    (newcomer.home / "tools").mkdir()
    (newcomer.home / "tools/pipx").symlink_to(Path(sys.executable).with_name("pipx"))
    newcomer.environment["PATH"] += f"{os.pathsep}{newcomer.home / 'tools'}"
    newcomer.environment |= {
        "PIPX_DEFAULT_BACKEND": "pip",
        "PIP_CONSTRAINT": (CHECKOUT / "constraints.txt").as_uri(),
        "PIP_COMPILE": "false",
    }
    newcomer.enter_clone()

    def remove_the_first_installation():
        assert newcomer.ok("switchboard --version")
        newcomer.command.unlink()

    newcomer.follow("how-to/install.md", before={"make package": remove_the_first_installation})

    assert "pipx" in newcomer.command.resolve().parts
    assert "switchboard" in (newcomer.home / ".bashrc").read_text()
    status, said = newcomer.type("make install")
    assert status and "is another installation" in said


def test_setting_up_a_repository(reader, model):
    (reader.shop / "switchboard.toml").unlink()

    reader.follow("how-to/set-up-a-repository.md", failing=["test_cart"])

    assert model.requests() == []
    assert "(reviewer)" in reader.ok("switchboard run PLAN.md --dry-run").replace("developer, ", "")


def test_writing_a_plan(reader):
    reader.follow("how-to/write-a-plan.md")

    assert "2 tasks to do" in reader.ok("switchboard run PLAN-2.md --dry-run")


def test_choosing_models(reader, model):
    reader.follow("how-to/choose-models.md")

    assert {task_of(it) for it in model.requests() if it.model == "deepseek-v4-pro"} == {"t2"}
    assert len(landed(reader, "totals")) == 2


def test_using_claude_code_and_codex(reader, model, bridge):
    reader.restart_terminal(set_up_user(reader.home, bridge, reader.shop))

    reader.follow("how-to/claude-code-and-codex.md")

    assert {it.provider for it in model.requests()} == {"claude-code"}
    assert len(landed(reader)) == 3


def test_stopping_and_going_on(reader):
    reader.follow("how-to/stop-and-go-on.md", failing=["30,000"])

    eventually(lambda: len(landed(reader)) == 4, 120)


def test_watching_an_agent(reader, model):
    with model.block(lambda request: task_of(request) == "t1" and request.results) as at_work:
        reader.ok("switchboard run PLAN.md --usd 1 --yes --detach")
        at_work.wait()

        def finish():
            at_work.release()
            eventually(lambda: landed(reader), 120)

        reader.follow("how-to/watch-an-agent.md", before={"task log": finish})

    assert model.requests(lambda request: "Round down, not up." in request.text)


def test_reviewing_a_run(reader):
    reader.ok("switchboard run PLAN.md --usd 1 --yes")

    reader.follow("how-to/review-a-run.md", interrupting={"switchboard board": r"Ctrl-C.*\n"})

    assert len(landed(reader)) == 5
    assert "Other codes change nothing." in (reader.shop / "run.html").read_text()


def test_protecting_tests(reader):
    reader.follow("how-to/protect-your-tests.md")

    assert "800" in on_branch(reader, "shipping-2", "test_price.py")


@pytest.fixture
def hosted(reader, forge):
    """A reader whose repository is on the stand-in for GitHub."""
    forge.host_copy_of(Checkout(reader.shop))
    forge.set_personal("user.name", "You")
    forge.set_personal("user.email", "you@example.com")
    reader.restart_terminal(forge.environment | {"HOME": str(reader.home)})
    reader.shown_as["github.localhost"] = "github.com"
    return reader


def test_opening_a_pull_request(hosted, forge):
    hosted.follow("how-to/pull-requests.md")

    assert [(it["branch"], it["draft"]) for it in forge.pulls] == [("switchboard/coupons", False)]


def test_working_from_issues(hosted, forge):
    forge.add_issue(12, "Add a discount function", "Shops want to take a percentage off a price.")
    forge.add_issue(15, "Add a changelog", "It is hard to see what is new.")

    hosted.follow("how-to/work-from-issues.md")

    assert "Closes #12" in forge.pulls[0]["text"]


@pytest.mark.parametrize("page", ["how-to/troubleshooting.md", "how-to/troubleshooting.zh.md"])
def test_troubleshooting(reader, page):
    reader.ok("unset DEEPSEEK_API_KEY")

    reader.follow(page)

    assert "There is no key" in reader.ok("switchboard doctor")


def test_how_a_run_works(reader):
    reader.follow("explanation/how-a-run-works.md")

    assert "filter" in on_branch(reader, "totals", "price.py")


def test_the_guard(reader):
    reader.follow("explanation/guard.md")

    assert "750" in on_branch(reader, "speed", "test_price.py")
    assert "sum(prices, 0)" in on_branch(reader, "speed", "price.py")


def test_the_result_as_json(reader):
    reader.follow("reference/runs.md")

    assert json.loads((reader.shop / "result.json").read_text())["state"] == "done"


@pytest.mark.parametrize(
    "page", ["reference/cli.md", "reference/plans.md", "reference/project-file.md"]
)
def test_a_page_that_only_looks_spends_nothing(reader, model, page):
    reader.follow(page)

    assert model.requests() == []


def test_a_newcomer_is_told_what_is_missing_before_the_question(reader, model):
    command = "switchboard run PLAN.md --usd 1"

    status, no_key = reader.type(f"DEEPSEEK_API_KEY= {command}")
    assert status == 1 and "Set DEEPSEEK_API_KEY" in no_key and "Start?" not in no_key
    status, nameless = reader.type(f"GIT_CONFIG_GLOBAL=/dev/null {command}")
    assert status == 1 and "git config --global user.name" in nameless and "Start?" not in nameless

    reader.ok("echo | tee -a PLAN.md switchboard.toml price.py test_new.py")
    _, red = reader.type(f"{command} --check 'test -e test_new.py'")
    before, _, after = red.partition("Start?")
    assert "sees it: price.py, test_new.py\n" in before
    assert after.endswith("sees it: price.py, test_new.py")
    assert model.requests() == []
