"""Finds the person's commit hooks, and keeps a frozen set of them for the copies.

The set is a folder that is laid over a copy. It has the hooks and the settings of the programs that
manage them, each at the path that it has in the person's checkout.
"""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.workspaces.git import Git
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.services.workspaces.records import USUAL_HOOKS_FOLDER, Hooks
from dsh_switchboard.services.workspaces.surroundings import Surroundings

NAMES = ("pre-commit", "commit-msg")
_FOLDER_FOR_OUTSIDE_HOOKS = ".git/personal-hooks"
SETTINGS = re.compile(
    r"(\.(husky|lintstaged|commitlint|secretlint|talisman)rc|\.git(lint|leaks|guardian))"
    r"(\.(jsonc?|ya?ml|toml|[cm]?[jt]s))?|(husky|lint-staged|commitlint)\.config\.[cm]?[jt]s"
    r"|(\.pre-commit-config|\.?lefthook(-local)?)\.(jsonc?|ya?ml|toml)"
    r"|\.(gitleaks|secretlint)ignore|\.secrets\.baseline"
)
"""The names of the files that say what hooks do, or what their scanners pass over."""
MANAGERS_FOLDERS = (".husky", ".lefthook", ".lefthook-local")

# The arguments are pairs of a source and a target. `-L` copies the file that a link leads to.
_COPY = """
    while test $# -gt 0; do
        if test -e "$1"; then mkdir -p "$(dirname "$2")"; rm -rf "$2"; cp -RL "$1" "$2"; fi
        shift 2
    done
"""


def installed(config: GitConfig, top: Path, git_dir: Path) -> Hooks:
    usual = git_dir / "hooks"
    written = os.path.expanduser(config.get("core.hookspath"))  # noqa: PTH111
    source = Path(os.path.normpath(top / written)) if written else usual
    if source == usual:
        folder = USUAL_HOOKS_FOLDER
    elif top in source.parents:
        folder = source.relative_to(top).as_posix()
    else:
        folder = _FOLDER_FOR_OUTSIDE_HOOKS
    # Husky has a stub for every hook, which runs the script of the same name in the folder above.
    is_husky = source.name == "_" and os.path.isfile(source / "h")  # noqa: PTH113
    names = [
        name
        for name in NAMES
        if os.access(source / name, os.X_OK) and (not is_husky or (source.parent / name).exists())
    ]
    return Hooks(names=names, source=str(source), folder=folder)


@dataclass(frozen=True)
class _Layout:
    """What goes into a frozen set. The keys are paths from the top of a copy."""

    copied: dict[str, Path]
    links: dict[str, str]


def _layout(hooks: Hooks, top: Path, git_dir: Path) -> _Layout:
    settings = [each for each in (*top.iterdir(), *top.glob(".config/*")) if each.exists()]
    copied = {
        each.relative_to(top).as_posix(): each
        for each in settings
        if SETTINGS.fullmatch(each.name) or each.name in MANAGERS_FOLDERS
    }
    links = {}
    # A hook that the person uses in every repository often calls the repository's own.
    sources = {USUAL_HOOKS_FOLDER: git_dir / "hooks", hooks.folder: Path(hooks.source)}
    for folder, source in sources.items():
        for path in source.glob("*"):
            target = Path(os.path.realpath(path))
            is_in_tree = target.is_relative_to(top) and not target.is_relative_to(git_dir)
            if path.is_symlink() and is_in_tree:
                # Such a script may look for its neighbours, so it stays where it is.
                inner = target.relative_to(top).as_posix()
                copied[inner], links[f"{folder}/{path.name}"] = target, inner
            elif path.suffix != ".sample":
                copied[f"{folder}/{path.name}"] = path
    return _Layout(copied, links)


async def freeze(runner: Commands, hooks: Hooks, top: Path, git_dir: Path, frozen: Path) -> None:
    """Fill a folder that does not exist yet with the hooks as they are now."""
    layout = _layout(hooks, top, git_dir)
    frozen.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".new", dir=frozen.parent) as staging:
        draft = Path(staging, "files")
        # A session may have made a link among the hooks, so they are read in the sandbox.
        visible = Surroundings(readable=(top, git_dir, Path(hooks.source)))
        git = Git(runner, Path(staging), root=Path(staging), surroundings=visible)
        pairs = [word for name, path in layout.copied.items() for word in (path, draft / name)]
        await git.shell(_COPY, *pairs)
        for name, target in layout.links.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).unlink(missing_ok=True)
            (draft / name).symlink_to(os.path.relpath(draft / target, (draft / name).parent))
        draft.mkdir(exist_ok=True)
        draft.rename(frozen)
