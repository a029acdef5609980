"""Running a command as a child of this process, with no dsh."""

import sys

from dsh_switchboard.host.commands import Command
from dsh_switchboard.services.workspaces.commands import run_directly


async def test_a_program_that_ends_without_reading_its_input_gives_its_exit_code(tmp_path):
    argv = [sys.executable, "-c", "raise SystemExit(3)"]
    command = Command(
        argv=argv, cwd=str(tmp_path), root=None, input="x" * 2**20, seconds=60, kept_bytes=100
    )

    assert (await run_directly(command)).exit_code == 3
