"""Whom a cap covers, and that only the person lets a session out of one."""

import json

import pytest

from dsh_switchboard.admin import caps
from dsh_switchboard.admin.teams import controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.domains import file_sync
from dsh_switchboard.store.tables.sessions import sessions
from tests.features.teams.test_controls import moved, take_over
from tests.support.money import MILLION, cap, is_held
from tests.support.teams import recruit


@pytest.fixture
def shop(world):
    """A repository with a subfolder and a worktree."""
    git = world.root / "shop" / ".git"
    for folder in (git / "worktrees" / "fix", git.parent / "web", world.root / "fix"):
        folder.mkdir(parents=True)
    (git / "worktrees" / "fix" / "commondir").write_text("../..")
    (world.root / "fix" / ".git").write_text(f"gitdir: {git}/worktrees/fix")


@pytest.mark.parametrize("scope", [None, "project"])
@pytest.mark.parametrize("target", ["Web", "fix", "{}/shop/web/", "{}/shop", "{}/fix"])
async def test_a_folder_or_a_path_stands_for_its_project(world, shop, spend, target, scope):
    inside = [await world.session(project=each) for each in ("shop/web", "fix")]
    target = target.format(world.root)

    said = await cap(world, target, 1, scope=scope)
    await spend(inside[0], MILLION)

    assert "project shop is" in said and "all of it is covered" in said
    assert all(map(is_held, inside))
    assert await caps.remove(world.person, target, scope) == "Removed the cap on project shop."


async def test_a_relative_path_is_from_where_the_command_runs(world, shop, cli):
    said = cli.ok("cap", "set", "..", "--usd", "1", cwd=world.root / "shop" / "web")

    assert "project shop is" in said and "covers nobody yet" in said


async def test_a_cap_that_would_cover_nobody_is_refused_or_says_so(world):
    session = await world.session("Visitor", project="blog")
    await world.store.write(lambda tx: tx.execute(sessions.update().values(role="peer")))

    for target, scope, words in (
        ("", None, "target is empty"),
        (" ", "project", "target is empty"),
        ("shpo", None, "is called shpo"),
        (f"{world.root}/missing", "project", "is called"),
        ("~nobody-at-all/x", "project", "is called"),
    ):
        with pytest.raises(Refusal, match=words):
            await cap(world, target, 1, scope=scope)
    assert "covers nobody yet" in await cap(world, "shpo", 1, scope="project")
    assert "covers nobody yet" in await cap(world, session.id, 1)


async def test_a_folder_in_two_projects_is_refused(world, shop):
    (world.root / "blog" / ".git").mkdir(parents=True)
    for each in ("shop/web", "blog/web"):
        await world.session(project=each)

    with pytest.raises(Refusal, match="project blog, project shop"):
        await cap(world, "web", 1)


async def test_a_name_means_the_live_team_and_the_list_gives_ids(world, team, cli):
    old = await team("a")
    await cap(world, "T", 1)
    await old.captain.call("team_delete")
    new = await team("a")

    assert f"its own cap, team:{old.id}" in await cap(world, "T", 2)

    limits = {row["key"]: row["limit"] for row in cli.json("cap", "list")}
    assert limits == {old.id: 1, new.id: 2} and f"team:{old.id}" in cli.ok("cap", "list")
    await caps.remove(world.person, f"team:{old.id}", None)
    assert [row["key"] for row in cli.json("cap", "list")] == [new.id]


def test_dropping_a_period_is_said_and_a_fraction_of_a_cent_is_shown(cli):
    assert "no longer" not in cli.ok("cap", "set", "all", "--usd", "1", "--per", "day")

    assert "add --per day" in cli.ok("cap", "set", "all", "--usd", "0.004")
    assert "$0.0040" in cli.ok("cap", "list")


TEAM_EXITS = {
    "leaves": lambda crew, member: member.call("team_remove_member", memberId="v"),
    "is removed": lambda crew, member: crew.captain.call("team_remove_member", memberId="v"),
    "is disbanded": lambda crew, member: crew.captain.call("team_delete"),
    "the person removes": lambda crew, member: controls.remove(crew.world.person, "T", "v"),
    "the person ends": lambda crew, member: controls.end(crew.world.person, "T"),
}


async def enlist(world, crew):
    member = await world.session()
    assert (await crew.captain.call("team_add_member", **recruit("v", sessionId=member.id)))["ok"]
    return member


@pytest.mark.parametrize("way", TEAM_EXITS)
async def test_only_the_person_takes_a_member_out_of_a_teams_cap(world, spend, team, way):
    crew = await team("a")
    member = await enlist(world, crew)
    await cap(world, "T", 1)

    await TEAM_EXITS[way](crew, member)
    await spend(member, MILLION)

    assert is_held(member) == ("person" not in way)


async def test_a_captain_whose_team_is_taken_over_stays_under_its_cap(world, spend, team):
    crew, heir = await team("a"), await world.session()
    await cap(world, "T", 1)

    await take_over(world, heir)
    await spend(crew.captain, MILLION)

    assert is_held(crew.captain) and is_held(heir)


async def test_the_persons_hand_over_binds_nobody(world, spend, team):
    crew = await team("a")
    heir = await enlist(world, crew)
    await cap(world, "T", 1)

    await controls.hand_over(world.person, "T", heir.id)
    await controls.end(world.person, "T")
    for each in (heir, crew.captain):
        await spend(each, MILLION)

    assert not (is_held(heir) or is_held(crew.captain))


async def test_a_member_takes_its_own_cap_to_a_new_captain(world, spend, team):
    crew, heir = await team("a"), await world.session()
    await cap(world, crew["a"].id, 1)

    await take_over(world, heir)
    member = await moved(world, heir, "a")
    await spend(member, MILLION)

    assert member.id != crew["a"].id and is_held(member)


@pytest.mark.parametrize("way", ["taken", "given in the file", "released in the file", "person"])
async def test_only_the_person_takes_an_owner_out_of_a_domains_cap(world, spend, way):
    path, allowed = world.root / "domains.json", {"rules": {"force_claim": "allow"}}
    await world.configure(domains={"domains_file": path}, approval=allowed)
    owner, other = await world.session(), await world.session()
    await owner.call("claim_domain", domain="docs")
    await cap(world, "docs", 1)

    if way == "taken":
        assert (await other.call("claim_domain", domain="docs", force=True))["ok"]
    elif way == "person":
        assert (await world.as_person("release_domain", domain="docs"))["ok"]
    else:
        owners = {"shop:docs": {"sessionId": other.id}} if "given" in way else {}
        path.write_text(json.dumps({"owners": owners}))
        await file_sync.sync(world.hub)
    await spend(owner, MILLION)

    assert is_held(owner) == (way != "person")
