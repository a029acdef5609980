"""Work lands or is kept, whatever its holder and the person do with git."""

import os
import shutil

import pytest

from dsh_switchboard.admin import report
from dsh_switchboard.admin.teams import controls, reading
from dsh_switchboard.core.errors import OutcomeUnknown
from tests.support.code import command
from tests.support.teams import task

pytestmark = [pytest.mark.usefixtures("git_alone"), pytest.mark.slow_on_server]


def kept_files(shop):
    refs = shop.git("for-each-ref", "--format=%(refname)", "refs/switchboard").split()
    return {name for ref in refs for name in shop.git("diff", "--name-only", "main", ref).split()}


def landed_files(shop, crew):
    return shop.git("diff", "--name-only", "main", crew.branch).split()


@pytest.mark.parametrize("place", ["branch", "detached", "stash"])
async def test_work_that_is_left_aside_sends_the_task_back(shop, coders, place):
    crew = await coders("a", [task("a"), task("a", "t1")])
    await crew.mail("a", "Task t1")
    copy = crew.git("a")
    if place == "stash":
        copy.write("price", "2\n")
        copy.git("stash")
        aside = "stash"
    else:
        copy.git("switch", *(["--detach"] if place == "detached" else ["-c", "side"]))
        aside = copy.commit("Work", {"price": "2\n"})
        copy.git("switch", "switchboard-work")

    await crew.hand_in("a", "t1")
    await crew.mail("a", "nothing would land")
    copy.git("merge", aside)
    await crew.hand_in("a", "t1")
    await crew.do("a", "t2", {"two": "2"})

    await crew.until("t2", status="completed")
    assert landed_files(shop, crew) == ["price", "two"]


async def test_all_that_did_not_land_outlasts_the_team(world, shop, coders):
    crew = await coders("a", [task("a"), task("a", "t1")], checks=[command("test ! -f first")])
    await crew.mail("a", "Task t1")
    copy = crew.git("a")
    copy.git("switch", "-c", "side")
    await crew.hand_in("a", "t1", {"first": "1"})
    await crew.mail("a", "A check fails")
    copy.git("switch", "switchboard-work")
    for name in ("older", "newer"):
        copy.write(name, "1")
        copy.git("add", name)
        copy.git("stash")
    await crew.hand_in("a", "t1", {"second": "1"})
    assert "the branch side" in await crew.mail("a", "It is kept either way")
    await crew.hand_in("a", "t1")
    await crew.do("a", "t2", {"third": "1"})
    await crew.until("t2", status="completed")

    await controls.end(world.person, "T")

    assert landed_files(shop, crew) == ["second", "third"]
    assert kept_files(shop) == {"first", "older", "newer"}


async def test_nothing_that_the_person_does_in_their_checkout_touches_a_copy(shop, coders):
    shop.git("branch", "old")
    shop.git("switch", "old")
    shop.commit("Old", {"old": "1"})
    shop.git("switch", "main")
    crew = await coders("a", [task("a")])
    await crew.mail("a", "Task t1")
    (crew.copy("a") / "one").touch()

    for words in ("clean -xdff", "stash --all", "add -A", f"branch -D old {crew.branch}"):
        shop.git(*words.split())
    shop.git("commit", "--amend", "--message", "Begin")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "--prune=now")
    await crew.hand_in("a", "t1")

    await crew.until("t1", status="completed")
    assert landed_files(shop, crew) == ["one"]
    assert sorted(each.name for each in shop.path.iterdir()) == [".git", ".gitignore", "price"]


async def test_the_queue_waits_for_a_rebase_and_knows_the_rebased_tasks(world, shop, coders):
    crew = await coders("a", [task("a"), task("a", "t1")])
    await crew.do("a", "t1", {"price": "2\n"})
    await crew.mail("a", "Task t2")
    shop.commit("Mine", {"price": "3\n"})
    shop.git("rebase", "main", crew.branch, check=False)

    await crew.hand_in("a", "t2", {"two": "2"})
    assert "being rebased" in (await crew.until("t2", cause="merging", stalled=True))["why"]
    shop.git("commit", "--all", "--no-edit")
    shop.git("rebase", "--continue")
    shop.git("switch", "main")

    assert "holds t1, t2." in await crew.mail("captain", "All tasks are done")
    assert shop.subjects(crew.branch) == ["Work (t2)", "Work (t1)", "Mine", "Start"]
    assert (await crew.details("t1"))["commits"] == [shop.git("rev-parse", f"{crew.branch}~")]


