"""The branch that a run has started from, when it moves meanwhile, and `--base`."""

import subprocess
from pathlib import Path

import pytest

from dsh_switchboard.core.errors import Refusal
from tests.support.code import command
from tests.support.repositories import Repository
from tests.support.teams import task

BRANCH = "switchboard/shop"


def parents(shop, commit=BRANCH):
    return shop.git("log", "-1", "--format=%P", commit).split()


async def one_task_against(fake_run, shop, theirs, ours, **flags):
    await fake_run.launch("One", **flags)
    agent = await fake_run.agent("t1-developer")
    moved = shop.commit("Theirs", theirs)
    for name, text in ours.items():
        (agent.copy / name).write_text(text)
    await agent.end_turn(last_words="Done.")
    return moved


async def test_a_base_that_has_moved_is_merged_in_checked_and_signed(fake_run, shop, tmp_path):
    shop.sign_with_ssh(tmp_path / "key")
    seen = tmp_path / "seen"
    flags = {"checks": [f"ls | xargs >> {seen}"], "protect": ["theirs"]}
    moved = await one_task_against(fake_run, shop, {"theirs": "1\n"}, {"one": "1\n"}, **flags)

    await fake_run.end_as_done()

    found = await fake_run.result()
    assert parents(shop) == [found.tasks[0].commit, moved] and len(found.tasks) == 1
    assert seen.read_text().splitlines()[-1] == "PLAN.md one price theirs"
    assert (
        shop.git("log", "-1", "--format=%G? %s", BRANCH) == f"G Merge branch 'main' into {BRANCH}"
    )
    assert found.branch.upstream.merged == moved and shop.git("rev-parse", "main") == moved
    assert (await fake_run.decide()).has_nothing_to_do


async def test_a_conflict_becomes_a_task_that_lands_as_a_merge(fake_run, shop):
    theirs = {"price": "2\n", "kept": "1\n"}
    moved = await one_task_against(fake_run, shop, theirs, {"price": "3\n"}, protect=["kept"])

    agent = await fake_run.do("t2", pattern="These files conflict: price.")
    assert "<<<<<<<" in (agent.copy / "price").read_text()
    await fake_run.do("t2", {"price": "5\n"}, "Commit message: chore: merge", "still have conflict")
    await fake_run.end_as_done()

    first, merge = (await fake_run.result()).tasks
    assert (merge.row.id, parents(shop, merge.commit)) == ("M1", [first.commit, moved])
    assert shop.git("show", f"{BRANCH}:price", f"{BRANCH}:kept") == "5\n1"
    assert shop.git("log", "-1", "--format=%s", BRANCH) == "chore: merge"
    assert "<<<" not in shop.git("log", "--patch", "-m", BRANCH)
    assert "/merging" not in shop.git("for-each-ref", "refs/switchboard")


async def test_a_merge_that_fails_is_mended_and_its_new_tests_are_guarded(fake_run, shop):
    shop.commit("Test", {"tests/old.sh": "true\n"})
    theirs, checks = {"tests/new.sh": "test ! -e one\n"}, ["cat tests/*.sh | sh -e"]
    await one_task_against(fake_run, shop, theirs, {"one": "1\n"}, checks=checks)

    await fake_run.do("t2", {"tests/new.sh": "true\n"}, pattern="It fails once merged")

    reviewer = await fake_run.judge("review-t2", "t2", notes="Their test must stay.")
    assert "-test ! -e one" in reviewer.read and len(parents(shop)) == 1


async def test_a_merge_that_has_failed_is_made_anew_by_the_same_command(fake_run, shop):
    await one_task_against(fake_run, shop, {"price": "2\n"}, {"price": "3\n"})
    agent = await fake_run.agent("t2-developer")
    await agent.call("task_report", outcome="failed", reason="Which price is right?")
    await agent.end_turn()
    assert (await fake_run.standstill()).state == "failed"
    moved = shop.commit("Give way", {"price": "1\n"})

    await fake_run.launch()

    await fake_run.end_as_done()
    assert parents(shop)[1] == moved and len((await fake_run.result()).tasks) == 1


