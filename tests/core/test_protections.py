"""Where programs that run outside the sandbox are looked for."""

import sys

import pytest

from dsh_switchboard.core.protections import own_program
from tests.support.cli import user_home


@pytest.mark.parametrize(
    ("folder", "marker", "is_used"),
    [
        ("bin", ".git", True),
        (".pyenv/bin", ".pyenv/.git", True),
        ("scripts", "scripts/.git", False),
        ("shop/bin", "shop/.git", False),
        ("env/bin", "env/pyvenv.cfg", False),
        ("shop/node_modules/.bin", "other", False),
        ("started/tools", "other", False),
        (".", "other", False),
    ],
)
def test_a_directory_that_sessions_write_is_passed_over(
    tmp_path, monkeypatch, folder, marker, is_used
):
    program = tmp_path / folder / ("tool.exe" if sys.platform == "win32" else "tool")
    for directory in (program.parent, tmp_path / "started"):
        directory.mkdir(parents=True, exist_ok=True)
    program.touch(mode=0o755)
    (tmp_path / marker).touch()
    monkeypatch.chdir(tmp_path / "started")
    for name, value in (user_home(tmp_path) | {"PATH": str(program.parent)}).items():
        monkeypatch.setenv(name, value)

    assert bool(own_program("tool")) == is_used
