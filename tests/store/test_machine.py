"""What a store needs of its machine, and the name by which it knows it."""

import platform
import shutil
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from sqlalchemy import text

from dsh_switchboard.core import machine
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.sessions import SessionInfo
from dsh_switchboard.services.sessions import pids, processes, roster
from dsh_switchboard.store import open_store


@pytest.fixture
def home(tmp_path, empty_store):
    shutil.copy(empty_store, tmp_path)
    return tmp_path


@pytest.fixture
def become(monkeypatch):
    def change(host_name, mac=None):
        monkeypatch.setattr(platform, "node", lambda: host_name)
        monkeypatch.setattr(machine, "hardware_id", lambda: mac)

    return change


async def name_in(home, **settings):
    with closing(await open_store(Settings(home=home, **settings))) as store:
        return await store.read(lambda tx: tx.machine)


async def test_a_mac_keeps_its_name_on_another_network(home, become):
    become("Ann.local", mac="a")
    assert await name_in(home) == "Ann.local"

    become("dhcp-7.example.com", mac="a")

    assert await name_in(home) == Settings(home=home).machine_name == "Ann.local"
    assert await name_in(home, machine="chosen") == "chosen"


async def test_rows_from_before_names_were_kept_stay_this_macs(home, become):
    settings = Settings(home=home)
    become("Ann.local")
    before = processes.local(settings, "p-1", 1, "/dsh")
    with closing(await open_store(settings)) as store:
        await store.write(roster.record, settings, before, SessionInfo(id="s", created_at=1))

        become("dhcp-7.example.com", mac="a")
        after = processes.local(settings, "p-2", 1, "/dsh")

        assert [each.id for each in await store.read(roster.at_home_in, after)] == ["s"]


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
async def test_two_machines_with_one_home_stay_two(home, become, ids):
    for host_name, mac in zip(("one", "two"), ids, strict=True):
        become(host_name, mac)
        assert await name_in(home) == host_name


def test_a_macs_processes_stay_local_on_another_network(become, monkeypatch):
    monkeypatch.setattr(psutil, "LINUX", False)
    spaces = set()
    for host_name in ("Ann.local", "dhcp-7"):
        become(host_name, mac="a")
        spaces.add(pids.space.__wrapped__())

    assert len(spaces) == 1


async def test_a_commit_asks_the_drive_to_empty_its_cache(home):
    with closing(await open_store(Settings(home=home))) as store:
        assert await store.write(lambda tx: tx.execute(text("PRAGMA fullfsync")).scalar()) == 1


async def test_an_old_sqlite_is_named_at_the_start(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    with pytest.raises(Refusal, match=r"needs 3\.35"):
        await name_in(home)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has drives, not mounts")
@pytest.mark.parametrize("kind", ["nfs4", "smbfs", "fuse.sshfs"])
async def test_only_a_store_that_is_itself_on_a_network_drive_is_refused(home, monkeypatch, kind):
    mounts = {"/": "ext4", home: kind, home / "local": "ext4"}
    listed = [SimpleNamespace(mountpoint=str(path), fstype=it) for path, it in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    (home / "local").mkdir()
    shutil.copy(home / "switchboard.db", home / "local")

    with pytest.raises(Refusal, match=r"network drive.*DSH_SWITCHBOARD_HOME"):
        await name_in(home)
    assert await name_in(home / "local")


async def test_a_damaged_file_is_not_left_open(tmp_path):
    file = tmp_path / "switchboard.db"
    file.write_bytes(b"junk" * 2000)

    with pytest.raises(Refusal) as refused:  # Which keeps whatever the error refers to alive.
        await name_in(tmp_path)

    assert refused.value.reason == "store-unreadable"
    if sys.platform == "win32":
        file.unlink()
    else:
        assert str(file) not in [each.path for each in psutil.Process().open_files()]
