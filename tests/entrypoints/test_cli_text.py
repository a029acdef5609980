"""A message reaches the store as it was typed. Only on Windows is that in doubt."""

import subprocess
import sys

import pytest

from dsh_switchboard.__main__ import main


@pytest.mark.parametrize("text", ["*", "~", "%OS% $OS 名字"])
async def test_an_argument_is_not_expanded(world, cli, text):
    reader = await world.session()
    await reader.unload()

    cli.ok("send", reader.id, text)

    assert [row["text"] for row in cli.json("mail")] == [text]


async def test_a_pipe_may_use_the_code_page_on_windows_only(world, cli):
    reader = await world.session()
    await reader.unload()
    is_windows = sys.platform == "win32"
    command = [sys.executable, "-m", "dsh_switchboard", "send", reader.id, "-"]
    typed = "café".encode("oem" if is_windows else "cp437")

    subprocess.run(command, input=typed, env=cli.environment, capture_output=True)

    assert [row["text"] for row in cli.json("mail")] == ["café"] * is_windows


def test_ctrl_c_while_the_command_loads_prints_no_traceback(monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr("dsh_switchboard.entrypoints.cli.main", interrupted)
    monkeypatch.setattr("gc.set_threshold", lambda count: None)
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("sys.argv", ["switchboard", "status"])

    with pytest.raises(SystemExit, match="130"):
        main()
