"""What lands would pass in a fresh clone. What the sandbox hides is tested in real dsh."""

import os

import pytest

from dsh_switchboard.services.workspaces import setup_inputs
from tests.support.code import command
from tests.support.teams import task

pytestmark = [pytest.mark.usefixtures("git_alone"), pytest.mark.slow_on_server]


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def counted(setup, log):
    """A setup that also notes each of its runs in the queue's copy."""
    return f'case $PWD in */merge) echo >> "{log}";; esac; {setup}'


@pytest.mark.parametrize("script", ["false 2>&1 | tail -20", "false; echo done", "false\ntrue"])
async def test_a_check_fails_if_any_command_in_it_fails(coders, script):
    crew = await coders("a", [task("a")], isolate=False, checks=[command(script)])

    await crew.do("a", "t1")

    assert "exited with 1" in await crew.mail("a", "A check fails")


async def test_a_check_gets_the_copys_tools_and_never_the_persons(shop, coders, monkeypatch):
    shop.commit("Ignore", {".gitignore": ".venv\nnode_modules\n"})
    theirs = [shop.path / "node_modules/.bin", shop.path.parent / "environment/bin"]
    for folder in theirs:
        program(folder / "suite", "echo 306 passed")
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, theirs), os.environ["PATH"]]))
    monkeypatch.setenv("VIRTUAL_ENV", str(theirs[1].parent))
    monkeypatch.setenv("PYTHONPATH", str(shop.path / "src"))
    check = command('test -z "$PYTHONPATH$VIRTUAL_ENV"; suite')
    crew = await coders("a", [task("a")], checks=[check])

    await crew.do("a", "t1", {"one": "1"})
    assert "the team needs a `setup`" in await crew.mail("a", "exited with 127")
    program(crew.copy("a") / ".venv/bin/suite", "true")
    await crew.hand_in("a", "t1")

    assert "in a clean copy" in await crew.mail("a", "needs a `setup`")


async def test_a_task_that_changes_only_ignored_files_is_not_completed(shop, coders):
    crew = await coders("a", [task("a", checks=[{"type": "file", "target": ".env"}])])

    await crew.do("a", "t1", {".env": "1"})

    await crew.mail("a", "in a clean copy")


async def test_an_installation_is_reused_only_while_what_decides_it_is_unchanged(
    world, shop, coders
):
    shop.commit("Install", {".gitignore": "deps/\n", "needs": "x\ny\n", "install": INSTALL})
    log, plan = world.root / "runs", [task("a"), task("a", "t1"), task("a", "t2")]
    setup, check = counted("sh install", log), command("test -f deps/y")
    crew = await coders("a", plan, setup=setup, checks=[check])
    await crew.do("a", "t1", {"one": "1"})
    await crew.do("a", "t2", {"two": "2", "price": "2"})
    await crew.until("t2", status="completed")
    assert log.read_text() == "\n"

    await crew.do("a", "t3", {"needs": "x\n"})
    await crew.mail("a", "in a clean copy")
    await crew.hand_in("a", "t3", {"needs": "y\nbad/name\n"})
    assert "bad/name" in await crew.mail("a", "It breaks the team's setup")
    await crew.hand_in("a", "t3", {"needs": "y\nz\n"})
    uses_new = command("test -f deps/new")
    await crew.captain.call("team_create_task", **task("a", "t3", checks=[uses_new]))

    await crew.mail("a", "Task t4")
    assert sorted(each.name for each in (crew.copy("a") / "deps").iterdir()) == ["y", "z"]
    await crew.hand_in("a", "t4", {"needs": "y\nnew\n"})
    await crew.until("t4", status="completed")


INSTALL = 'mkdir -p deps; while read name; do touch "deps/$name" || exit 1; done < needs\n'


BUILD = "cat parts/* > built; if test -f flag; then echo bad >> built; fi\n"


@pytest.mark.parametrize(
    ("name", "setup"),
    [
        ("parts/b", "sh build"),
        ("flag", "sh build"),
        (".npmrc", "cat .n${X}pmrc > built || true"),
        ("fixes/one", "cat fi${X}xes/one > built || true"),
        ("price", "git show HEAD:pri${X}ce > built"),
        ("untimed", "cat unt${X}imed > built || true"),
    ],
)
async def test_a_change_that_the_setup_never_read_can_still_decide_it(
    shop, coders, monkeypatch, name, setup
):
    async def never(copy):
        return False

    if name == "untimed":
        monkeypatch.setattr(setup_inputs, "_records_access", never)
    (shop.path / "parts").mkdir()
    shop.commit("Parts", {".gitignore": "built\n", "parts/a": "1", "build": BUILD})
    plan = [task("a", checks=[command("true")]), task("a", checks=[command("! grep bad built")])]
    crew = await coders("a", plan, setup=setup)
    await crew.do("a", "t1")
    await crew.mail("a", "Task t2")
    (crew.copy("a") / name).parent.mkdir(exist_ok=True)

    await crew.hand_in("a", "t2", {name: "bad"})

    await crew.mail("a", "in a clean copy")


