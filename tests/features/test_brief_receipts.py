"""Receipts that repeat themselves keep the replaced suites' keys, unless asked to be brief."""

import json

from tests.support.teams import recruit, task


async def test_a_brief_list_of_sessions_says_each_thing_once(world):
    me, owner = await world.session("Me"), await world.session("Owner")
    for domain in ("api", "web"):
        await owner.call("claim_domain", domain=domain)
    await owner.call("set_domain_state", state="paused", domain="web")

    whole = await me.call("list_domain_sessions")
    brief = await me.call("list_domain_sessions", brief=True)

    rows = {row["title"]: row for row in brief["sessions"]}
    assert rows["Me"].keys() == {"sessionId", "title", "cwd", "you"}
    assert rows["Owner"]["owns"] == ["shop:api", "shop:web"]
    assert [hit["key"] for hit in rows["Owner"]["pausedByScopes"]] == ["shop:web"]
    assert len(json.dumps(brief)) < len(json.dumps(whole)) / 3
    assert whole.keys() == {"ok", "count", "declarations", "domainState", "self", "sessions"}


async def test_a_brief_new_team_names_each_member_and_task_once(world):
    captain = await world.session("Captain")
    tasks = [task("a"), task()]

    made = await captain.call(
        "team_create", name="T", members=[recruit("a")], tasks=tasks, brief=True
    )

    assert made["team"].keys() == {"teamId", "name"}
    assert json.dumps(made).count(made["memberResults"][0]["member"]["sessionId"]) == 1
    assert [each["ok"] for each in made["taskResults"]] == [True, True]


async def test_the_lean_profile_is_brief_unless_told_otherwise(world):
    await world.configure(tools={"profile": "lean"})
    me = await world.session("Me")

    assert "domainState" not in await me.call("list_domain_sessions")
    assert "domainState" in await me.call("list_domain_sessions", brief=False)
