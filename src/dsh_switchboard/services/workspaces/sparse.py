"""Sparse checkouts. A copy leaves out what the person's checkout does, and nothing else.

A partial clone may not have those files at all. The person's own patterns are not used, since they
would also leave out any new folder that a task adds.
"""

import os
import posixpath
from collections.abc import Iterable

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import well_formed
from dsh_switchboard.services.workspaces import file_rules
from dsh_switchboard.services.workspaces.git import Git

_AT_MOST = 2000


def _folders_above(path: str) -> list[str]:
    """Return the folders that hold a path, the outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


async def survey(git: Git) -> list[str]:
    """Return the outermost files and folders that a sparse checkout lacks."""
    # Each entry is a tag, a space and a path. S marks a file that git does not look for.
    entries = await git.paths("ls-files", "-t")
    absent = {it[2:] for it in entries if it[0] == "S" and not os.path.lexists(git.cwd / it[2:])}
    in_use = {posixpath.dirname(it[2:]) for it in entries if it[2:] not in absent}
    in_use |= {above for folder in in_use for above in _folders_above(folder)}
    outermost = {
        next((folder for folder in _folders_above(path) if folder not in in_use), path)
        for path in absent
    }
    if len(outermost) > _AT_MOST or any(well_formed(path) != path for path in outermost):
        raise Refusal(
            "unsupported-repository",
            _(
                "The sparse checkout leaves out over {limit} separate paths, or one whose name is "
                "not UTF-8. Make it by folders, with `git sparse-checkout set --cone`.",
                limit=f"{_AT_MOST:,}",
            ),
        )
    return sorted(outermost)


async def write_patterns(git: Git, left_out: list[str]) -> None:
    if left_out:
        lines = ["/*", *(f"!{file_rules.pattern_for(path)}" for path in left_out)]
        write = (
            "mkdir -p .git/info; rm -f .git/info/sparse-checkout; cat > .git/info/sparse-checkout"
        )
        await git.shell(write, feed="".join(f"{line}\n" for line in lines).encode())


def excluding(left_out: list[str]) -> list[str]:
    """Return the pathspecs that keep git from reading those paths."""
    return [f":(top,exclude,literal){path}" for path in left_out]


def among(left_out: list[str], paths: Iterable[str]) -> list[str]:
    """Return the paths that are left out, or that lie in a folder which is."""
    known = set(left_out)
    return [path for path in paths if not known.isdisjoint([path, *_folders_above(path)])]
