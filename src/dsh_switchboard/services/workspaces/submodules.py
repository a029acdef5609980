"""Submodules in copies, with no network.

Each that the person has checked out becomes a small repository in the copy, which borrows the
objects of theirs. It is there to be read and built with: no commit carries a change inside one.
"""

import os
from dataclasses import replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import well_formed
from dsh_switchboard.services.workspaces import lfs
from dsh_switchboard.services.workspaces.folders import is_reached_without_links, remove_tree
from dsh_switchboard.services.workspaces.git import Git, readable_name
from dsh_switchboard.services.workspaces.records import Submodule

MODE = "160000"
"""The mode that git gives to a submodule."""
_AT_MOST = 500
# The arguments are the submodule's folder, and the git directory of the person's.
_BORROW = """
    cd "$1/.git"; mkdir -p objects/info info; printf '%s/objects\\n' "$2" > objects/info/alternates
    if test -f "$2/shallow"; then cp "$2/shallow" .; fi
    echo __pycache__/ > info/exclude; cat >> config
"""


def git_in(git: Git, path: str) -> Git:
    """Return git for the submodule at a path below the top of a work tree, or for "" the same."""
    if not path:
        return git
    tree = git.cwd / path
    env = git.env | {"GIT_DIR": str(tree / ".git"), "GIT_WORK_TREE": str(tree)}
    return replace(git, cwd=tree, env=env, settings={})


def _is_checked_out(git: Git, path: str) -> bool:
    dot_git = git.cwd / path / ".git"
    return is_reached_without_links(dot_git) and dot_git.exists()


def checked_out(git: Git, submodules: list[Submodule]) -> dict[str, Git]:
    """Return git for each submodule that a copy has, by its path with a final slash."""
    present = (each.path for each in submodules if _is_checked_out(git, each.path))
    return {f"{path}/": git_in(git, path) for path in present}


async def _commits_in(git: Git, *listing: str) -> dict[str, str]:
    """Return each submodule's commit by its path, from the output of `ls-tree` or `ls-files`."""
    # The entries are "MODE commit ID" or "MODE ID STAGE", and then a tab and the path.
    entries = (each.partition("\t") for each in await git.paths(*listing) if each.startswith(MODE))
    return {path: max(about.split(), key=len) for about, _tab, path in entries}


async def survey(git: Git, commit: str, parent: str = "") -> list[Submodule]:
    """List the submodules that a commit of the person's checkout has, each before its own."""
    here = git_in(git, parent)
    if not await here("ls-tree", commit, "--", ".gitmodules"):
        return []
    found: list[Submodule] = []
    for name, wanted in (await _commits_in(here, "ls-tree", "-r", commit)).items():
        path = f"{parent}/{name}" if parent else name
        if well_formed(path) != path or len(found) >= _AT_MOST:
            problem = _("it is one of over {limit}, or its name is not UTF-8", limit=_AT_MOST)
            message = _(
                "The submodule {path} cannot be copied, since {problem}.",
                path=readable_name(path),
                problem=problem,
            )
            raise Refusal("unsupported-repository", message)
        if not _is_checked_out(git, path):
            found.append(Submodule(path=path, parent=parent))
            continue
        own = git_in(git, path)
        if not await own.succeeds("cat-file", "-e", f"{wanted}^{{commit}}"):
            raise _lacks(path, wanted)
        git_dir = await own("rev-parse", "--path-format=absolute", "--git-common-dir")
        found.append(Submodule(path=path, parent=parent, git_dir=os.path.realpath(git_dir)))
        found += await survey(git, wanted, path)
    return found


def _lacks(path: str, commit: str) -> Refusal:
    return Refusal(
        "git-failed",
        _(
            "The submodule {path} lacks the commit {commit} in the original checkout. Fetch it "
            "there, as with `git submodule update --recursive`.",
            path=readable_name(path),
            commit=commit[:10],
        ),
    )


async def check_out(git: Git, submodules: list[Submodule], *, force: bool) -> None:
    """Put a copy's submodules at the commits that its index names. `force` drops their changes."""
    for each in submodules:
        if each.git_dir is None or (each.parent and not _is_checked_out(git, each.parent)):
            continue
        name, folder = each.name_in_parent, git.cwd / each.path
        listing = ("ls-files", "--stage", "--", f":(literal){name}")
        wanted = (await _commits_in(git_in(git, each.parent), *listing)).get(name)
        if wanted is None:
            # It is a submodule no more, and git would leave its files, to be committed as new.
            if _is_checked_out(git, each.path):
                remove_tree(folder / ".git")
                await git_in(git, each.parent)("clean", "-qffd", "--", f":(literal){name}")
            continue
        if not _is_checked_out(git, each.path):
            await _create(git, each, wanted)
        own = git_in(git, each.path)
        if not await own.succeeds("cat-file", "-e", f"{wanted}^{{commit}}"):
            raise _lacks(each.path, wanted)
        await own("checkout", "--quiet", *(["--force"] if force else []), "--detach", wanted, "--")
        if force:
            await own("clean", "--quiet", "--force", "-d")


async def _create(git: Git, submodule: Submodule, commit: str) -> None:
    assert submodule.git_dir
    form = "sha256" if len(commit) == 64 else "sha1"
    start = 'unset GIT_DIR GIT_WORK_TREE; git init --quiet --template= --object-format="$3" "$1"'
    lines = []
    for key, value in lfs.settings().items():
        section, _dot, name = key.rpartition(".")
        lines.append(f"[{section}]\n{name} = {value}\n")
    config = "".join(lines).encode()
    await git.shell(start + _BORROW, git.cwd / submodule.path, submodule.git_dir, form, feed=config)


async def changed(git: Git, submodules: list[Submodule], base: str) -> dict[str, str]:
    """Return the submodules of a copy that are not as in `base`, each with its commit there.

    One that the copy's last commit has removed does not count.
    """
    paths = [f":(literal){each.path}" for each in submodules if not each.parent]
    if not paths:
        return {}
    before = await _commits_in(git, "ls-tree", base, "--", *paths)
    found = {}
    for path, commit in (await _commits_in(git, "ls-tree", "HEAD", "--", *paths)).items():
        if path not in before:
            continue
        folder = git.cwd / path
        if _is_checked_out(git, path):
            status = ("status", "--porcelain", "--untracked-files=normal")
            has_edits = bool(await git_in(git, path)(*status, "--ignore-submodules=none"))
        else:  # Git would pass over a file in the folder of a submodule that is not checked out.
            has_edits = folder.is_dir() and any(folder.iterdir())
        if has_edits or commit != before[path]:
            found[path] = before[path]
    return found