async def test_the_checks_see_what_the_setup_makes_of_tracked_files(shop, coders):
    shop.commit("Generate", {"schema": "good", "client": "good"})
    crew = await coders(
        "a", [task("a")], setup="cp schema client", checks=[command("grep good client")]
    )

    await crew.do("a", "t1", {"schema": "bad"})

    await crew.mail("a", "in a clean copy")


async def test_what_one_tasks_check_installs_does_not_help_the_next(shop, coders):
    shop.commit("Ignore", {".gitignore": "deps/\n.env\n", ".worktreeinclude": ".env\n"})
    shop.write(".env", "")
    first = task("a", checks=[command("touch deps/extra; echo extra >> .env")])
    second = task("a", "t1", checks=[command("test -f deps/extra || grep extra .env")])
    crew = await coders("a", [first, second], setup="mkdir deps; touch deps/base")
    await crew.do("a", "t1", {"price": "2"})

    await crew.do("a", "t2", {"price": "3"})

    await crew.mail("a", "in a clean copy")


async def test_a_setup_that_fails_for_everyone_blames_no_holder_and_blocks_no_mender(
    world, shop, coders
):
    down = world.root / "registry-is-down"
    setup = f'test -f mirror -o ! -f "{down}"'
    crew = await coders("a b", [task("a"), task("b")], setup=setup)
    await crew.mail("a", "Task t1")
    await crew.mail("b", "Task t2")
    down.touch()

    await crew.hand_in("a", "t1", {"one": "1"})
    assert "the setup" in (await crew.until("t1", cause="merging", stalled=True))["why"]
    await crew.hand_in("b", "t2", {"mirror": "1"})

    done = await crew.until("t1", status="completed")
    assert "merge-failed" not in [each["event"] for each in done["history"]]
    assert shop.subjects(crew.branch) == ["Work (t1)", "Work (t2)", "Start"]


async def test_a_later_hand_in_replaces_the_earlier_or_is_refused(world, shop, coders):
    gate = world.root / "go"
    check = command(f'until test -f "{gate}" || grep -q 1 price; do sleep 0.05; done')
    crew = await coders("a r", [task("a", reviewer="r")], checks=[check])
    await crew.do("a", "t1", {"price": "first"})
    await world.eventually(lambda: shop.git("for-each-ref", "refs/switchboard/*/t1-1"))

    second = await crew.hand_in("a", "t1", {"price": "second"})
    gate.touch()
    assert "+second" in await crew.mail("r", "Review t1")
    third = await crew.hand_in("a", "t1", {"price": "third"})
    await crew["r"].call("team_review_task", taskId="t1", verdict="approve")

    await crew.until("t1", status="completed")
    assert second["note"].startswith("This replaces")
    assert (third["ok"], "that version stands" in third["error"]) == (False, True)
    assert shop.git("show", f"{crew.branch}:price") == "second"


@pytest.mark.parametrize("name", ["价格".encode("gbk"), "café".encode("latin-1")])
async def test_markers_cannot_land_in_a_file_whose_name_is_not_utf_8(shop, coders, name):
    name = os.fsdecode(name)
    shop.commit("Add", {name: "1\n"})
    crew = await coders("a b", [task("a"), task("b")])
    await crew.mail("b", "Task t2")
    await crew.do("a", "t1", {name: "2\n"})
    await crew.until("t1", status="completed")
    await crew.hand_in("b", "t2", {name: "3\n"})
    await crew.mail("b", "conflicts with")

    await crew.hand_in("b", "t2")

    assert "\\x" in await crew.mail("b", "still have conflict markers")


async def test_markers_from_a_holders_own_merge_cannot_land(shop, coders):
    crew = await coders("a", [task("a")])
    await crew.mail("a", "Task t1")
    copy = crew.git("a")
    copy.write("price", "2\n")
    copy.git("stash")
    copy.commit("Other", {"price": "3\n"})
    copy.git("stash", "pop", check=False)
    copy.git("add", "--all")
    copy.git("stash", "drop")
    copy.write("example", "<<<<<<< ours\n")

    await crew.hand_in("a", "t1")
    await crew.mail("a", "still have conflict markers: example, price")
    await crew.hand_in(
        "a", "t1", {"price": "4", ".gitattributes": "example conflict-marker-size=32"}
    )

    await crew.until("t1", status="completed")


async def test_no_escape_code_reaches_a_commit_message(shop, coders):
    crew = await coders("a", [task("a", title="\x1b[1mAdd\x1b[0m")])
    await crew.mail("a", "Task t1")
    (crew.copy("a") / "one").touch()
    output = "\x1b[32m3 passed\x1b[0m \x1b]8;;http://localhost\x07log\x1b]8;;\x1b\\\r\n\x9b2J\x07"

    await crew["a"].call("team_update_task", taskId="t1", status="completed", output=output)

    await crew.until("t1", status="completed")
    message = shop.git("log", "-1", "--format=%B", crew.branch)
    assert message.startswith("Add (t1)\n\n3 passed log\n\ufffd2J\ufffd\n")
