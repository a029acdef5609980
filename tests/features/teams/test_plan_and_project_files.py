"""What `team_create` takes from a plan file, and from switchboard.toml."""

import os

import pytest

from dsh_switchboard.host.agents import View
from tests.support.code import command
from tests.support.teams import recruit

pytestmark = pytest.mark.usefixtures("git_alone")

PLAN = """# Coupons

Prices are in cents.

- [x] Old work
- [ ] Add the endpoint
  Return 201.
  check: `test -e price`
- [ ] Write the manual
  role: Writer

## Validation Commands

- `true`
"""
PROJECT = """setup = "echo set up"
checks = ["echo checked"]
[roles.developer]
prompt = "Keep functions short."
[roles.architect]
model = "scripted/deepseek-pro"
"""


@pytest.fixture
async def captain(world, shop):
    return await world.session("Captain")


async def test_a_plan_gives_the_tasks_their_checks_and_their_members(world, shop, captain, cli):
    shop.write("PLAN.md", "\ufeff" + PLAN.replace("\n", "\r\n"))
    shop.write("spec.md", "The rules")
    members = [recruit("a"), recruit("w", role="writer"), recruit("r", role="Reviewer")]

    created = await captain.call("team_create", name="T", members=members, planFile="PLAN.md")

    assert [(each["taskId"], each["planId"]) for each in created["taskResults"]] == [
        ("t1", "2"),
        ("t2", "3"),
    ]
    first, second = (cli.json("task", "show", "T", each)[0] for each in ("t1", "t2"))
    assert first["checks"] == [command("test -e price"), command("true")]
    assert "Return 201." in first["description"] and "manual" not in first["description"]
    assert (second["assignee"], second["reviewer"], second["dependencies"]) == ("w", "r", ["t1"])
    prompt = "".join(world.actor(created["team"]["members"][0]["sessionId"]).history)
    assert "Prices are in cents." in prompt and str(shop.path / "spec.md") in prompt


async def test_a_task_that_is_too_long_for_a_prompt_can_be_read_whole(world, shop, coders):
    title, details = "Long " * 50 + "title", "细节" * 40_000 + " The end."
    shop.write("PLAN.md", f"- [ ] {title}\n  {details}\n")
    crew = await coders("a", planFile=str(shop.path / "PLAN.md"))

    mail = await crew.mail("a", "Task t1 is on offer")

    assert len(mail) < 12_000 and title in mail and "team_status with taskId t1" in mail
    text, part = "", {"nextOffset": 0}
    while "nextOffset" in part:
        (part,) = (await crew["a"].call("team_status", taskId="t1", offset=part["nextOffset"]))[
            "tasks"
        ]
        text += part["description"]
    assert details in text


async def test_a_wrong_plan_creates_nothing(world, shop, captain, monkeypatch):
    secret = world.root / "secret"
    secret.mkdir()
    (secret / "tasks.md").write_text("- [ ] Hidden", encoding="utf-8")
    (shop.path / "link").symlink_to(secret)
    os.mkfifo(shop.path / "pipe")
    shop.write("PLAN.md", PLAN)
    shop.write("done.md", "- [x] Done")

    async def view(session_id):
        return View.without(secret)

    monkeypatch.setattr(world.dsh.agents, "view", view)
    reasons = {
        "link": "restricted",
        "pipe": "bad-plan",
        "none.md": "not-found",
        "done.md": "bad-plan",
        "PLAN.md": "unknown-member",
    }
    for name, reason in reasons.items():
        refused = await captain.call(
            "team_create", name="T", members=[recruit("a")], isolate=True, planFile=name
        )
        assert refused["reason"] == reason, refused

    assert "PLAN.md, line 9: no member has the role 'writer'" in refused["error"]
    assert not (await captain.call("team_status"))["inTeam"]
    assert "switchboard" not in shop.git("branch")


async def test_the_project_fills_in_only_what_the_call_leaves_out(world, shop, captain, cli):
    shop.write("switchboard.toml", PROJECT)
    members = [{"memberId": "a", "role": "Developer"}, recruit("b", role="developer")]

    created = await captain.call(
        "team_create", name="T", members=members, isolate=True, checks=[command("true")]
    )

    assert """from switchboard.toml: a's prompt; the setup "echo set up".""" in created["note"]
    prompts = [
        "".join(world.actor(each["sessionId"]).history) for each in created["team"]["members"]
    ]
    assert ["Keep functions short." in each for each in prompts] == [True, False]
    (shown,) = cli.json("team", "show", "T")
    assert (shown["setup"], shown["checks"]) == ("echo set up", [command("true")])


async def test_a_dearer_model_in_the_project_still_asks_the_person(shop, captain, cli):
    shop.write("switchboard.toml", PROJECT)
    await captain.call("team_create", name="T", isolate=True)

    dearer = await captain.call("team_add_member", memberId="a", role="architect")
    own = await captain.call(
        "team_add_member", memberId="a", role="architect", model="deepseek-flash"
    )

    assert dearer["reason"] == "needs-approval" and "deepseek-pro" in dearer["escalations"][0]
    assert own["route"]["model"] == "deepseek-flash" and "note" not in own
    assert cli.json("team", "show", "T")[0]["checks"] == [command("echo checked")]


async def test_a_mistake_in_the_project_is_named_by_its_line(shop, captain):
    shop.write("switchboard.toml", "\nsandbox = 'danger-full-access'")

    refused = await captain.call("team_create", name="T", members=[recruit("a")])

    assert refused["reason"] == "bad-config" and "line 2" in refused["error"]
