"""`--help` and the Tab key."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pexpect
import pytest
import typer

from dsh_switchboard.entrypoints.cli import build_app, help_text
from tests.support.teams import recruit

ROOT = typer.main.get_command(build_app())


def leaves(group=ROOT, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, (*words, name))
        else:
            yield (*words, name), command


def test_the_overview_has_each_command_once_under_its_job_with_run_first(cli):
    said = cli.ok("--help")

    listed = [name for names in help_text.JOBS.values() for name in names]
    assert sorted(listed) == sorted(ROOT.commands)
    assert "Run a plan:\n  run  " in said.split("\n\n")[4]
    assert all(f"$ switchboard {name}" in said for name in listed)
    assert "..." not in said.partition("Run a plan:")[2]


def test_each_command_shows_an_example_that_it_would_accept(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "backup.db").touch()

    for words, command in leaves():
        examples = help_text.examples_of(words)
        assert examples, words
        for example in examples:
            command.make_context("switchboard", shlex.split(example)[1 + len(words) :])

    assert "$ switchboard cap set all --usd 20 --per day" in cli.ok("cap", "set", "--help")


LOADING = {
    "bash": ("--norc", 'eval "$(switchboard --show-completion)"'),
    "zsh": ("-f", 'autoload -U compinit; compinit -uD; eval "$(switchboard --show-completion)"'),
    "fish": ("--no-config", "switchboard --show-completion | source"),
}


@pytest.mark.sqlite_only("The shells are the subject")
@pytest.mark.parametrize("shell", LOADING)
async def test_tab_completes_commands_options_files_and_teams(world, cli, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    await (await world.session()).call("team_create", name="Coupons", members=[recruit("a")])
    (tmp_path / "PLAN.md").touch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = cli.environment | {"PATH": path, "TERM": "dumb"}
    option, loading = LOADING[shell]
    # This function prints the completed line. The completion itself still finds the program.
    echoing = 'switchboard() { echo "got: $* :end"; }'
    if shell == "fish":
        echoing = 'function switchboard; echo "got: $argv :end"; end'
    terminal = pexpect.spawn(
        shell, [option, "-i"], env=environment, cwd=tmp_path, encoding="utf-8", timeout=60
    )
    try:
        terminal.sendline(f"{loading}; {echoing}; echo loaded$HOME")
        terminal.expect_exact(f"loaded{tmp_path}")
        for typed, completed in {
            "ru\tPLA\t--allow-f\t--agent cod\t": "run PLAN.md --allow-failing --agent codex",
            "task sho\tcou\t": "task show coupons",
        }.items():
            terminal.sendline(f"switchboard {typed}")
            terminal.expect(r"got: ([\w .-]*) :end")
            assert terminal.match[1] == completed
    finally:
        terminal.close(force=True)


def offered(cli, line):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    done = subprocess.run(
        [Path(sys.executable).with_name("switchboard")],
        env=cli.environment | words | {"_SWITCHBOARD_COMPLETE": "complete_bash"},
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


async def test_a_team_is_offered_and_found_by_a_name_that_no_shell_expands(world, cli):
    captain = await world.session()
    made = await captain.call("team_create", name="Due * $(date)", members=[recruit("a")])

    assert offered(cli, "switchboard pause ") == ["all", "due-date"]
    for name in ("due-date", "switchboard/due-date"):
        assert cli.json("team", "show", name)[0]["id"] == made["team"]["teamId"]
    assert "Due * $(date)" in cli.ok("pause", "due-date")


@pytest.mark.sqlite_only("Only this database has a file")
def test_tab_makes_no_store_and_prints_no_error(cli, tmp_path):
    assert offered(cli, "switchboard board ") == []
    assert not (tmp_path / "home" / "switchboard.db").exists()

    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home" / "config.toml").write_text("broken")
    assert offered(cli, "switchboard pause ") == ["all"]


@pytest.mark.sqlite_only("The file is compared")
def test_tab_upgrades_no_store(cli, tmp_path):
    (tmp_path / "home").mkdir(exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "home" / "switchboard.db")) as old:
        old.executescript(
            (Path(__file__).parents[1] / "promises/format-0009.sql").read_text("utf-8")
        )

        assert offered(cli, "switchboard board ") == []
        assert old.execute("SELECT * FROM switchboard_version").fetchall() == [("0009",)]
