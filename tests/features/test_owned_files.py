"""Claiming paths, and what follows from it outside the host."""

import time

import pytest

from dsh_switchboard.features.domains import owned_files
from dsh_switchboard.host.edits import ShellRun
from dsh_switchboard.services.domains import edit_rules
from tests.entrypoints.test_board_views import press, read
from tests.support.teams import task


async def owner_of(world, path):
    found = await world.store.read(edit_rules.foreign, "shop", [], [path])
    return found[0][0].name if found else None


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (["api/"], ["web/"], None),
        (["api"], ["web"], None),
        (["*.py"], ["*.md"], None),
        (["/src/api/"], ["/src/api2/", "/src/a.py"], None),
        (["/src/", "!/src/api/"], ["/src/api/"], None),
        (["/src/**/*.py"], ["/src/**/*.ts"], None),
        (["/src/"], ["src/**"], "overlap"),
        (["/src/api/"], ["/src/"], "overlap"),
        (["/src/api/"], ["."], "overlap"),
        (["*.md"], ["/src/"], "overlap"),
        (["/src/**/*.py"], ["/src/api/"], "overlap"),
        (["/src/"], ["/src/api/", "/docs/"], "overlap"),
        (["/src/*/api/"], ["/src/shop/*/"], "overlap"),
        (["/src/test_*"], ["/src/*_api.py"], "overlap"),
        (["/src/v1.2"], ["/src/**/*.py"], "overlap"),
        (["/src/*/api/"], ["/src/*/web/"], None),
        (["lib/"], ["app/"], "overlap"),
        (["/src/"], ["/src/api/"], "inside"),
        (["/src/"], ["/src/*.py"], "inside"),
        (["*.md"], ["/README.md"], "inside"),
        (["文档/"], ["文档/接口/"], "inside"),
    ],
)
async def test_claims_that_overlap_are_refused_and_name_the_other(world, first, second, verdict):
    a, b = await world.session(), await world.session()
    (world.root / "shop/app/lib").mkdir(parents=True)
    (world.root / "shop/app/lib/real.c").touch()
    assert (await a.call("claim_domain", domain="first", paths=first))["paths"] == first

    receipt = await b.call("claim_domain", domain="second", paths=second)

    assert receipt.get("overlaps") == (verdict and "shop:first")
    assert (verdict or "") in receipt.get("error", "")
    assert (await b.call("list_domain_owners"))["count"] == (1 if verdict else 2)


async def test_a_narrower_claim_needs_the_wider_owner_or_the_person(world, cli):
    wide, narrow = await world.session(), await world.session()
    await wide.call("claim_domain", domain="all", paths=["/src/"])

    asked = await narrow.call("claim_domain", domain="api", paths=["/src/api/"], force=True)
    assert await owner_of(world, "src/api/a") == "all"
    cli.ok("approve", asked["approvalId"])
    await narrow.call("claim_domain", domain="api", paths=["/src/api/"], force=True)
    cli.ok("domain", "claim", "web", narrow.id, "--path", "/src/web/", "--path", "!*.md")
    await wide.call("create_domain_session", domain="db", task="Go", paths=["/src/db/"])
    assert (await wide.call("claim_domain", domain="all", paths=["/src/", "/bin/"]))["ok"]

    paths = ("src/api/a", "src/web/a", "src/web/a.md", "src/db/a", "src/a")
    assert [await owner_of(world, each) for each in paths] == ["api", "web", "all", "db", "all"]
    assert (await narrow.call("claim_domain", domain="api", paths=["/src/api/v1/", "/t/"]))["ok"]
    assert not (await narrow.call("claim_domain", domain="api", paths=["/src/api/"]))["ok"]
    await narrow.call("release_domain", domain="api")
    await narrow.call("claim_domain", domain="api")
    assert await owner_of(world, "src/api/a") == "all"


@pytest.mark.parametrize("paths", ['[" ./src/api/ "]', "./src/api/", ["\ufeff/src/api/\r\n"]])
async def test_paths_are_read_as_models_write_them(world, paths):
    receipt = await (await world.session()).call("claim_domain", domain="api", paths=paths)

    assert receipt["paths"] == ["/src/api/"]


