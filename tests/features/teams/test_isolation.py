"""Isolated teams, on repositories as people have them. The sandbox is tested in real dsh."""

import re
import shutil

import anyio
import pytest

from dsh_switchboard.admin.teams import controls, task_controls
from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams.jobs import runner
from dsh_switchboard.services.sessions import projects
from tests.support.code import command
from tests.support.repositories import Repository
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("git_alone")


def state_of(repository):
    return [repository.git(*each) for each in (["status", "--porcelain", "-b"], ["ls-files", "-s"])]


async def test_tasks_land_in_order_and_the_checkout_is_untouched(shop, coders, cli):
    shop.commit("Include", {".worktreeinclude": ".env\n"})
    shop.write(".env", "KEY=1")
    shop.write("price", "mine\n")
    before = state_of(shop)
    plan = [task("a", title="添加"), task("b", "t1"), task("a", "t2", title="Look")]
    crew = await coders("a b", plan, setup="echo x >> deps", checks=[command("test -f .env")])
    assert "without the uncommitted changes" in crew.receipt["note"]

    await crew.mail("a", "Task t1")
    Repository(crew.copy("a")).git("add", "--force", ".env")
    await crew.hand_in("a", "t1", {"one": "1"})
    await crew.mail("b", "Task t2")
    assert (crew.copy("b") / "one").exists()
    await crew.hand_in("b", "t2", {"two": "2"})
    await crew.do("a", "t3")

    assert "holds t1, t2. Merge it with `git -C" in await crew.mail("captain", "All tasks are done")
    assert (crew.copy("a") / "deps").read_text() == "x\n"
    assert shop.subjects(crew.branch)[:3] == ["Work (t2)", "添加 (t1)", "Include"]
    assert shop.git("diff", "--name-only", "main", crew.branch).split() == ["one", "two"]
    assert shop.git("log", "-1", "--format=%an %cn", crew.branch) == "作者 作者"
    assert shop.git("rev-parse", crew.branch) in cli.ok("task", "show", "T", "t2")
    assert crew.branch in cli.ok("team", "show", "T")
    await crew.captain.call("team_delete")
    assert state_of(shop) == before
    assert not crew.copy("a").parents[1].exists()
    assert shop.git("for-each-ref", "refs/switchboard") == ""


async def test_a_conflict_goes_back_and_its_markers_cannot_land(shop, coders):
    crew = await coders("a b", [task("a"), task("b")])
    await crew.mail("b", "Task t2")
    await crew.do("a", "t1", {"price": "2\n"})
    await crew.until("t1", status="completed")

    await crew.hand_in("b", "t2", {"price": "3\n"})
    await crew.mail("b", "conflicts with switchboard/t in: price")
    assert "<<<<<<<" in (crew.copy("b") / "price").read_text()
    await crew.hand_in("b", "t2")
    await crew.mail("b", "still have conflict markers: price")
    await crew.hand_in("b", "t2", {"price": "5\n"})

    await crew.until("t2", status="completed")
    assert shop.git("show", f"{crew.branch}:price") == "5"


async def test_work_that_did_not_land_is_kept(world, shop, coders):
    crew = await coders("a b", [task("a", reviewer="captain"), task("b")])
    await crew.do("a", "t1", {"in-review": "1"})
    assert "review is a copy with this work" in await crew.mail("captain", "Review t1")
    await crew.mail("b", "Task t2")
    (crew.copy("b") / "half-done").write_text("1")

    said = await controls.end(world.person, "T")

    kept = shop.git("for-each-ref", "--format=%(refname)", "refs/switchboard").split()
    files = {name for ref in kept for name in shop.git("diff", "--name-only", "main", ref).split()}
    assert files == {"in-review", "half-done"} and all(ref in said for ref in kept)


async def test_the_person_may_commit_to_check_out_and_delete_the_branch(shop, coders):
    crew = await coders("a", [task("a"), task("a", "t1")])
    shop.git("switch", crew.branch)
    shop.commit("Mine", {"mine": "1"})
    before = state_of(shop)

    await crew.do("a", "t1", {"one": "1"})
    assert "is checked out in" in (await crew.until("t1", cause="merging", stalled=True))["why"]
    assert state_of(shop) == before
    shop.git("switch", "main")
    await crew.until("t1", status="completed")
    shop.git("branch", "-D", crew.branch)
    await crew.do("a", "t2", {"two": "2"})

    await crew.until("t2", status="completed")
    assert shop.subjects(crew.branch) == ["Work (t2)", "Work (t1)", "Mine", "Start"]


