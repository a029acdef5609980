"""A dsh captain, a Claude Code developer and a Codex reviewer, with nobody typing."""

import re

from dsh_switchboard.harness.chat import ToolCall
from dsh_switchboard.harness.waiting import eventually
from tests.dsh.test_teams import create, heard
from tests.support.code import command
from tests.support.teams import recruit, task


def test_a_task_goes_through_a_rejection_and_a_halt_to_the_branch(clients, new_dsh, bubblewrap):
    shop, cli = clients.repository, clients.cli
    shop.commit("Start", {"README": "Shop\n"})
    captain = new_dsh(home=clients.home).session(shop.path)
    developer, reviewer = clients.open("claude-code"), clients.open("codex")
    verdicts, state = iter(["reject", "approve"]), {"file": "draft"}

    def develop(request):
        text = request.new_text
        if copy := re.search(r"Work in (\S+), which", text):
            state["copy"] = copy[1]
        if "Task t1 is back" in text:
            state["file"] = "final"
            state["halt"] = cli.ok("pause", "all", "--halt")
        if re.search("Task t1 is (yours|back)|Carry on with", text):
            return developer.edit(f"{state['copy']}/{state['file']}")
        if "File created" in text:
            return ToolCall("team_update_task", taskId="t1", status="completed")
        return None

    def review(request):
        if "Review t1," in request.new_text:
            return ToolCall("team_review_task", taskId="t1", verdict=next(verdicts), notes="More")
        return None

    developer.script, reviewer.script = develop, review
    members = [recruit("dev", sessionId=developer.id), recruit("rev", sessionId=reviewer.id)]
    plan = [task("dev", reviewer="rev")]
    create(captain, members, plan, isolate=True, checks=[command("test -e draft")])

    eventually(lambda: "halt" in state, 120)
    eventually(lambda: "because of the halt" in developer.screen)
    assert not list(shop.path.rglob("final"))
    cli.ok("resume", "all")
    eventually(lambda: heard(captain, "All tasks are done: 1 completed"), 120)

    assert shop.git("ls-tree", "--name-only", "switchboard/t").split() == [
        "README",
        "draft",
        "final",
    ]
    spenders = {row["id"] for row in cli.json("cost", "--by", "session") if row["usd"]}
    assert spenders == {captain.id, developer.id, reviewer.id}
