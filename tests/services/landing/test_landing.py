"""Landing, with nothing but git and a runner of commands: no store, no host and no team."""

from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.landing import (
    closing,
    contents,
    copies,
    queue,
    updating,
)
from dsh_switchboard.services.landing.changes import Landed, NeedsVerdict, SentBack
from tests.support.landing import landing_on


@pytest.fixture
async def landing(project):
    return await landing_on(project)


async def test_only_a_large_change_leaves_a_pack_in_the_repository(landing):
    packs = landing.repository.path / ".git" / "objects" / "pack"
    await landing.land(await landing.change("t1", {"price": "2\n"}, "true"))
    assert list(packs.glob("*.pack")) == []

    noise = " ".join(map(str, Random(1).choices(range(10**6), k=150_000)))
    landed = await landing.land(await landing.change("t2", {"noise": noise}, "true"))

    assert list(packs.glob("*.pack"))
    assert landing.repository.git("show", f"{landed.commit}:noise") == noise
    landing.repository.git("fsck", "--full")


async def test_a_change_that_passes_lands_at_the_commit_that_was_reserved(landing):
    change = await landing.change("t1", {"price": "2\n"}, "grep 2 price", summary="It is 2.")

    landed = await landing.land(change)

    assert landing.caller.reserved == [landed.commit]
    assert landing.repository.git("rev-parse", "switchboard/shop") == landed.commit
    assert await queue.has_landed(landing.git, landed.commit)
    assert [(each.verified, each.merged) for each in landed.submission.results] == [(True, True)]
    assert landing.repository.git("log", "-1", "--format=%B", landed.commit) == (
        "Do t1 (t1)\n\nIt is 2.\n\nSwitchboard-Team: Shop\nSwitchboard-Task: t1"
    )
    assert (landing.repository.path / "price").read_text() == "1\n"


async def test_a_failed_check_sends_it_back_with_the_output_and_keeps_the_work(landing):
    change = await landing.change("t1", {"price": "2\n"}, "echo 价格不对; exit 3")

    outcome = await landing.land(change)

    assert isinstance(outcome, SentBack)
    assert outcome.evidence.endswith("exited with 3.\n价格不对")
    assert landing.repository.git("show", "refs/switchboard/b-1/t1-1:price") == "2"
    assert landing.subjects == ["Start"]


async def test_a_change_that_needs_a_verdict_comes_with_its_diff(landing):
    change = await landing.change("t1", {"price": "2\n"}, "true", needs_verdict=True)

    outcome = await landing.examine(change)

    assert isinstance(outcome, NeedsVerdict)
    assert "-1\n+2" in outcome.submission.diff
    assert landing.subjects == ["Start"]


async def test_two_changes_that_pass_alone_do_not_land_if_they_fail_together(landing):
    not_both = "test ! -e a || test ! -e b"
    first = await landing.change("t1", {"a": ""}, not_both)
    second = await landing.change("t2", {"b": ""}, not_both)
    await landing.land(first)

    outcome = await landing.land(second)

    assert outcome.evidence.startswith("It fails once merged with switchboard/shop")
    assert landing.subjects == ["Do t1 (t1)", "Start"]


async def test_a_conflict_is_brought_into_the_copy_and_lands_once_mended(landing):
    first = await landing.change("t1", {"price": "2\n"})
    second = await landing.change("t2", {"price": "3\n"})
    await landing.land(first)

    sent_back = await updating.update_copy(landing.git, second, await landing.land(second))

    assert sent_back.submission.conflicts == ["price"]
    assert "conflict markers" in (await landing.examine(replace(second, attempt=2))).evidence
    (second.directory / "price").write_text("5\n")
    assert isinstance(await landing.land(replace(second, attempt=3)), Landed)
    assert landing.repository.git("show", "switchboard/shop:price") == "5"


async def test_an_empty_change_lands_with_no_commit(landing):
    landed = await landing.land(await landing.change("t1", {}, "true"))

    assert (landed.commit, landing.caller.reserved, landing.subjects) == (None, [], ["Start"])