async def test_a_reset_after_the_last_task_is_reported_and_its_head_kept(world, shop, coders):
    crew = await coders("a", [task("a"), task("a", "t1")])
    await crew.do("a", "t1", {"one": "1"})
    await crew.do("a", "t2", {"two": "2"})
    (head,) = (await crew.until("t2", status="completed"))["commits"]

    shop.git("branch", "--force", crew.branch, f"{crew.branch}~")

    page = report.as_markdown(await world.store.read(report.read, 3_600_000))
    assert "1 landed on switchboard/t." in page and "no longer on switchboard/t: t2." in page
    shown = await world.store.read(reading.team_details, "T")
    assert {each["id"]: bool(each["commit"]) for each in shown["tasks"]} == {
        "t1": True,
        "t2": False,
    }
    assert "holds t1." in await controls.end(world.person, "T")
    assert shop.git("for-each-ref", "--contains", head, "refs/switchboard")


async def test_a_task_that_goes_back_does_not_bring_back_what_the_person_took_off(shop, coders):
    check = command("test ! -f one -o ! -f two -o -f mended; test ! -f mine -o -f mended")
    crew = await coders("a", [task("a"), task("a", "t1")], checks=[check])
    await crew.do("a", "t1", {"unwanted": "1"})
    await crew.mail("a", "Task t2")
    shop.commit("Mine", {"mine": "1"})
    shop.git("branch", "--force", crew.branch, "main")
    await crew.hand_in("a", "t2", {"two": "2"})
    await crew.mail("a", "in a clean copy")

    await crew.hand_in("a", "t2", {"mended": "1"})

    await crew.until("t2", status="completed")
    assert landed_files(shop, crew) == ["mended", "two"]


async def test_an_empty_nested_repository_and_a_great_many_files_land(shop, coders):
    crew = await coders("a", [task("a")])
    await crew.mail("a", "Task t1")
    crew.git("a").git("init", "web")
    crew.git("a").git("init", "web/inner")
    for number in range(9000):  # Their names come to more than the host passes on.
        (crew.copy("a") / "web" / "inner" / f"{number:0240}").touch()

    await crew.hand_in("a", "t1")

    await crew.until("t1", status="completed")
    assert len(landed_files(shop, crew)) == 9000


async def test_a_copy_that_git_cannot_save_costs_no_other_its_work(world, shop, coders):
    crew = await coders("a b c", [task("a"), task("b"), task("c"), task("c")])
    for name in "abc":
        await crew.mail(name, "Task t")
        (crew.copy(name) / f"by-{name}").write_text("1")
    for name in "ac":
        (crew.copy(name) / ".git" / "index").write_text("damaged")
    await crew["c"].call("team_update_task", taskId="t3", status="failed")
    await crew["c"].end_turn()
    await crew.mail("c", "Task t4")

    with pytest.raises(OutcomeUnknown) as raised:
        await controls.end(world.person, "T")

    assert (raised.value.reason, str(crew.copy("a")) in raised.value.message) == (
        "work-not-kept",
        True,
    )
    assert kept_files(shop) == {"by-b"} and not crew.copy("b").exists()
    assert (crew.copy("a") / "by-a").exists()
    (set_aside,) = crew.copy("c").parent.glob("left-over-*")
    assert (set_aside / "work" / "by-c").exists() and str(set_aside) in raised.value.message


async def test_copies_are_not_lost_with_a_repository_that_has_moved(world, shop, coders):
    crew = await coders("a", [task("a")])
    await crew.mail("a", "Task t1")
    (crew.copy("a") / "one").touch()
    shutil.move(shop.path, world.root / "moved")

    with pytest.raises(OutcomeUnknown, match="left there"):
        await controls.end(world.person, "T")

    assert (crew.copy("a") / "one").exists()


async def test_files_that_git_would_convert_land_only_if_they_were_edited(shop, coders):
    shop.commit("Add", {"a [b].bat": "1\r\n2\r\n", "logo": b"\x89PNG\r\n\0"})
    shop.write(".gitattributes", "* text eol=lf\n")
    shop.git("add", ".gitattributes")
    shop.git("commit", "--message", "Attributes")
    crew = await coders("a b", [task("a"), task("b")])
    for name in "ab":
        await crew.mail(name, "Task t")
        for file in ("a [b].bat", "logo"):
            os.utime(crew.copy(name) / file, (1, 1))
    crew.git("a").commit("Mine", {"one": "1\r\n"})

    await crew.hand_in("a", "t1")
    await crew.hand_in("b", "t2", {"two": "2"})

    await crew.mail("captain", "2 completed")
    assert landed_files(shop, crew) == ["one", "two"]
    assert shop.git("cat-file", "-s", f"{crew.branch}:one") == "2"


