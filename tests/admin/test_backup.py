"""`switchboard db` and `switchboard doctor`."""

import json
import shutil

import pytest

from dsh_switchboard.admin import doctor
from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.services import audit
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Draft
from dsh_switchboard.services.sessions import processes


def texts(cli):
    return [row["text"] for row in cli.json("mail")]


async def test_a_backup_taken_while_a_host_runs_is_restored_after_it_stops(world, cli):
    away = await world.session()
    await away.unload()
    cli.ok("send", away.id, "kept")
    backup = cli.ok("db", "backup").strip()
    cli.ok("send", away.id, "later")

    assert "Stop dsh" in cli.run("db", "restore", backup).stderr
    assert "exists" in cli.run("db", "backup", backup).stderr
    await world.node.stop()
    before = cli.ok("db", "restore", backup).split()[-1].removesuffix(".")

    cli.ok("send", away.id, "new")
    assert texts(cli) == ["new", "kept"]
    cli.ok("db", "restore", before)
    assert texts(cli) == ["later", "kept"]


@pytest.mark.sqlite_only("It damages the store's file.")
def test_a_bad_backup_is_refused_and_a_damaged_store_is_set_aside(cli, tmp_path):
    cli.ok("pause", "all")
    backup, junk = cli.ok("db", "backup").strip(), tmp_path / "junk"
    for content in (b"", b"junk" * 999):
        junk.write_bytes(content)
        assert "no sound Switchboard backup" in cli.run("db", "restore", junk).stderr
    (tmp_path / "home" / "switchboard.db").write_bytes(b"damaged" * 999)

    assert "db restore" in cli.run("doctor").stdout
    cli.ok("db", "restore", backup)

    assert [row["id"] for row in cli.json("status")] == ["global:*"]
    (aside,) = (tmp_path / "home" / "backups").glob("before-restore-*.db")
    assert aside.read_bytes() == b"damaged" * 999


async def test_pruning_keeps_unread_and_recent_mail(world, cli):
    reader = await world.session()
    await world.as_person("session_send", targetSessionId=reader.id, text="read")
    await reader.turn()
    await world.as_person("session_send", targetSessionId=reader.id, text="unread")

    assert cli.ok("db", "prune") == "Deleted 0 messages.\n"
    cli.ok("db", "prune", "--days", "0")
    assert texts(cli) == ["unread"]


async def test_doctor_gives_a_fix_for_each_finding(world, cli, tmp_path):
    away = await world.session(project=".")
    await away.unload()
    old = Draft(sender="person", recipient=away.id, body="x")
    await world.store.write(lambda tx: queue.add(tx, old, created_at=tx.now - 2 * HOUR_MS))
    manifest = tmp_path / ".dsh" / "profiles" / "web" / "package.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text('{"dependencies": {"dsh-domain-bridge": "0.6.4"}}')
    cli.environment |= {"PATH": "", "DSH_SWITCHBOARD_MACHINE": "here"}

    done = await cli.beside("doctor", "--json")

    found = {each["id"]: each for each in json.loads(done.stdout) if each["level"] != "ok"}
    assert (done.returncode, set(found)) == (1, {"sandbox", "git", "key", "plugins", "mail"})
    assert all(each["fix"] for each in found.values())
    assert "waiting for the recipient to start" in found["mail"]["finding"]


async def test_doctor_reports_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("DSH_SWITCHBOARD_HOME", str(tmp_path))
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))

    def overfill(tx):
        tx.connection.exec_driver_sql("PRAGMA max_page_count=1")
        audit.record(tx, "person", "filled", "x" * 10**6)

    monkeypatch.setattr(processes, "call_roll", overfill)

    found = {each.id: each.finding for each in await doctor.examine() if each.level == "problem"}

    assert ("is full" in found["disk"], "cannot be written" in found["store"]) == (True, True)
