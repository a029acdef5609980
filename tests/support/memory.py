"""Keeps the files of in-process tests in memory, where the system has a folder for that.

The store syncs each commit to disk, which took a quarter of these tests' processor time and more
of their waiting. No test here cuts the power, so none can tell the difference.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

_SHARED_MEMORY = "/dev/shm"
_BYTES_NEEDED = 2**30


def _find_memory_folder():
    """In a container the folder is often tiny, or forbids running the programs that tests write."""
    if not os.access(_SHARED_MEMORY, os.W_OK) or not hasattr(os, "ST_NOEXEC"):
        return None
    forbids_programs = os.statvfs(_SHARED_MEMORY).f_flag & os.ST_NOEXEC
    if forbids_programs or shutil.disk_usage(_SHARED_MEMORY).free < _BYTES_NEEDED:
        return None
    return _SHARED_MEMORY


MEMORY_FOLDER = _find_memory_folder()
"""The `dir` to give `tempfile`. None stands for the usual temporary folder."""


@pytest.fixture
def tmp_path(tmp_path, request, monkeypatch):
    """Pytest's folder, or one in memory for a test that has a store and no real sandbox.

    A sandbox has a /dev of its own, and so would not see the folder.
    """
    used = set(request.fixturenames)
    if not MEMORY_FOLDER or "database_url" not in used or used & {"bubblewrap", "new_dsh"}:
        yield tmp_path
        return
    with tempfile.TemporaryDirectory(dir=MEMORY_FOLDER, ignore_cleanup_errors=True) as root:
        monkeypatch.setenv("XDG_DATA_HOME", str(Path(root, "data")))
        folder = Path(root, tmp_path.name)
        folder.mkdir()
        yield folder
