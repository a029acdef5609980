"""A project is its repository, and a session is followed into the directory where it works."""

import shutil

import pytest

from dsh_switchboard.admin import controls, overview
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.mail.delivery import Delivery
from dsh_switchboard.services.sessions import roster
from tests.support.fuzzing import ODD_TEXTS
from tests.support.repositories import Repository


@pytest.fixture
def shop(shop):
    shop.git("worktree", "add", str(shop.path.with_name("shop-refunds")))
    return shop


async def project_of(world, session):
    return (await world.store.read(roster.get, session.id)).project


def is_held(session):
    return session.node.dsh.holds.is_held(session.id)


async def test_a_halt_of_a_project_reaches_its_subfolders_and_worktrees(world, shop):
    inside = [await world.session(project=each) for each in ("shop/server", "shop-refunds")]
    outside = await world.session(project="blog")

    await controls.set_state(world.person, "paused", "shop", halt=True)

    assert [is_held(each) for each in (*inside, outside)] == [True, True, False]


async def test_the_setting_wins_also_in_a_worktree_of_the_directory_that_it_names(world, shop):
    await world.configure(projects={str(shop.path): "Store"})

    assert await project_of(world, await world.session(project="shop-refunds")) == "store"


async def test_two_repositories_with_one_name_are_two_projects_but_two_clones_are_one(world):
    for place, url in (("home", "git@host:a/api.git"), ("work", "x"), ("b", "https://host/a/api")):
        Repository(world.root / place / "api").git("remote", "add", "origin", url)
    first, second, clone = [await world.session(project=f"{p}/api") for p in ("home", "work", "b")]

    keys = [(await each.call("claim_domain", domain="auth"))["key"] for each in (first, second)]
    await second.call("session_send", targetSessionId=first.id, text="Hello")
    await clone.call("session_send", targetSessionId=first.id, text="Hello")
    await controls.set_state(world.person, "paused", "api", halt=True)

    assert keys == ["api:auth", "work-api:auth"]
    assert [is_held(each) for each in (first, second, clone)] == [True, False, True]
    assert [" in project work-api]" in text for text in first.inbox] == [True, False]
    assert "in project" not in first.inbox[1]


async def test_a_subfolders_name_is_no_project_to_pause(world, shop):
    server = await world.session(project="shop/server")

    with pytest.raises(Refusal, match="No domain, session, team or project is called"):
        await controls.set_state(world.person, "paused", "server", halt=True)
    told = await server.call("set_domain_state", state="paused", scope="project", domain="server")

    assert told["hint"] == "No session is in a project called server."


async def test_a_claim_is_checked_where_the_session_has_moved_to(world, shop):
    session = await world.session()
    shop.write("only-in-main", "")
    (world.root / "shop-refunds" / "refunds.py").touch()

    await session.move_to(world.root / "shop-refunds")

    assert (await session.call("verify_claim", type="file", target="refunds.py"))["verified"]
    assert not (await session.call("verify_claim", type="file", target="only-in-main"))["verified"]


async def test_mail_waits_for_a_directory_that_has_gone_and_everyone_is_told(world):
    sender, stranded = await world.session(), await world.session(project="blog")
    (world.root / "blog").rmdir()

    sent = await sender.call("session_send", targetSessionId=stranded.id, text="Hello")

    assert sent["delivered"] == "queued" and "blog has gone" in sent["note"]
    assert "blog has gone" in await world.store.read(overview.as_text)
    (world.root / "blog").mkdir()
    await world.hub.get(Delivery).sweep()
    await world.eventually(lambda: stranded.inbox)


async def test_senders_hear_that_dsh_has_moved_a_session_out_of_a_lost_worktree(world, shop):
    sender, moved = await world.session(), await world.session()
    await moved.move_to(world.root / "shop-refunds")
    shutil.rmtree(world.root / "shop-refunds")

    await moved.move_to(shop.path)

    sent = await sender.call("session_send", targetSessionId=moved.id, text="Hello")
    assert f"dsh moved it to {shop.path}" in sent["note"]


async def test_an_outsize_name_is_refused_on_either_database(world, cli):
    me, name = await world.session(), ODD_TEXTS[-1]

    paused = await me.call("set_domain_state", scope="project", domain=name, state="paused")
    capped = cli.run("cap", "set", name, "--usd", "5", "--scope", "project")

    assert (paused["reason"], "at most 255" in capped.stderr) == ("too-large", True)
