"""Real Claude Code and Codex as members that a captain in dsh's chat has started."""

import re

import pytest

from dsh_switchboard.harness.chat import ToolCall
from dsh_switchboard.harness.waiting import eventually
from tests.dsh.test_teams import heard
from tests.support.cli import Cli
from tests.support.code import command
from tests.support.launched import inherited_logins, set_up_user
from tests.support.prefixes import first_requests
from tests.support.repositories import Repository
from tests.support.runs import bash
from tests.support.teams import recruit, task


@pytest.fixture
def shop(scratch):
    made = Repository(scratch / "shop")
    made.commit("Start", {"README": "Shop\n"})
    return made


@pytest.fixture
def host(new_dsh, bridge, scratch, shop, bubblewrap, monkeypatch):
    for name in inherited_logins():
        monkeypatch.delenv(name)
    return new_dsh(env=set_up_user(scratch / "user", bridge, shop.path), as_shipped=True)


def form(host, captain, members, tasks, **more):
    """Form a team, and allow each client as the person is asked."""
    call = captain.start_call("team_create", name="T", members=members, tasks=tasks, **more)
    for _member in members:
        dialog = host.approval()
        assert "another provider" in dialog.request["reason"]
        dialog.allow()
    return {each["id"]: each["sessionId"] for each in call.result(60)["team"]["members"]}


def test_a_task_is_reviewed_and_lands_through_a_halt_and_a_kill_of_dsh(host, shop, model):
    cli, captain, verdicts = Cli(host.environment()), host.session(shop.path), ["approve", "reject"]
    done = ToolCall("team_update_task", taskId="t1", status="completed")

    def develop(request):
        if request.inputs:
            return bash(f"touch {'final' if 'is back' in request.text else 'draft'}; echo Touched")
        return ToolCall(done.name, **done.arguments) if "Touched" in request.new_text else None

    def review(request):
        if "Review t1," in request.new_text:
            return ToolCall("team_review_task", taskId="t1", verdict=verdicts.pop(), notes="More")
        return None

    def has_touched(request):
        return request.provider == "claude-code" and "Touched" in request.new_text

    model.script(lambda request: request.provider == "claude-code", develop)
    model.script(lambda request: request.provider == "codex", review)
    members = [recruit("dev", agent="claude-code"), recruit("rev", agent="codex")]
    with model.block(has_touched) as held:
        plan = [task("dev", reviewer="rev")]
        ids = form(host, captain, members, plan, isolate=True, checks=[command("test -e draft")])
        held.wait(90)
        # A halt on the captain's session covers its members.
        assert "Halted" in cli.ok("pause", captain.id, "--scope", "session", "--halt")
        cli.ok("resume", captain.id, "--scope", "session")
        eventually(lambda: len(held.requests) == 2, 90)
        host.kill()
    captain = host.restart().open(captain.id)

    eventually(lambda: heard(captain, "All tasks are done: 1 completed"), 120)
    assert shop.git("ls-tree", "--name-only", "switchboard/t").split() == [
        "README",
        "draft",
        "final",
    ]
    for client in ("claude-code", "codex"):
        assert len({it.session_id for it in model.requests() if it.provider == client}) == 1
    of_members = model.requests(lambda request: request.provider != "scripted")
    assert [it.new_text for it in of_members if not (it.inputs or has_touched(it))] == []
    assert all("t1" in it.new_text for it in first_requests(of_members))
    spenders = {row["id"] for row in cli.json("cost", "--by", "session") if row["usd"]}
    assert spenders == {captain.id, ids["dev"], ids["rev"]}
    assert "Touched" in str(captain.call("session_read", sessionId=ids["dev"]))
    assert captain.call("team_delete")["ok"]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_in_a_shared_checkout_it_waits_for_mail_and_keeps_off_anothers_files(
    host, shop, model, agent
):
    captain, owner = host.session(shop.path), host.session(shop.path)
    assert owner.call("claim_domain", domain="api", paths=["api/"])["ok"]
    steps = [
        ToolCall("write", file_path=str(shop.path / "api" / "new"), content="x"),
        ToolCall("write", file_path=str(shop.path / "free"), content="x"),
        ToolCall("team_wait", timeoutSeconds=25),
        ToolCall("team_update_task", taskId="t1", status="completed"),
    ]

    def is_members(request):
        return request.provider == agent

    model.script(is_members, lambda _: steps.pop(0) if steps else None)
    form(host, captain, [recruit("dev", agent=agent)], [task("dev")])
    eventually(lambda: "waiting" in str(captain.call("team_status")), 90)

    captain.call("team_send_message", to="dev", text="Use euros.")

    eventually(lambda: heard(captain, "All tasks are done: 1 completed"), 90)
    eventually(lambda: shop.git("status", "--porcelain", "--ignored") == "?? free")
    last = model.requests(is_members)[-1].text
    assert re.search(r"Not changed: api/new", last) and last.count("Use euros.") == 1
    assert len(model.requests(is_members)) == 4
