"""Files that another process may have open, which on Windows cannot be renamed."""

import logging
import os
import sys
import time
from pathlib import Path

import pytest

from dsh_switchboard.core import logs
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file


@pytest.fixture
def log(tmp_path, monkeypatch):
    logger = logging.getLogger("dsh_switchboard")
    monkeypatch.setattr(logger, "handlers", [])
    logs.start_logging(tmp_path)
    return logger.info


@pytest.fixture
def open_elsewhere(monkeypatch):
    """The paths that cannot be renamed or replaced."""
    held = set()

    def guarded(move):
        def attempt(source, target):
            if held & {Path(source), Path(target)}:
                raise PermissionError(13, "In use")
            return move(source, target)

        return attempt

    for name in ("os.replace", "os.rename"):
        monkeypatch.setattr(name, guarded(os.replace))
    return held


def test_the_log_goes_on_while_it_cannot_be_rotated(tmp_path, log, open_elsewhere):
    current, older = tmp_path / "switchboard.log", tmp_path / "switchboard.log.1"
    current.write_bytes(b"x" * logs.LIMIT_BYTES)
    older.write_text("older")
    open_elsewhere.add(current)
    for _ in range(4):
        log("held")
    assert (current.read_text().count("held"), older.read_text()) == (4, "older")

    open_elsewhere.clear()
    log("free")

    assert current.read_text().endswith(" free\n") and "held" in older.read_text()
    assert (tmp_path / "switchboard.log.2").read_text() == "older"


def test_a_process_follows_the_log_that_another_has_rotated(tmp_path, log):
    log("before")
    (tmp_path / "switchboard.log").replace(tmp_path / "switchboard.log.1")

    log("after")

    assert "after" in (tmp_path / "switchboard.log").read_text()


def test_on_windows_a_write_waits_a_while_for_a_reader(tmp_path, monkeypatch, open_elsewhere):
    path = tmp_path.resolve() / "domains.json"
    open_elsewhere.add(path)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with pytest.raises(Refusal, match="cannot be written"):
        write_file(path, "never")

    monkeypatch.setattr(time, "sleep", lambda seconds: open_elsewhere.clear())
    write_file(path, "new")

    assert [each.read_text() for each in tmp_path.iterdir()] == ["new"]