async def test_a_rewritten_base_is_not_merged_and_the_report_says_so(fake_run, shop):
    shop.commit("Oops", {"oops": "1\n"})
    await fake_run.launch("One")
    await fake_run.agent("t1-developer")
    shop.git("rm", "--quiet", "oops")
    shop.git("commit", "--amend", "--allow-empty", "--message=Mended")
    agent = fake_run.world.actor((await fake_run.staff())["t1-developer"].session)
    Path(agent.state.cwd, "one").write_text("1")
    await agent.end_turn(last_words="Done.")

    await fake_run.end_as_done()

    assert fake_run.landed() == ["Oops", "One (t1)"]
    advice = (await fake_run.result()).about_upstream
    subprocess.run(advice.split("`")[1], shell=True, check=True)
    assert fake_run.landed() == ["Mended", "One (t1)"]
    assert (await fake_run.result()).about_upstream is None


async def test_a_base_that_takes_a_task_and_gains_a_submodule_is_merged_in(
    fake_run, shop, tmp_path
):
    library = Repository(tmp_path / "library")
    library.commit("Start", {"code": "1\n"})
    await fake_run.launch("One", "Two", checks=["test ! -e .gitmodules || cat library/code"])
    await fake_run.do("t1", {"one": "1\n"})
    await fake_run.until("t1", status="completed")
    shop.git("merge", "--ff-only", BRANCH)
    shop.add_submodule(library, "library")
    await fake_run.do("t2", {"two": "2\n"})

    await fake_run.end_as_done()

    shop.git("switch", BRANCH)
    shop.commit("Touch up", {})
    found = await fake_run.result()
    assert (found.state, len(found.tasks), found.losses) == ("done", 2, [])


async def test_a_base_whose_large_file_is_not_fetched_waits_and_costs_nothing(fake_run, shop):
    shop.git("lfs", "install", "--local", "--skip-repo")
    shop.commit("Picture", {".gitattributes": "*.bin filter=lfs\n", "a.bin": "pixels"})
    await fake_run.launch("One", "Two", checks=["grep pixels a.bin"])
    await fake_run.do("t1", {"one": "1\n"})
    await fake_run.until("t1", status="completed")
    shop.commit("Theirs", {"a.bin": "more pixels"})
    (new,) = (it for it in shop.path.glob(".git/lfs/objects/*/*/*") if it.read_text() != "pixels")
    new.unlink()
    await fake_run.do("t2", {"two": "1\n"})

    assert (await fake_run.standstill()).state == "waiting"
    assert "git lfs fetch" in str((await fake_run.progress()).notes)
    new.write_text("more pixels")
    await fake_run.world.eventually(lambda: len(parents(shop)) == 2)
    assert len((await fake_run.result()).tasks) == 2


async def test_a_captain_is_told_of_a_base_that_is_not_merged_yet(coders, shop, git_alone):
    crew = await coders("a", [task("a")], checks=[command("test ! -e theirs || sleep 60")])
    shop.commit("Theirs", {"theirs": "2\n"})
    await crew.do("a", "t1", {"price": "3\n"})

    await crew.mail("captain", "main has moved, and is merged in before the work is over")
    assert "main has commits that" in str(await crew.captain.call("team_delete"))


async def test_base_starts_elsewhere_and_a_run_keeps_its_own(fake_run, shop):
    shop.git("branch", "release")
    shop.commit("Later", {"later": "1\n"})

    assert "from release in" in await fake_run.launch("One", "Two", base=" release ")
    agent = await fake_run.do("t1", {"one": "1\n"})
    await fake_run.until("t1", status="completed")

    assert not (agent.copy / "later").exists() and fake_run.landed() == ["One (t1)"]
    assert (await fake_run.decide(base="refs/heads/release")).earlier
    with pytest.raises(Refusal, match="did not start from main"):
        await fake_run.decide(base="main")
    with pytest.raises(Refusal, match="no branch, tag or commit '--all'"):
        await fake_run.decide(base="--all")


async def test_a_teams_conflict_with_its_base_is_offered_to_a_member(coders, shop, git_alone):
    crew = await coders("a", [task("a")])
    moved = shop.commit("Theirs", {"price": "2\n"})
    await crew.do("a", "t1", {"price": "3\n"})

    await crew.do("a", "t2", {"price": "5\n"})
    told = await crew.mail("a", "It lacks the merge")
    crew.git("a").git("merge", "-X", "ours", told.partition("`git merge ")[2][:40])
    await crew.hand_in("a", "t2")

    await crew.until("t2", status="completed")
    assert parents(shop, crew.branch)[1] == moved
    assert shop.git("show", f"{crew.branch}:price") == "5"