async def test_the_caller_can_object_to_files_or_withdraw_the_change(landing):
    change = await landing.change("t1", {"price": "2\n"})

    landing.caller.objection = "Not yours"
    assert (await landing.land(change)).evidence == "Not yours: ['price']"
    landing.caller.objection, landing.caller.withdraws = None, True
    assert await landing.land(change) is None

    assert not await queue.has_landed(landing.git, landing.caller.reserved[0])
    assert landing.subjects == ["Start"]


async def test_the_setup_is_blamed_on_a_change_only_if_it_passes_without_it(landing, tmp_path):
    landing.branch.setup = f"test ! -e broken && test ! -e {tmp_path}/registry-down"
    breaking = await landing.change("t1", {"broken": ""})
    innocent = await landing.change("t2", {"price": "2\n"})

    assert (await landing.land(breaking)).evidence.startswith("It breaks the team's setup")
    (tmp_path / "registry-down").touch()
    landing.git.clean_copy(1).installation_record.unlink()
    with pytest.raises(Refusal, match="the setup"):
        await landing.land(innocent)


async def test_the_setups_links_to_folders_are_not_committed(landing):
    landing.branch.setup = "mkdir -p env/lib && touch env/lib/a && ln -s lib env/lib64"

    landed = await landing.land(await landing.change("t1", {"a": ""}))

    assert landing.repository.git("ls-tree", "--name-only", landed.commit).split() == ["a", "price"]


async def test_what_the_person_takes_off_the_branch_stays_off_and_is_kept(landing):
    first = await landing.land(await landing.change("t1", {"a": ""}))
    second = await landing.change("t2", {"b": ""})
    landing.repository.git("branch", "--force", "switchboard/shop", "main")

    landed = await landing.land(second)

    assert landing.repository.git("ls-tree", "--name-only", landed.commit).split() == ["b", "price"]
    assert landing.repository.git("rev-parse", *landing.caller.dropped) == first.commit
    found = contents.read(landing.branch, "Shop", {1: first.commit, 2: landed.commit})
    assert (found.present, found.taken_off) == ({2: landed.commit}, [1])


@pytest.mark.parametrize(("is_ours", "kept"), [(True, ["work"]), (False, ["half", "work"])])
async def test_a_reset_that_was_cut_off_is_kept_only_if_a_guest_could_have_written_there(
    landing, monkeypatch, is_ours, kept
):
    await landing.change("t1", {"work": "1"})
    branch = landing.branch
    copy = landing.git.copy(branch.copy_path("t1"))

    async def be_killed(self, commit):
        (self.path / "half").touch()
        raise RuntimeError

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(type(copy), "reset", be_killed)
        await copies.prepare_for_work(branch, copy, branch.head, is_ours=is_ours)
    await copies.prepare_for_work(branch, copy, branch.head, is_ours=is_ours)

    def saved():
        names = landing.repository.git("log", "--all", "--not", "main", "--format=", "--name-only")
        return sorted(set(names.split()))

    assert saved() == kept and not (copy.path / "half").exists()
    (copy.path / "later").touch()
    await copies.prepare_for_work(branch, copy, branch.head, is_ours=is_ours)
    assert "later" in saved()


async def test_closing_removes_the_copies_and_keeps_only_work_that_did_not_land(landing):
    landed = await landing.land(await landing.change("t1", {"a": ""}))
    await landing.change("t2", {"unfinished": "half"})

    async def landed_work():
        return [landed.submission.commit]

    (kept,) = await closing.close(landing.git, landed_work)

    assert landing.repository.git("show", f"{kept}:unfinished") == "half"
    assert not Path(landing.branch.pool).exists()


@pytest.mark.parametrize("file", ["a", ".git/HEAD"])
async def test_closing_that_is_cut_off_keeps_nothing_of_landed_work(landing, monkeypatch, file):
    landed = await landing.land(await landing.change("t1", {"a": ""}))

    async def landed_work():
        return [landed.submission.commit]

    def remove_one_file_and_die(path):
        for each in path.glob(f"t1/work/{file}"):
            each.unlink()
            raise InterruptedError

    with monkeypatch.context() as patched, pytest.raises(InterruptedError):
        patched.setattr(closing, "remove_tree", remove_one_file_and_die)
        await closing.close(landing.git, landed_work)

    assert await closing.close(landing.git, landed_work) == []
    assert list(Path(landing.branch.pool).parent.iterdir()) == []
