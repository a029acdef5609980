"""Proposes the commands for a Node project, with the package manager that its lock file shows."""

import re
from pathlib import Path

from dsh_switchboard.admin.init.proposal import Proposal, table_at, text_of
from dsh_switchboard.core.foreign_json import read_json
from dsh_switchboard.core.language import _

_SCRIPTS = ("lint", "typecheck", "type-check", "check", "build", "test")
# This matches the test that `npm init` writes, and a script that never ends or that edits files.
_NO_CHECK = re.compile(r"no test specified|--(watch|watchAll|fix|write)(\s|$)")


def propose(folder: Path) -> Proposal | None:
    if not (folder / "package.json").is_file():
        return None
    try:
        scripts = table_at(read_json(text_of(folder / "package.json")), "scripts")
    except ValueError:
        scripts = {}
    manager, install = _installer(folder)
    usable = [name for name in _SCRIPTS if not _NO_CHECK.search(str(scripts.get(name)))]
    # With CI set, a test runner does not wait for changes.
    checks = [f"CI=true {manager} run {name}" for name in usable if scripts.get(name)]
    return Proposal(_("Node with {manager}", manager=manager), [install], checks)


def _installer(folder: Path) -> tuple[str, str]:
    """Return the package manager's name, and its command that installs the packages."""
    if (folder / "pnpm-lock.yaml").is_file():
        return "pnpm", "pnpm install --frozen-lockfile"
    if "__metadata:" in text_of(folder / "yarn.lock"):  # This is Yarn 2 or later.
        return "yarn", "yarn install --immutable"
    if (folder / "yarn.lock").is_file():
        return "yarn", "yarn install --frozen-lockfile"
    has_lock = any(
        (folder / f"{name}.json").is_file() for name in ("package-lock", "npm-shrinkwrap")
    )
    return "npm", "npm ci" if has_lock else "npm install --no-package-lock"
