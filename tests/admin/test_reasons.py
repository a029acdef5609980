"""The codes of the person's refusals. A command prints only the message, so these go beneath it."""

import sqlite3
import sys
from contextlib import closing, contextmanager

import pytest
from anyio import to_thread

from dsh_switchboard.admin import backup, controls, install
from dsh_switchboard.core import launcher, logs
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.settings import Settings, load_settings
from dsh_switchboard.entrypoints.cli.lessons import close
from dsh_switchboard.entrypoints.demo import show
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import confirmation
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.store.engine import FILE_NAME, dialect_for

PRO = {"provider": "scripted", "model": "deepseek-pro"}


@contextmanager
def refused(reason):
    with pytest.raises(SwitchboardError) as raised:
        yield
    assert raised.value.reason == reason


@pytest.fixture
def settings(tmp_path, empty_store):
    """Of a SQLite store that no process uses."""
    (tmp_path / FILE_NAME).write_bytes(empty_store.read_bytes())
    return Settings(home=tmp_path)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def add_audit_row(path):
    sql(path, "INSERT INTO audit (at, actor, action, detail) VALUES (1, 'person', 'kept', '')")


async def test_the_first_answer_stands(world):
    asked = (await (await world.session()).call("set_model", **PRO))["approvalId"]
    await world.store.write(controls.answer, asked, False, "board")

    with refused("already-answered"):
        await world.store.write(controls.answer, asked, True, "board")

    assert (await world.store.read(approvals.get, asked)).status == "denied"


async def test_an_old_request_cannot_be_allowed(world, pass_time):
    asked = (await (await world.session()).call("set_model", **PRO))["approvalId"]
    await pass_time(approvals.REQUEST_LIFE_MS)

    with refused("expired"):
        await world.store.write(controls.answer, asked, True, "board")

    assert (await world.store.read(approvals.get, asked)).status == "pending"


async def test_a_halt_that_a_host_does_not_confirm_is_saved_and_in_doubt(world, monkeypatch):
    other = await world.add_node("other")
    await world.session(node=other)
    other.dsh.fail("holds.apply")
    monkeypatch.setattr(confirmation, "WAIT_SECONDS", 1)

    with refused("halt-unconfirmed"):
        await controls.set_state(world.person, "paused", "all", halt=True)

    await world.eventually(lambda: world.store.read(lambda tx: Pauses(tx).halts))


async def test_only_a_gap_can_be_closed(world, monkeypatch):
    author = await world.session()
    author.state.append("tool/result", "It failed")
    lesson = {"type": "fix", "when": "pip fails", "worked": "-", "failed": "-", "why": "-"}
    await author.call("plasmid_submit", **lesson, evidence=[f"{author.id}:0"])
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(world.home))
    monkeypatch.setenv("DSH_SWITCHBOARD_DB", world.database_url or "")
    monkeypatch.setattr(logs, "start_logging", lambda home: None)

    with refused("not-a-gap"):
        await to_thread.run_sync(close, "P-001")

    assert (await author.call("plasmid_get", id="P-001"))["entry"]["status"] == "active"


async def test_a_store_in_use_is_not_restored(world):
    settings = world.make_settings(machine="here")
    empty = backup.back_up(settings, None)
    await world.as_person("set_domain_state", state="paused", scope="project", domain="shop")

    with refused("store-in-use"):
        backup.restore(settings, empty)

    assert await world.store.read(lambda tx: Pauses(tx).by_scope_and_key)


@pytest.mark.parametrize(
    ("name", "reason"), [("notes", "file-exists"), ("notes/backup.db", "write-failed")]
)
def test_a_backup_overwrites_no_file(settings, tmp_path, name, reason):
    (tmp_path / "notes").write_text("Mine")

    with refused(reason):
        backup.back_up(settings, tmp_path / name)

    assert (tmp_path / "notes").read_text() == "Mine"


def test_a_file_that_is_no_backup_is_not_restored(settings, tmp_path):
    add_audit_row(tmp_path / FILE_NAME)
    (tmp_path / "junk").write_bytes(b"junk" * 999)

    with refused("bad-backup"):
        backup.restore(settings, tmp_path / "junk")

    assert sql(tmp_path / FILE_NAME, "SELECT action FROM audit") == [("kept",)]


def test_a_copy_that_reads_back_differently_is_undone(settings, tmp_path):
    store = tmp_path / FILE_NAME
    add_audit_row(store)
    saved = backup.back_up(settings, None)
    sql(store, "CREATE TRIGGER spoil AFTER INSERT ON audit BEGIN UPDATE audit SET action = ''; END")

    with refused("copy-failed"):
        backup.restore(settings, saved)

    assert sql(store, "SELECT action FROM audit") == [("kept",)]


def test_a_server_that_holds_data_is_not_copied_into(settings, tmp_path, postgres_url):
    add_audit_row(tmp_path / FILE_NAME)
    server = Settings(home=tmp_path, db=postgres_url)
    backup.move_to_server(server, lambda total: int)

    with refused("not-empty"):
        backup.move_to_server(server, lambda total: int)

    assert sql(backup.back_up(server, None), "SELECT action FROM audit") == [("kept",)]


@pytest.mark.parametrize("text", [b"[broken", b"nope = 1", b'home = "/x"', b"# \xff"])
def test_a_wrong_config_file_is_refused(tmp_path, text):
    (tmp_path / "config.toml").write_bytes(text)

    with refused("bad-config"):
        load_settings(tmp_path)


@pytest.mark.parametrize("profile", ["../web", "broken", "bare"])
def test_nothing_is_installed_into_what_is_no_profile(tmp_path, profile):
    for name, manifest in {"broken": "{", "bare": "{}"}.items():
        (tmp_path / "profiles" / name).mkdir(parents=True)
        (tmp_path / "profiles" / name / "package.json").write_text(manifest)
    before = set(tmp_path.rglob("*"))

    with refused("bad-profile"):
        install.install(tmp_path / "home", tmp_path, profile)

    assert set(tmp_path.rglob("*")) == before


def test_postgresql_without_its_driver_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "dsh_switchboard.store.postgres", None)

    with refused("missing-extra"):
        dialect_for(Settings(home=tmp_path, db="postgresql:///unused"))


def test_a_platform_without_a_bundled_dsh_is_said_so(monkeypatch):
    def absent():
        raise FileNotFoundError("No runtime for this platform")

    monkeypatch.setattr(launcher, "bundled_runtime_path", absent)

    with refused("host-missing"):
        launcher.dsh_executable()


def test_the_demo_needs_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    with refused("demo-failed"):
        show.run(serve=False)
