"""Checks what a run needs, mostly for `switchboard doctor`: the sandbox, git, and an agent.

None of them makes a model request. The lack of what only some people need is just a warning.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_switchboard.admin.findings import Finding
from dsh_switchboard.admin.runs import request
from dsh_switchboard.admin.runs.models import Models
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.agents import CLIENTS, TITLES, Client
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.protections import own_program
from dsh_switchboard.core.settings import CONFIG_NAME, Settings
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services import project_file
from dsh_switchboard.services.agents import installed
from dsh_switchboard.services.agents.clients import programs
from dsh_switchboard.services.money import prices
from dsh_switchboard.services.workspaces.repository import AUTHOR_QUESTION

_OLDEST_GIT = (2, 31)
_GIT_SECONDS = 10
_IDENTITY_FIX = (
    'Run `git config --global user.name "Your Name"` and '
    "`git config --global user.email you@example.com`."
)


def of_sandbox() -> Finding:
    """Check that dsh can run commands in a sandbox here."""
    if sys.platform == "win32":
        finding = "dsh's sandbox on Windows cannot hide Switchboard's home from a session's shell."
        fix = "Run Switchboard in WSL 2 for work that you leave alone."
        return Finding("sandbox", "warning", finding, fix)
    if sys.platform != "linux":
        return Finding("sandbox", "ok", "dsh brings its own sandbox here. It was not checked.")
    if not (bubblewrap := own_program("bwrap")):
        finding = "bubblewrap is missing, so no run starts, and dsh's shell refuses every command."
        return Finding("sandbox", "problem", finding, "Install it: `sudo apt install bubblewrap`.")
    trial = subprocess.run([bubblewrap, "--ro-bind", "/", "/", "true"], capture_output=True)
    if trial.returncode:
        finding = f"bubblewrap cannot run: {trial.stderr.decode(errors='replace').strip()}"
        fix = (
            "Allow unprivileged user namespaces. On Ubuntu, an AppArmor profile allows them for "
            "bwrap alone, and `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` for "
            "every program until the next boot."
        )
        return Finding("sandbox", "problem", finding, fix)
    return Finding("sandbox", "ok", "bubblewrap works.")


def _ask_git(program: str, directory: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Ask git about its settings. Unlike `read_only_git`, this keeps the person's variables."""
    return subprocess.run(
        [program, *arguments],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_GIT_SECONDS,
    )


def require_key_and_identity(settings: Settings, order: Order) -> None:
    """Refuse for what a newcomer most often lacks, before the person is asked to start.

    The run's dsh would find the same, but only after their yes.
    """
    models = Models.find(settings, order.patches)
    for role in request.roles_in_use(order).values():
        for route in role.all_routes:
            models.require_key(route)
    program = own_program("git")
    if program and _ask_git(program, Path(order.directory), *AUTHOR_QUESTION).returncode:
        message = _(
            "Git has no name or email to commit with. Set them, and give this command again:\n"
            '  git config --global user.name "Your Name"\n'
            "  git config --global user.email you@example.com"
        )
        raise Refusal("no-git-identity", message)


def of_git(directory: Path) -> Iterator[Finding]:
    """Check git and the person's identity in it, and the repository around a directory, if any."""
    if not (program := own_program("git")):
        finding = "git is missing, so no run starts."
        yield Finding("git", "problem", finding, "Install it: `sudo apt install git`.")
        return

    try:
        version = _ask_git(program, directory, "--version")
        settings = _ask_git(program, directory, "config", "--list")
        author = _ask_git(program, directory, *AUTHOR_QUESTION)
    except subprocess.TimeoutExpired:
        finding = f"git does not answer in {_GIT_SECONDS} s."
        yield Finding("git", "problem", finding, "Run `git config --list` to see why.")
        return
    named = re.search(r"(\d+)\.(\d+)[\d.]*", version.stdout)
    if settings.returncode:
        finding = f"git cannot read its settings: {one_line(settings.stderr, 300)}"
        yield Finding("git", "problem", finding, "Correct that file.")
    elif not named or (int(named[1]), int(named[2])) < _OLDEST_GIT:
        finding = f"{program} is not git 2.31 or newer, so no run starts."
        yield Finding("git", "problem", finding, "Install a newer git.")
    elif author.returncode:
        finding = "git has no name or email to commit with here, so no run starts."
        yield Finding("git", "warning", finding, _IDENTITY_FIX)
    else:
        # Git answers as in "Name <address> 1700000000 +0000".
        person = author.stdout.rpartition(">")[0]
        yield Finding("git", "ok", f"git {named[0]} commits as {person}>.")
    with suppress(Refusal):  # There is no repository here.
        yield _of_project(request.checkout_around(directory))


def _of_project(top: Path) -> Finding:
    """Check that a repository has a commit to start from, and checks to judge the work."""
    try:
        if not request.has_commit(top, "HEAD"):
            finding = f"{top} has no commit for a run to start from."
            return Finding("project", "warning", finding, "Commit your files.")
        checks = project_file.read(top).checks
    except Refusal as error:
        return Finding("project", "problem", error.message, "Put that right, and run this again.")
    if not checks:
        finding = f"{top} has no {project_file.NAME} that names a check."
        fix = "Run `switchboard init`, or give each run a --check."
        return Finding("project", "warning", finding, fix)
    return Finding("project", "ok", f"{project_file.NAME} is valid, and names the checks.")


def of_agents(settings: Settings) -> list[Finding]:
    """Check what could do a run's tasks: dsh with a key, Claude Code, and Codex."""
    found = {client: _of_client(client) for client in CLIENTS if _is_installed(client)}
    usable = [client for client, finding in found.items() if finding.level == "ok"]
    absent = "{} is not installed. Only a run with `--agent {}` needs it."
    of_clients = (
        found.get(client) or Finding("client", "ok", absent.format(TITLES[client], client))
        for client in CLIENTS
    )
    return [_of_key(settings, usable), *of_clients]


def _is_installed(client: Client) -> bool:
    try:
        programs.find(client, Path())
    except Refusal:
        return False
    return True


def _of_client(client: Client) -> Finding:
    try:
        route = installed.route(client, None)
    except Refusal as error:
        return Finding("client", "warning", f"A run cannot use {TITLES[client]}.", error.message)
    return Finding("client", "ok", f"{TITLES[client]} is logged in, and would use {route.model}.")


def _of_key(settings: Settings, usable_clients: list[Client]) -> Finding:
    """Check that the default model has a key and a price. The key itself is not tried."""
    try:
        models = Models.find(settings, [])
    except Refusal as error:
        return Finding("key", "problem", error.message, "Correct that file.")
    route = models.route(None)
    if not models.has_key(route):
        fix = (
            "Set DEEPSEEK_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY or another provider's key, "
            "or save one in `switchboard web`."
        )
        if usable_clients:
            finding = f"There is no key for {route}, so a run needs `--agent {usable_clients[0]}`."
            return Finding("key", "ok", finding)
        return Finding("key", "warning", f"There is no key for {route}, so no run starts.", fix)
    if prices.of(settings, str(route)) is None:
        finding = f"{route} has a key but no known price, so a run cannot be capped with --usd."
        fix = f"Add {prices.how_to_give(str(route))} to {settings.home / CONFIG_NAME}."
        return Finding("key", "warning", finding, fix)
    return Finding("key", "ok", f"There is a key for {route}. It was not tried.")
