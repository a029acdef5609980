"""What the fork server does once, so that each command forked from it does not have to.

Only the fork server imports this module. See `tests/support/cli.py`.
"""

import gc
import os
import pkgutil
import sys
from importlib import import_module

import typer

from dsh_switchboard import admin
from dsh_switchboard.entrypoints import cli

_MODULES = (
    "alembic.command",
    "anyio._backends._asyncio",
    "dsh_switchboard.entrypoints.commands",
    "rich.console",
    "rich.table",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "dsh_switchboard.store.postgres",
    "tests.support.worker",
    *(each.name for each in pkgutil.walk_packages(admin.__path__, f"{admin.__name__}.")),
)
for name in _MODULES:
    import_module(name)

# Typer builds its parser from the signatures of all the commands. Each fork gets its own copy.
_parser = typer.main.get_command(cli.build_app())
typer.main.get_command = lambda app: _parser

# The test that started this server may have been kept on one core. See `tests/support/cores.py`.
if sys.platform == "linux":
    os.sched_setaffinity(0, range(os.cpu_count()))

gc.freeze()
