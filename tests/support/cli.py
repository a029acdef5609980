"""Runs the `switchboard` command as a person would."""

import json
import os
import subprocess
import sys

import pytest


class Cli:
    def __init__(self, environment):
        self.environment = environment

    def run(self, *arguments, input=None, cwd=None, **environment):
        return subprocess.run(
            [sys.executable, "-m", "dsh_switchboard", *map(str, arguments)],
            env=self.environment | environment,
            input=input,
            cwd=cwd,
            capture_output=True,
            encoding="utf-8",
        )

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
    return Cli(os.environ | store | {"HOME": str(tmp_path)})