async def test_a_copy_that_was_removed_is_made_again(shop, coders):
    crew = await coders("a", [task("a")])
    await crew.mail("a", "Task t1")
    shutil.rmtree(crew.copy("a").parents[1])

    await crew.hand_in("a", "t1")
    await crew.mail("a", "Your copy was removed")
    await crew.hand_in("a", "t1", {"one": "1"})

    assert (await crew.until("t1", status="completed"))["commits"]
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize("kind", ["detached", "worktree", "subfolder", "shallow", "hooks"])
async def test_a_task_lands_in_an_unusual_checkout(world, shop, coders, kind):
    project, repository = "shop", shop
    (shop.path / "服务 端").mkdir()
    shop.commit("Second", {"服务 端/app": "1"})
    if kind == "detached":
        shop.git("switch", "--detach")
    elif kind == "worktree":
        shop.git("worktree", "add", "--detach", str(world.root / (project := "a 分支")))
    elif kind == "subfolder":
        project = "shop/服务 端"
    elif kind == "shallow":
        shop.git("clone", "--depth=1", f"file://{shop.path}", str(world.root / (project := "flat")))
        repository = Repository(world.root / project)
    else:
        shutil.copy(shutil.which("true"), shop.path / ".git/hooks/pre-commit")
        shutil.copy(shutil.which("false"), shop.path / ".git/hooks/reference-transaction")
    crew = await coders("a", [task("a"), task("a", "t1")], project=project, name="退款 / v2..")

    await crew.do("a", "t1", {"one": "1"})
    await crew.do("a", "t2", {"two": "2"})

    await crew.until("t2", status="completed")
    inner = "服务 端/" * (kind == "subfolder")
    assert repository.git("show", f"switchboard/退款-v2:{inner}one") == "1"
    assert ("hooks: pre-commit" in crew.receipt["note"]) == (kind == "hooks")


@pytest.mark.parametrize(
    ("kind", "reason", "words"),
    [
        ("folder", "not-a-repository", "not in a git checkout"),
        ("empty", "no-commit", "no commit"),
        ("nameless", "no-git-identity", "user.name"),
        ("keyless", "cannot-sign", "user.signingKey is not set"),
        ("filter", "unsupported-repository", "the filter crypt"),
        ("holds the copies", "unsupported-repository", "XDG_DATA_HOME"),
        ("read-only", "restricted", "cannot write"),
    ],
)
async def test_what_cannot_work_is_refused_before_anything_starts(
    world, shop, monkeypatch, kind, reason, words
):
    captain = await world.session(project=kind if kind in ("folder", "empty") else "shop")
    if kind == "empty":
        Repository(world.root / kind)
    elif kind == "nameless":
        shop.git("config", "--unset", "user.email")
    elif kind == "keyless":
        shop.git("config", "commit.gpgSign", "true")
        shop.git("config", "gpg.format", "ssh")
    elif kind == "filter":
        shop.write(".git/info/attributes", "*.key filter=crypt\n")
    elif kind == "holds the copies":
        monkeypatch.setenv("XDG_DATA_HOME", str(shop.path / ".local"))
    elif kind == "read-only":
        captain.state.permission = kind

    refused = await captain.call("team_create", name="T", isolate=True)

    assert (refused["reason"], words in refused["error"]) == (reason, True)
    assert not (await captain.call("team_status"))["inTeam"]
    assert shop.git("branch", "--list", "switchboard/*") == ""


async def test_teams_formed_at_once_with_a_taken_name_get_a_branch_each(world, shop):
    shop.git("branch", "switchboard/t")
    names = set()

    async def form(captain):
        names.add((await captain.call("team_create", name="T", isolate=True))["team"]["branch"])

    captains = [await world.session() for _ in range(2)]
    async with anyio.create_task_group() as forming:
        for captain in captains:
            forming.start_soon(form, captain)

    assert names == {"switchboard/t-2", "switchboard/t-3"}


async def test_a_failing_setup_is_a_stall_that_ends_by_itself(shop, coders):
    gate = shop.path / "ready"
    crew = await coders(
        "a", [task()], setup=f"touch half; test -f {gate} || {{ echo no network; exit 1; }}"
    )

    assert "no network" in (await crew.until("t1", stalled=True))["why"]
    gate.touch()

    await crew.do("a", "t1", {"one": "1"})
    await crew.until("t1", status="completed")
    assert shop.git("for-each-ref", "refs/switchboard/*/1-a-*") == ""