async def test_a_copy_ignores_and_filters_as_the_checkout_does(world, shop, coders):
    (world.root / "ignore").write_bytes("\ufeff*.log\r\n*.tmp".encode())
    (world.root / "attributes").write_text("*.ipynb filter=strip\n")
    shop.git("config", "core.excludesFile", "../ignore")
    shop.git("config", "core.attributesFile", str(world.root / "attributes"))
    shop.git("config", "filter.strip.clean", "grep -v output")
    shop.write(".git/info/exclude", "notes\n")
    shop.write(".git/info/attributes", "*.txt text\n")
    crew = await coders("a", [task("a")])
    files = dict.fromkeys(("a.log", "a.tmp", "notes", "a.txt"), "1\r\n")

    await crew.do("a", "t1", files | {"a.ipynb": "code\noutput\n"})

    await crew.until("t1", status="completed")
    assert landed_files(shop, crew) == ["a.ipynb", "a.txt"]
    assert shop.git("show", f"{crew.branch}:a.ipynb") == "code"
    assert shop.git("cat-file", "-s", f"{crew.branch}:a.txt") == "2"


async def test_settings_that_hide_an_edit_or_block_the_name_do_not(shop, coders, monkeypatch):
    settings = {"http.extraHeader": "Authorization: x", "core.ignoreStat": "true"}
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    for number, (key, value) in enumerate(settings.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)
    shop.commit("More", {"marked": "1", "skipped": "1"})
    shop.git("branch", "switchboard")
    check = command('git status; test -z "$(env | grep Authorization)"')
    crew = await coders("a", [task("a")], checks=[check])
    await crew.mail("a", "Task t1")
    crew.git("a").git("update-index", "--assume-unchanged", "marked")
    crew.git("a").git("update-index", "--skip-worktree", "skipped")

    await crew.hand_in("a", "t1", dict.fromkeys(("price", "marked", "skipped"), "2"))

    await crew.until("t1", status="completed")
    assert (crew.branch, landed_files(shop, crew)) == (
        "switchboard-t",
        ["marked", "price", "skipped"],
    )


async def test_a_checkout_that_only_safe_directory_makes_usable_works(
    world, shop, coders, monkeypatch
):
    (world.root / "gitconfig").write_text(f"[safe]\n\tdirectory = {shop.path}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(world.root / "gitconfig"))
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    crew = await coders("a", [task("a")])

    await crew.do("a", "t1", {"one": "1"})

    assert "holds t1." in await crew.mail("captain", "All tasks are done")


async def test_a_link_in_place_of_a_holders_folder_leads_nowhere(world, shop, coders):
    crew = await coders("a b", [task("a"), task("b")])
    for name in "ab":
        await crew.mail(name, "Task t")
    elsewhere = world.root / "elsewhere"
    shutil.move(crew.copy("a").parent, elsewhere)
    crew.copy("a").parent.symlink_to(elsewhere)
    (crew.copy("b") / ".git" / "index").write_text("damaged")
    (elsewhere / "work" / "one").touch()

    with pytest.raises(OutcomeUnknown):
        await controls.end(world.person, "T")

    assert (elsewhere / "work" / "one").exists() and kept_files(shop) == set()


async def test_a_file_of_the_setups_lands_once_it_is_edited_and_a_worktree_never(shop, coders):
    crew = await coders("a", [task("a")], setup="echo 1 > uv.lock; echo 1 > setup.log")
    await crew.mail("a", "Task t1")
    crew.git("a").git("worktree", "add", "--detach", "inner/tree")
    crew.git("a").git("worktree", "add", "--detach", "../beside")
    await crew.hand_in("a", "t1", {"uv.lock": "2", "../beside/new": "1"})
    assert "beside" in await crew.mail("a", "has worktrees.*inner/tree")
    crew.git("a").git("worktree", "remove", "inner/tree")
    (crew.copy("a") / "../beside/new").unlink()

    await crew.hand_in("a", "t1")

    await crew.until("t1", status="completed")
    assert landed_files(shop, crew) == ["uv.lock"]
