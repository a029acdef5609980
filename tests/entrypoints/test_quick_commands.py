"""`status`, `cost` and `report` leave the heavy modules unloaded, which keeps them quick."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support.teams import recruit, task

# This program runs the command, and names on standard error each module that it looks for.
NAMING_IMPORTS = """
import sys
from dsh_switchboard.__main__ import main

class Naming:
    def find_spec(self, name, path, target=None):
        print(name, file=sys.stderr)

sys.meta_path.insert(0, Naming())
main()
"""
LIBRARIES = ("alembic", "babel", "filelock", "genai_prices", "jinja2", "junitparser", "yaml")
MACHINERY = (
    "app",
    "entrypoints.cli.run",
    "features.plugins.tools",
    "features.teams.dispatch",
    "features.teams.jobs",
    "features.teams.notices",
    "features.teams.scheduler",
    "features.teams.tools",
    "host.facets",
    "services.checks.results",
    "services.checks.verification",
    "services.hub",
    "services.landing.branch_git",
    "services.landing.guard.words",
    "services.plans",
    "services.secrets",
    "services.workspaces.commands",
    "services.workspaces.git",
    "services.workspaces.repository",
)
HEAVY = {*LIBRARIES, *(f"dsh_switchboard.{name}" for name in MACHINERY)}
ALSO_UNUSED = {
    "status": set(),
    "cost": {"dsh_switchboard.features", "dsh_switchboard.host"},
    "report": {"rich"},  # In a pipe, the report is Markdown.
}


@pytest.mark.sqlite_only("PostgreSQL's driver loads libraries of its own")
@pytest.mark.parametrize("command", ALSO_UNUSED)
async def test_a_command_that_reads_loads_no_machinery(world, cli, spend, command):
    captain = await world.session()
    await captain.call("team_create", name="Cart", members=[recruit("a")], tasks=[task("a")])
    await spend(captain, 1000)
    await world.node.stop_sidecar()  # A reader that meets a write in progress takes the lock.

    done = subprocess.run(
        [sys.executable, "-c", NAMING_IMPORTS, command],
        env=cli.environment,
        capture_output=True,
        encoding="utf-8",
    )

    assert done.returncode == 0, done.stderr
    assert ("1,000" if command == "cost" else "Cart") in done.stdout
    loaded = set(done.stderr.split())
    assert "sqlalchemy" in loaded
    assert not loaded & (HEAVY | ALSO_UNUSED[command])


def test_each_heavy_module_still_has_the_name_that_is_looked_for():
    assert [name for name in HEAVY if find_spec(name) is None] == []