@pytest.mark.parametrize(
    "path", ["../x", "src\\api", "C:/x", "[", "[z-a]", "#a", "!a", "*a*a*a*a*b", "a\nb", "{root}/a"]
)
async def test_a_pattern_that_would_own_nothing_is_refused(world, path):
    me = await world.session()

    receipt = await me.call("claim_domain", domain="api", paths=[path.format(root=me.state.cwd)])

    assert receipt["reason"] == "invalid-argument"


async def test_an_absent_owner_shows_in_the_refusal_and_the_person_can_release(world):
    owner = await world.session("Payments")
    await owner.call("claim_domain", domain="pay", paths=["pay/"])
    await owner.unload()

    await world.eventually(lambda: "is offline" in world.dsh.edits.rules.claims["shop"][0].refusal)
    assert "Nobody can edit the files of shop:pay" in await read(world)
    await press(world, "release", "shop:pay")
    assert world.dsh.edits.rules.claims == {}


async def test_a_disk_that_ignores_case_is_noticed(world, monkeypatch):
    monkeypatch.setattr("pathlib.Path.samefile", lambda a, b: str(a).lower() == str(b).lower())

    await (await world.session()).call("claim_domain", domain="pay", paths=["pay/"])

    assert [root.ignores_case for root in world.dsh.edits.rules.roots] == [True]
    other = await (await world.session()).call("claim_domain", domain="a", paths=["PAY/"])
    assert other["overlaps"] == "shop:pay"


async def test_the_narrowest_claim_wins_and_then_the_oldest(world, pass_time):
    me = await world.session()
    await me.call("claim_domain", domain="all", paths=["/src/"])
    await me.call("claim_domain", domain="api", paths=["/src/api/"])
    await me.call("release_domain", domain="all")
    await me.call("claim_domain", domain="v1", paths=["/src/api/v1/"])
    await pass_time(1000)
    later = await me.call("claim_domain", domain="a", paths=["tests/"])

    assert [await owner_of(world, f"src/api/{it}/x") for it in ("v1", "tests")] == ["v1", "api"]
    assert "No file matches tests/" in later["warnings"][0]


async def test_a_worktree_that_a_session_moves_to_is_covered(world, shop):
    owner, stranger = await world.session(), await world.session()
    await owner.call("claim_domain", domain="pricing", paths=["/price"])
    shop.git("worktree", "add", ".wt/g")

    await stranger.move_to(shop.path / ".wt/g")

    def rule_in_the_worktree():
        found = edit_rules.locate(world.dsh.edits.rules, str(shop.path / ".wt/g/price"))
        return found and found[2]

    # The new worktree is listed on a thread, which `settle` does not wait for.
    assert (await world.eventually(rule_in_the_worktree)).owner == owner.id


async def test_a_stranger_is_not_blamed_for_the_owners_work_or_for_ignored_files(world):
    owner, stranger, shop = await world.session(), await world.session(), world.root / "shop"
    await owner.call("claim_domain", domain="all", paths=["."])
    began = time.time() * 1000
    for name in ("edited", "built", "named", "a.log"):
        (shop / name).write_text("1")
    (shop / ".gitignore").write_text("*.log\n.gitignore\n")
    run = {"lineage": [stranger.id], "root": world.dsh.edits.rules.roots[0], "began_at": began}

    for more in ({"alongside": [owner.id]}, {"edited": ["edited"]}):
        await owned_files.after_shell(world.hub, ShellRun(command="touch named", **run, **more))

    told = [text.partition("command changed ")[2].partition(". ")[0] for text in stranger.inbox]
    assert told == ["named", "built, named"]


async def test_the_merge_queue_turns_down_a_change_to_anothers_files(world, shop, coders):
    owner = await world.session("Pricing")
    await owner.call("claim_domain", domain="pricing", paths=["/price"])
    crew = await coders("a", [task("a")])
    await crew.captain.call("claim_domain", domain="docs", paths=["*.md"])

    await crew.do("a", "t1", {"price": "2\n", "a.md": "Words"})
    back = await crew.mail("a", "is back")
    assert "It changes price. That belongs to the domain shop:pricing" in back
    await crew.hand_in("a", "t1", {"price": "1\n"})

    await crew.until("t1", status="completed")
    assert shop.git("diff", "--name-only", "main", crew.branch) == "a.md"
