"""Checks that the person's Claude Code or Codex can be used, with no model request."""

import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path

import anyio

from dsh_switchboard.core import leftovers
from dsh_switchboard.core.agents import TITLES, Client
from dsh_switchboard.core.language import _
from dsh_switchboard.host.models import Route
from dsh_switchboard.services.agents.clients import claude_code, codex, programs
from dsh_switchboard.services.agents.clients.process import Exited

OLDEST: dict[Client, str] = {"claude-code": "2.1.358", "codex": "0.177.3"}
"""The versions that the tests run. An older one may ignore a setting that confines or holds it."""

_SECONDS = 60
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)")


def _version_in(text: str) -> tuple[int, ...]:
    found = _VERSION.search(text)
    return tuple(map(int, found.groups())) if found else ()


def _require_recent(client: Client, program: Path, directory: Path) -> None:
    done = subprocess.run(
        [program, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        cwd=directory,
        env=programs.environment(),
        timeout=_SECONDS,
        check=False,
    )
    version = _version_in(done.stdout.decode(errors="replace"))
    if not version:
        raise Exited(
            done.stderr.decode(errors="replace").strip()[-600:] or _("It names no version.")
        )
    if version < _version_in(OLDEST[client]):
        raise programs.unusable(
            _(
                "{title} {version} is too old: {oldest} or later is needed. Run `{program} "
                "update`, or `npm install -g {package}@latest`.",
                title=TITLES[client],
                version=".".join(map(str, version)),
                oldest=OLDEST[client],
                program=programs.COMMANDS[client],
                package=programs.PACKAGES[client],
            )
        )


async def _find_model(client: Client, program: Path, model: str | None, directory: Path) -> str:
    find = claude_code.find_model if client == "claude-code" else codex.find_model
    with anyio.fail_after(_SECONDS):
        return await find(program, model, directory)


def route(client: Client, model: str | None) -> Route:
    """Return the route to one of a client's models, or with None to its default model.

    This starts the client, and blocks for about a second. It refuses, with the remedy, if the
    client is missing, too old, not logged in or cannot be confined.
    """
    program = programs.find(client, Path(os.environ.get(leftovers.DIRECTORY_VARIABLE) or "."))
    try:
        # The client runs in an empty folder, so that no project's settings apply.
        with tempfile.TemporaryDirectory() as empty, ThreadPoolExecutor(1) as thread:
            _require_recent(client, program, Path(empty))
            # The caller may be inside an event loop, so this one gets a thread of its own.
            # The copy of the context carries the language there.
            find = partial(anyio.run, _find_model, client, program, model, Path(empty))
            found = thread.submit(copy_context().run, find)
            return Route(provider=client, model=found.result())
    except (Exited, OSError, subprocess.TimeoutExpired) as error:
        why = str(error) or _("It does not answer.")
        raise programs.unusable(
            _(
                "{title} does not start: {why}\nRun `{program}` yourself to see why.",
                title=TITLES[client],
                why=why,
                program=program,
            )
        ) from None
