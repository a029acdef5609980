"""Runs the `switchboard` command as a person would."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from anyio import to_thread

from dsh_switchboard.__main__ import main

# Forking a process that has the libraries loaded saves most of a second for each command.
CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
FORKS = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
FORKS.set_forkserver_preload(["tests.preload"])


def user_home(path):
    """The variables that make `~` this directory, on any system."""
    return {"HOME": str(path), "USERPROFILE": str(path)}


def _run_forked(arguments, environment, directory):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(Path(directory, str(descriptor)), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["switchboard", *arguments]
    main()


class Cli:
    def __init__(self, environment):
        self.environment = environment

    def run(self, *arguments, input=None, cwd=None, **environment):
        if CAN_FORK and not (input or cwd or environment):
            with tempfile.TemporaryDirectory() as directory:
                words = [str(argument) for argument in arguments]
                process = FORKS.Process(
                    target=_run_forked, args=(words, self.environment, directory)
                )
                process.start()
                process.join()
                output = (Path(directory, name).read_text(encoding="utf-8") for name in "12")
                return subprocess.CompletedProcess(words, process.exitcode, *output)
        return subprocess.run(
            [sys.executable, "-m", "dsh_switchboard", *map(str, arguments)],
            env=self.environment | environment,
            input=input,
            cwd=cwd,
            capture_output=True,
            encoding="utf-8",
        )

    async def beside(self, *arguments):
        """Run a command that waits for `world`'s processes, and let them answer."""
        return await to_thread.run_sync(self.run, *arguments)

    def ok(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--json"))


@pytest.fixture
def cli(tmp_path, database_url):
    """On the same store as `world`. For a real host's store, use `Cli(dsh.environment())`."""
    store = {
        "DSH_SWITCHBOARD_HOME": str(tmp_path / "home"),
        "DSH_SWITCHBOARD_DB": database_url or "",
    }
    return Cli(os.environ | store | user_home(tmp_path))
