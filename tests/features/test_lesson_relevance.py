"""Which lessons a reader gets: stale files, projects, stems and hints."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import anyio
import pytest
from sqlalchemy import select

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.lessons import files, hints, index, records, symptoms, tokens
from dsh_switchboard.host.hints import FailedCommand
from dsh_switchboard.store import Store, Transaction, versions
from dsh_switchboard.store.engine import dialect_for
from dsh_switchboard.store.tables import metadata
from dsh_switchboard.store.tables.lessons import lesson_terms
from tests.features.test_lessons import found, submit

YAML = "pytest stops with ModuleNotFoundError: No module named 'yaml'"
NO_YAML = "E   ModuleNotFoundError: No module named 'yaml'"


def checkout(path, **contents):
    (path / ".git").mkdir(parents=True)
    (path / ".git" / "config").write_text("[remote]\nurl = git@example.com:me/shop.git")
    for name, text in contents.items():
        (path / name).write_text(text)
    return path


async def session_in(world, project, **options):
    session = await world.session(project=project, **options)
    session.state.append("tool/result", "It failed")
    return session


@pytest.fixture
def shop(world):
    return checkout(world.root / "shop", lock="one\n", 配置="a")


@pytest.fixture
async def author(world, shop):
    return await session_in(world, "shop")


async def stale(session, query=None, **more):
    results = (await session.call("plasmid_search", query=query, **more))["results"]
    assert all(each.get("stale", False) == ("staleFiles" in each) for each in results)
    return [(each["id"], each.get("staleFiles")) for each in results]


async def test_a_lesson_whose_file_changed_ranks_last_until_it_has_worked(author, shop, cli):
    await submit(author, "deploy hangs", files=["lock", "配置"])
    await submit(author, "deploy is slow at night")
    fresh = [("P-001", None), ("P-002", None)]
    assert await stale(author, "deploy hangs") == fresh

    (shop / "lock").write_text("two\n")
    (shop / "配置").unlink()
    await author.call("plasmid_report", id="P-001", outcome="failed")

    assert await stale(author, "deploy hangs") == [("P-002", None), ("P-001", ["lock", "配置"])]
    assert (await author.call("plasmid_get", id="P-001"))["entry"]["stale"] is True
    cli.environment["DSH_SWITCHBOARD_MACHINE"] = "here"
    assert "lock, 配置" in cli.ok("lessons", "list")
    assert cli.json("lessons", "show", "P-001")[0]["staleFiles"] == ["lock", "配置"]
    await author.call("plasmid_report", id="P-001", outcome="worked")
    assert await stale(author, "deploy hangs") == fresh
    (shop / "lock").write_text("three\n")
    assert await stale(author, "hangs") == [("P-001", ["lock"])]


async def test_on_a_short_page_a_stale_lesson_gives_way_only_to_its_equal(author, shop):
    await submit(author, "deploy hangs", files="lock")
    await submit(author, "deploy is slow at night")
    (shop / "lock").write_text("two\n")

    assert await stale(author, "deploy", limit=1) == [("P-002", None)]
    assert await stale(author, "deploy hangs", limit=1) == [("P-001", ["lock"])]


async def test_a_remembered_hash_does_not_hide_an_edit(author, shop, monkeypatch):
    monkeypatch.setattr(files, "_SETTLED_NS", -(10**12))
    await submit(author, "deploy hangs", files="lock")

    (shop / "lock").write_bytes(b"one\r\n")
    assert await stale(author) == [("P-001", None)]
    (shop / "lock").write_text("another\n")
    assert await stale(author) == [("P-001", ["lock"])]


async def test_files_are_read_as_models_write_them_and_never_stored(world, author, shop):
    (shop / "sub").mkdir()
    await author.move_to(shop / "sub")
    forms = ['["../lock", " ../配置 "]', "../lock:12, `..\\配置`", [str(shop / "lock"), "../配置"]]

    for number, form in enumerate(forms):
        filed = await submit(author, f"word{number}", FILES=form)
        entry = (await author.call("plasmid_get", id=filed["id"]))["entry"]
        assert entry["files"] == ["lock", "配置"]
    assert "one\\n" not in str(await world.store.read(records.get, "P-001"))


async def test_a_lesson_cannot_rest_on_a_file_in_the_home(world):
    (world.home / "token").write_text("x")
    author = await session_in(world, "shop")
    await author.move_to(world.root)

    assert (await submit(author, "x", files="home/token"))["reason"] == "outside-workspace"


async def test_files_that_cannot_be_hashed_are_refused(world, author, shop):
    (world.root / "private").write_text("x")
    (shop / "link").symlink_to(world.root / "private")
    (shop / "large").write_bytes(bytes(files.LIMIT_BYTES + 1))
    os.mkfifo(shop / "pipe")
    reasons = {
        "absent": "not-found",
        "../private": "outside-workspace",
        "../absent": "outside-workspace",
        "link": "outside-workspace",
        "large": "invalid-argument",
        "pipe": "invalid-argument",
        ".git": "invalid-argument",
        ",".join("abcdefghijk"): "too-large",
    }

    assert {n: (await submit(author, "x", files=n))["reason"] for n in reasons} == reasons
    assert (await submit(author, "x", files=list("abcdefghijk")))["gate"] == "format"
    assert await found(author) == []


async def test_a_file_that_is_only_on_another_machine_is_not_stale(world, author, shop):
    await submit(author, "deploy hangs", files=["lock", "配置"])
    there, twin = (
        await world.add_node(machine="there"),
        checkout(world.root / "b/shop", lock="one\n"),
    )
    stranger = await session_in(world, "blog", node=there)
    colleague = await session_in(world, "b/shop", node=there)
    shutil.rmtree(shop)

    assert await stale(stranger) == await stale(colleague) == [("P-001", None)]
    (twin / "lock").write_text("two\n")
    assert await stale(colleague) == [("P-001", ["lock"])]


async def test_a_lesson_outlasts_the_copy_in_which_it_was_learned(world, author, shop):
    copy = checkout(shop / ".agents/worktrees/a", lock="two\n")
    await submit(await session_in(world, "shop/.agents/worktrees/a"), "hangs", files="lock")
    stranger = await session_in(world, "blog")
    assert (await stale(author), await stale(stranger)) == (
        [("P-001", ["lock"])],
        [("P-001", None)],
    )

    (shop / "lock").write_text("two\n")
    shutil.rmtree(copy)

    assert await stale(author) == await stale(stranger) == [("P-001", None)]


async def test_a_new_version_keeps_the_files_and_the_project_unless_it_says(world, author, shop):
    await submit(author, "deploy hangs", files="lock")
    stranger = await session_in(world, "blog")
    (shop / "lock").write_text("two\n")

    async def revised(**more):
        await submit(stranger, "deploy hangs", updateOf="P-001", **more)
        entry = (await author.call("plasmid_get", id="P-001"))["entry"]
        return entry.get("project"), entry.get("files"), entry.get("stale")

    assert await revised() == ("shop", ["lock"], None)
    assert await revised(scope="global", files=[]) == (None, None, None)
    assert await revised() == (None, None, None)


async def test_a_projects_lesson_ranks_first_at_home_and_is_named_elsewhere(world, author):
    stranger = await session_in(world, "blog")
    await submit(stranger, "the build fails offline", scope=" Project ")
    await submit(stranger, "any build fails with no disk left", scope="global")
    await submit(author, "here it fails to build without fonts")

    async def projects(session, query):
        results = (await session.call("plasmid_search", query=query))["results"]
        return [each.get("project") for each in results]

    for query in ("build", None):
        assert await projects(author, query) == ["shop", None, "blog"]
        assert await projects(stranger, query) == ["blog", None, "shop"]
    assert await projects(author, "build fails") == [None, "shop", "blog"]
    assert (await projects(author, "fails offline"))[0] == "blog"


async def test_english_is_found_by_its_stem(author):
    await submit(author, "Timeouts while caching")

    for query in ("timeout", "CACHE", "cached", "ｃａｃｈｅｓ"):
        assert [id_ for id_, _ in await found(author, query)] == ["P-001"]
    assert (await submit(author, "timeout while cached"))["gate"] == "dedup"


def test_the_upgrade_leaves_the_index_that_filing_anew_would(tmp_path, database_url, monkeypatch):
    texts = [
        "cache caches caching 连接超时 库",
        "Timeouts in test_runs of cafés, v2",
        "a" * 150 + "s",
    ]
    rest = {"type": "fix", "status": "active", "confidence": "", "scope": "project", "source": "s"}
    lessons = [
        records.Lesson(texts={"when": text}, evidence=[], created_at=0, updated_at=0, **rest)
        for text in texts
    ]
    slots = dict(zip((1, 2, index.BLOCK + 1), lessons, strict=True))

    with closing(dialect_for(Settings(home=tmp_path, db=database_url))) as dialect:
        with dialect.writing() as connection, monkeypatch.context() as patch:
            metadata.drop_all(connection)  # The PostgreSQL fixture comes in the newest format.
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {versions.TABLE}")
            versions.migrate(connection, "0006")
            patch.setattr(tokens, "_stem", lambda word: word)
            index.flip(Transaction(connection, dialect), {n: e.terms() for n, e in slots.items()})
        Store(dialect).upgrade(tmp_path)
        with dialect.writing() as connection:
            index.flip(Transaction(connection, dialect), {n: e.terms() for n, e in slots.items()})
            assert connection.execute(select(lesson_terms)).all() == []


def test_a_released_lesson_gets_its_authors_project_and_its_stems(cli, tmp_path):
    dump = Path(__file__).parents[1] / "promises" / "format-0001.sql"
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(dump.read_text(encoding="utf-8"))

    cli.ok("db", "restore", tmp_path / "old.db")

    (row,) = json.loads(cli.ok("lessons", "list", "retries", "--json"))
    assert (row["id"], row["project"]) == ("P-001", "shop")


@pytest.mark.parametrize(
    ("when", "command", "output", "is_clear"),
    [
        (YAML, "pytest", NO_YAML, True),
        (YAML, "pytest", NO_YAML.replace("yaml", "toml"), False),
        (YAML, "python app.py", NO_YAML, False),
        (YAML, "pytest", "yaml: a module is named, no ModuleNotFoundError", False),
        (YAML.replace("'yaml'", "<name>"), "pytest", f"\x1b[31m{NO_YAML}\x1b[0m", True),
        ("运行pytest时报No module named yaml", "pytest", NO_YAML, True),
        ("启动时报错：数据库连接超时", "./run", "错误：数据库连接超时（30秒）", True),
        ("启动时报错：数据库连接超时", "./run", "错误：缓存连接超时", False),
        ("EADDRINUSE on port 3000", "node .", "listen EADDRINUSE :::8080", True),
        ("The server returned error 403", "curl", "The server returned error 404", False),
        ("make stops with missing separator", "make", "*** missing separator.  Stop.", True),
        ("pip stops with permission denied", "cat a", "cat: a: Permission denied", False),
        ("It says: not a git repository", "git", "does not appear to be a git repository", False),
        ("No such file or directory", "cat a", "cat: a: No such file or directory", False),
    ],
)
def test_only_a_quoted_symptom_is_a_clear_match(when, command, output, is_clear):
    assert bool(symptoms.strength(when, symptoms.Failure.of(command, output))) == is_clear


async def hint(session):
    failed = FailedCommand(
        session_id=session.id, directory=session.state.cwd, command="pytest", output=NO_YAML
    )
    return await hints.for_failure(session.node.hub, failed)


async def test_a_hint_is_given_once_and_says_what_to_doubt(world, author, shop):
    await world.configure(lessons={"hints": True})
    await submit(author, f"{YAML}\nagain", files="lock")
    stranger, lines = await session_in(world, "blog"), []

    async def fail():
        lines.append(await hint(author))

    async with anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(fail)
    (shop / "lock").unlink()

    assert [line.count("\n") for line in lines if line] == [0]
    assert "P-001 (from the project shop; stale: lock changed)" in await hint(stranger)


async def test_no_hint_comes_unasked_or_names_a_gap_or_a_demoted_lesson(world, author):
    await submit(author, YAML)
    await author.call("gap_report", what=YAML, why="-", evidence=f"{author.id}:0")
    assert (world.dsh.hints.patience_ms, await hint(author)) == (None, None)

    await world.configure(lessons={"hints": True})
    for _ in range(3):
        await (await world.session()).call("plasmid_report", id="P-001", outcome="failed")
    assert (world.dsh.hints.patience_ms, await hint(author)) == (hints.PATIENCE_MS, None)

    await world.configure(tools={"disabled": ["lessons"]})
    assert world.dsh.hints.patience_ms is None