async def test_a_captain_that_claims_a_task_gets_a_copy(shop, coders):
    crew = await coders("a", [task("captain")])

    claimed = await crew.captain.call("team_claim_task", taskId="t1")

    (copy,) = places.copies_directory().glob(f"{crew.id}/0-captain/work")
    assert str(copy) in claimed["note"] and "Nothing confines" in claimed["note"]
    assert crew.world.dsh.agents.writable[crew.id] == {crew.captain.id: str(copy.parent)}
    assert projects.usual_name(crew.world.hub.settings, str(copy)) == "shop"


async def test_a_task_lands_once_whichever_command_a_job_is_cut_off_after(
    world, shop, coders, monkeypatch
):
    monkeypatch.setattr(runner, "FIRST_RETRY_SECONDS", 0)
    crew = await coders("a", [task("a")], checks=[command("true")])
    await crew.mail("a", "Task t1")
    shop.commit("Theirs", {"theirs": "1"})  # With this, the work has to be merged.
    shop.git("branch", "--force", crew.branch, "main")
    cut_after = set()

    async def lose_each_reply_once(call):
        result, ran = await call(), world.dsh.commands.ran[-1]
        words = (word for word in ran.argv[1:] if re.fullmatch("(?!bash)[a-z][a-z-]+", word))
        step = (next(words, "a script"), ran.cwd)
        if step not in cut_after and ".new" not in ran.cwd:  # Each draft has a new name.
            cut_after.add(step)
            raise Refusal("cancelled", "The sidecar was killed")
        return result

    world.dsh.faults["commands.run"] = lose_each_reply_once
    await crew.hand_in("a", "t1", {"one": "1"})

    done = await crew.until("t1", status="completed")
    assert shop.subjects(crew.branch) == ["Work (t1)", "Theirs", "Start"]
    assert done["commits"] == [shop.git("rev-parse", crew.branch)]
    steps = {"add", "commit", "pack-objects", "unpack-objects", "cherry-pick", "update-ref"}
    assert steps <= {step for step, _ in cut_after}


async def test_work_in_a_nested_repository_or_a_folder_of_the_setups_lands(shop, coders):
    crew = await coders("a", [task("a")], setup="mkdir -p db; touch db/.keep; echo 9 > price")
    await crew.mail("a", "Task t1")
    Repository(crew.copy("a") / "web").commit("Scaffold", {"app.js": "1"})

    await crew.hand_in("a", "t1", {"db/001.sql": "1"})

    await crew.until("t1", status="completed")
    landed = shop.git("diff", "--name-only", "main", crew.branch)
    assert landed.split() == ["db/001.sql", "web/app.js"]


async def test_the_queue_keeps_no_build_output_and_installs_a_new_dependency(shop, coders):
    shop.commit("Build", {".gitignore": "out\ndeps/\n", "src": "1", "needs": "1"})
    check = command("cp src out || true; test -f out && cmp needs deps/installed")
    setup = "mkdir -p deps; cp needs deps/installed"
    crew = await coders("a", [task("a"), task("a", "t1")], setup=setup, checks=[check])
    await crew.do("a", "t1", {"needs": "2", "deps/installed": "2"})
    await crew.mail("a", "Task t2")

    (crew.copy("a") / "src").unlink()
    await crew.hand_in("a", "t2", {"out": "1"})

    await crew.mail("a", "It fails in a clean copy")


async def test_what_the_person_took_off_the_branch_stays_off(shop, coders):
    new = {"type": "git-commit", "target": "new"}
    crew = await coders("a", [task("a"), task("a", "t1", checks=[new])])
    await crew.do("a", "t1", {"one": "1"})
    await crew.do("a", "t2")
    await crew.mail("a", "A check fails: HEAD is")
    shop.git("branch", "--force", crew.branch, "main")

    await crew.hand_in("a", "t2", {"two": "2"})

    await crew.until("t2", status="completed")
    assert shop.git("diff", "--name-only", "main", crew.branch) == "two"


async def test_a_copy_that_is_removed_in_review_is_back_for_the_rejection(world, shop, coders):
    crew = await coders("a", [task("a", reviewer="captain")])
    await crew.do("a", "t1", {"one": "1"})
    await crew.mail("captain", "Review t1")
    shutil.rmtree(crew.copy("a").parents[1])

    await task_controls.reject(world.person, "T", "t1", "Again")

    await crew.mail("a", "It has been made again")
    assert (crew.copy("a") / "one").exists()
    await controls.remove(world.person, "T", "a")
    await task_controls.accept(world.person, "T", "t1")
    await crew.until("t1", status="completed")
