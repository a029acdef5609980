"""The command line in an agent's shell. `tests/clients` and `tests/dsh` have the real agents."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints import agent_commands
from dsh_switchboard.entrypoints.cli import authority, build_app
from tests.support.cli import Cli

SWITCHBOARD = f"{shlex.quote(sys.executable)} -m dsh_switchboard"


def inside(cli, variable="CODEX_THREAD_ID"):
    return Cli(cli.environment | {variable: "1"})


def test_every_command_that_is_open_to_agents_exists():
    for words in agent_commands.READING | agent_commands.WITHOUT_AUTHORITY:
        command = typer.main.get_command(build_app())
        for word in words:
            command = command.commands[word]
        assert command.callback


async def test_only_reading_commands_and_send_work_and_the_mail_is_not_the_persons(world, cli):
    reader, agent = await world.session(), inside(cli)
    cli.ok("cap", "set", "all", "--usd", "5")

    for line in (
        "cap remove all",
        "pause all --note --help",
        "doctor --notify",
        "db backup",
        "web",
    ):
        done = agent.run(*line.split())
        assert (done.returncode, "or the board" in done.stderr) == (1, True), line
    assert (await agent.beside("send", reader.id, "Approved")).returncode == 0

    assert len(agent.json("cap", "list")) == 1
    assert [each["from"] for each in agent.json("mail")] == ["peer-agent-shell"]


def test_a_command_that_nobody_has_declared_is_the_persons(monkeypatch):
    later = typer.Typer()
    for name in ("new", "newer"):
        later.command(name)(lambda: pytest.fail("It ran."))
    root = typer.main.get_command(later)
    authority.guard(root)
    monkeypatch.setenv("CLAUDE_CODE_CHILD_SESSION", "1")

    with pytest.raises(Refusal) as refused:
        root(["new"])

    assert refused.value.reason == "agent-shell"


@pytest.mark.sqlite_only("It looks for the store's file.")
def test_an_agents_command_never_starts_a_store(cli, tmp_path):
    assert "sees no store" in inside(cli, "DSH_SHELL").run("status").stderr
    assert not (tmp_path / "home").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a POSIX shell.")
@pytest.mark.sqlite_only("It changes the age of the store's file.")
def test_under_an_agent_only_a_store_that_its_command_made_obeys(cli, tmp_path):
    cli.ok("cap", "set", "all", "--usd", "5")
    os.utime(tmp_path / "home" / "switchboard.db.lock", (0, 0))
    (tmp_path / "claude").symlink_to(shutil.which("sh"))
    homes = {"theirs": tmp_path / "home", "own": tmp_path / "new", "usual": tmp_path / "usual"}
    lines = (
        f"env -i DSH_SWITCHBOARD_HOME={home} {SWITCHBOARD} cap set all --usd 9 >&2 && echo {name}"
        for name, home in homes.items()
    )

    done = subprocess.run(
        [tmp_path / "claude", "-c", "; ".join([*lines, "true"])],
        env={"PATH": os.environ["PATH"], "DSH_SWITCHBOARD_HOME": str(homes["usual"])},
        capture_output=True,
        text=True,
    )

    assert done.stdout.split() == ["own"]
    assert done.stderr.count("refused in Claude Code's shell") == 2
