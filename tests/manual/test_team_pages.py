"""The pages on teams, checks, repositories and the merge queue, followed as a reader would."""

import json
import re

import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import Reply, ToolCall
from tests.manual import agents, pages
from tests.support.repositories import Checkout
from tests.support.runs import bash, task_of

TUTORIALS = {"en": "tutorial/first-team.md", "zh": "tutorial/first-team.zh.md"}
MEMBERS = [{"memberId": "dev", "role": "developer"}, {"memberId": "qa", "role": "reviewer"}]
WITH_TAX = "\n\ndef with_tax(cents):\n    return cents * 120 // 100"


def billed(content):
    return Reply(content, input_tokens=12_000, output_tokens=600)


def given(request, task_id):
    return re.search(f"Task {task_id} is (yours|on offer)", "\n".join(request.inputs))


def script_team(reader, call, *work):
    """Open a chat that forms a team when prompted. `work` has the commands of t1."""
    reader.open_chats("Shop")
    captain = reader.sessions["Shop"]

    def lead(request):
        is_first = not any(each["role"] == "assistant" for each in request.body["messages"])
        return billed(ToolCall("team_create", **call) if is_first else "Done.")

    def do_first_task(request):
        report = ToolCall("team_update_task", taskId="t1", status="completed", output="Added.")
        return billed([bash(" && ".join(work)), report])

    reader.model.script(lambda request: given(request, "t1"), do_first_task)
    reader.model.script(captain.id, lead)
    return captain


@pytest.mark.parametrize("language", TUTORIALS)
def test_the_tutorial_leads_from_a_chat_to_a_merged_branch(reader, model, language):
    # The terminal is open already, and dsh has yet to start.
    reader.ok(f"export DSH_SWITCHBOARD_LANGUAGE={language}")
    reader.environment["DSH_SWITCHBOARD_LANGUAGE"] = language
    task = {"title": "Add with_tax", "assignee": "dev", "reviewer": "qa"}
    captain = script_team(
        reader,
        {"name": "Tax", "isolate": True, "members": MEMBERS, "tasks": [task]},
        agents.adding("price.py", WITH_TAX),
        agents.adding_test("tax", "with_tax(1000)", 1200),
    )
    developer = model.block(lambda request: given(request, "t1"))

    def finish():
        developer.release()
        model.wait_for(lambda request: "All tasks are done: 1 completed" in request.new_text)
        captain.wait_idle()

    reader.follow(TUTORIALS[language], before={"team show": developer.wait, "report": finish})

    assert WITH_TAX in (reader.shop / "price.py").read_text()
    assert json.loads(reader.ok("switchboard team list --json")) == []


def test_the_chinese_tutorial_has_the_same_commands():
    english, chinese = (
        [each.command for block in pages.blocks_of(page) for each in pages.examples_in(block)]
        for page in TUTORIALS.values()
    )
    assert chinese == english


def test_a_team_is_formed_for_a_plan_corrected_and_ended(reader, model):
    call = {"name": "Coupons", "isolate": True, "planFile": "PLAN.md", "budgetUsd": 2}
    script_team(reader, call | {"members": MEMBERS}, *agents.WORK["Add a discount"][0])
    second_task = model.block(lambda request: given(request, "t2"))

    reader.follow("how-to/lead-a-team.md", before={"team show": second_task.wait})

    assert len(Checkout(reader.shop).subjects("switchboard/coupons")) == 2
    assert json.loads(reader.ok("switchboard team list --json")) == []


def test_the_call_in_the_reference_forms_a_team(reader, model):
    page = "reference/teams.md"
    (call,) = (json.loads(each.text) for each in pages.blocks_of(page) if each.language == "json")
    script_team(reader, call)
    developer = model.block(lambda request: given(request, "t1"))

    reader.follow(page, before={"team show": developer.wait})

    assert "Prices are in cents." in developer.requests[0].text


def test_a_task_that_fails_a_check_goes_back_and_then_lands(reader):
    reader.write("FREE.md", "# Free\n\n- [ ] Ignore free items\n")

    reader.follow("reference/checks.md")

    assert "filter(None" in reader.ok("git show switchboard/free:price.py")


def test_two_tasks_that_pass_only_apart_never_land_together(reader, model):
    reader.write("BASKET.md", "# Basket\n\n- [ ] Refuse an empty basket\n- [ ] Print a receipt\n")
    receipt = 'import price\n\n\ndef receipt(prices):\n    return f"Total: {price.total(prices)}"'
    test = (
        "import unittest\nfrom receipt import receipt\n\n\nclass Test(unittest.TestCase):\n"
        '    def test_empty(self):\n        self.assertEqual(receipt([]), "Total: 0")'
    )

    def refuse_empty(request):
        model.wait_for(lambda other: given(other, "t2"))  # Both start from the same commit.
        return bash("sed -i '1a\\    assert prices' price.py")

    def add_receipt(request):
        if not given(request, "t2"):
            return bash("sed -i 's/total(prices)/total(prices or [0])/' receipt.py")
        eventually(lambda: len(Checkout(reader.shop).subjects("switchboard/basket")) == 2)
        return bash(
            f"{agents.adding('receipt.py', receipt)}; {agents.adding('test_receipt.py', test)}"
        )

    def answer(request):
        title, work = {
            "t1": ("Refuse an empty basket", refuse_empty),
            "t2": ("Print a receipt", add_receipt),
        }[task_of(request)]
        return billed(work(request) if request.inputs else f"Commit message: {title}")

    model.script(task_of, answer)

    reader.follow("explanation/merge-queue.md")

    assert "or [0]" in reader.ok("git show switchboard/basket:receipt.py")


def test_a_runs_commit_goes_through_the_repositorys_hook(reader):
    hook = '#!/bin/sh\ngit interpret-trailers --in-place --trailer "Project: shop" "$1"\n'
    reader.write(".git/hooks/commit-msg", hook)
    reader.write("PLAN.md", "# Coupons\n\n- [ ] Document the coupons in README.md\n")
    reader.ok("chmod +x .git/hooks/commit-msg && switchboard run PLAN.md --usd 1 --yes")

    reader.follow("reference/repositories.md")

    assert "Project: shop" in reader.ok("git log -1 switchboard/coupons")
