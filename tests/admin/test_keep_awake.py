"""Keeping the machine awake, with stand-ins for the systems' helper programs."""

import shutil
import subprocess
import sys

import pytest

from dsh_switchboard.admin.runs.keep_awake import keeping_awake
from dsh_switchboard.harness.driver import eventually
from tests.support.dsh import is_alive

# It notes its process id and its options, and then becomes the command that is its last argument.
HELPER = """#!/bin/sh
[ "$1" = --help ] && echo "{usage}" && exit
echo "$$ $*" > "$0.called"
for last; do :; done
exec "$last"
"""


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only directory on PATH."""
    (tmp_path / "cat").symlink_to(shutil.which("cat"))
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def install(path, text):
    path.write_text(text)
    path.chmod(0o755)


def call_of(helper):
    called = helper.with_name(f"{helper.name}.called")
    pid, first_option, *_ = eventually(lambda: called.exists() and called.read_text()).split()
    return int(pid), first_option


@pytest.mark.parametrize(
    ("name", "usage", "option"),
    [
        ("caffeinate", "", "-i"),
        ("systemd-inhibit", "", "--what=sleep"),
        ("systemd-inhibit", "--no-ask-password", "--no-ask-password"),
    ],
)
def test_the_helper_runs_for_the_length_of_the_block(programs, name, usage, option):
    install(programs / name, HELPER.format(usage=usage))

    with keeping_awake("A run"):
        pid, first_option = call_of(programs / name)
        assert (is_alive(pid), first_option) == (True, option)

    assert not is_alive(pid)


def test_the_helper_ends_when_the_run_is_killed(programs):
    install(programs / "caffeinate", HELPER)
    script = f"from {keeping_awake.__module__} import *\nwith keeping_awake('A run'): input()"

    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as run:
        pid, _ = call_of(programs / "caffeinate")
        run.kill()

    eventually(lambda: not is_alive(pid))


@pytest.mark.parametrize("helper", [None, "#!/bin/sh\necho Denied >&2; exit 1", "Not a program"])
def test_it_is_silent_where_it_cannot(programs, capfd, helper):
    if helper:
        install(programs / "systemd-inhibit", helper)

    with keeping_awake("A run"):
        pass

    assert capfd.readouterr() == ("", "")
