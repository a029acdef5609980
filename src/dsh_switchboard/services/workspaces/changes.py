"""Turning what is in a copy into commits, merging them, and giving them to the repository."""

import os
import re
from contextlib import suppress

from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import installation
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.git import complaint, readable_name

_OUTGOING = "refs/switchboard/outgoing"
_LEFT_DETACHED = re.compile(r"\tcheckout: moving from ([0-9a-f]{40,64}) to ")
_STASHED = re.compile(r"^[0-9a-f]+ ([0-9a-f]{40,64}) ", re.MULTILINE)


async def commit_staged(copy: Copy, message: str) -> str:
    """Commit the index and return the head, which is as before if nothing was staged."""
    # The files that were copied in never land, even if somebody added them by force.
    await _unstage(copy, copy.repository.included)
    words = ("commit", "--quiet", "--no-verify", "--cleanup=whitespace", "--file=-")
    outcome = await copy.git.attempt(*words, feed=message)
    if outcome.exit_code and not await copy.git.succeeds("diff", "--cached", "--quiet"):
        raise complaint("commit", outcome)
    return await copy.git("rev-parse", "HEAD")


async def commit_all(copy: Copy, message: str, known: str) -> str:
    """Commit all that is in the copy. `known` is a commit that has no nested repository."""
    copy.unlock()
    await _stage_all(copy)
    while pointers := await _staged_repositories(copy, known):
        await _unstage(copy, pointers)
        await _stage_all(copy)
    if edited := installation.edited_files(copy):
        await copy.git.paths("update-index", "--add", "--stdin", feed=edited)
    return await commit_staged(copy, message)


async def worktrees_in_the_way(copy: Copy) -> list[str]:
    """Return the copy's worktrees that would land as plain folders, or whose edits would not."""
    found = []
    for tree in projects.checkouts_of(copy.path / ".git"):
        if tree == copy.path or not (tree.is_relative_to(copy.root) and tree.is_dir()):
            continue
        is_inside = tree.is_relative_to(copy.path)
        would_land = is_inside and not await copy.git.succeeds("check-ignore", "-q", str(tree))
        status = 'unset GIT_DIR GIT_WORK_TREE; git -C "$1" status --porcelain'
        if would_land or await copy.git.shell(status, tree):
            found.append(readable_name(str(tree)))
    return found


async def _stage_all(copy: Copy) -> None:
    listing = ("ls-files", "-v", "--cached", "--others", "--exclude-standard")
    entries = await copy.git.paths(*listing)
    # Git would record only a pointer to a nested repository, or fail if that has no commit yet.
    # It lists plain files one by one, so a folder in its list is such a repository.
    while _flatten(copy, [entry[2:] for entry in entries if entry.endswith("/")]):
        entries = await copy.git.paths(*listing)
    # These tags mark the files that git takes for unchanged without looking at them. One that a
    # sparse checkout left out is absent, and keeps its mark so that it does not count as deleted.
    marked = [entry[2:] for entry in entries if entry[0].islower() or entry[0] == "S"]
    if present := [name for name in marked if os.path.lexists(copy.path / name)]:
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            await copy.git.paths("update-index", option, "--stdin", feed=present)
    await copy.git("add", "--all")


async def _unstage(copy: Copy, names: list[str]) -> None:
    if names:
        await copy.git.paths("update-index", "--force-remove", "--stdin", feed=names)


async def _staged_repositories(copy: Copy, known: str) -> list[str]:
    words = await copy.git.paths("diff-index", "--cached", "--diff-filter=AT", known, "--")
    entries = zip(words[::2], words[1::2], strict=True)
    return [name for modes, name in entries if " 160000 " in modes]


def _flatten(copy: Copy, folders: list[str]) -> bool:
    """Turn nested repositories into plain files. Returns whether there was one to turn."""
    git_dirs = [copy.path / folder / ".git" for folder in folders]
    git_dirs = [each for each in git_dirs if copy.holds(each) and os.path.lexists(each)]
    for git_dir in git_dirs:
        copy.set_aside(git_dir)
    return bool(git_dirs)


async def hand_in(copy: Copy, commit: str, ref: str, known: str) -> None:
    """Give the repository a commit under a ref. `known` is one that the repository has."""
    bundle = copy.root / f"{copy.path.name}.bundle"
    with suppress(FileNotFoundError):
        bundle.with_suffix(".bundle.lock").unlink()
    await copy.git("update-ref", _OUTGOING, commit)
    await copy.git("bundle", "create", "--quiet", str(bundle), _OUTGOING, f"^{known}")
    await copy.refs.take_in(bundle, _OUTGOING, ref)
    bundle.unlink(missing_ok=True)


async def side_work(copy: Copy, known: str) -> dict[str, str]:
    """Return the commits made in the copy that its head lacks, each with where it lies.

    These are the tips of other branches, the stashes, and commits that were made on no branch.
    """
    git, logs = copy.git, copy.path / ".git" / "logs"
    detached = _LEFT_DETACHED.findall(projects.read_git_file(logs / "HEAD"))
    found = {each: f"the commit {each[:10]}" for each in detached}
    stashes = _STASHED.findall(projects.read_git_file(logs / "refs" / "stash"))
    found |= {each: f"stash@{{{number}}}" for number, each in enumerate(reversed(stashes))}
    shape = "--format=%(objectname) %(refname:lstrip=2)"
    for line in (await git("for-each-ref", shape, "--no-merged=HEAD", "refs/heads")).splitlines():
        commit, _, name = line.partition(" ")
        found[commit] = f"the branch {name}"
    if not found:
        return found
    # What the copy got from the person's branches is not its holder's work.
    others = ("--not", "HEAD", known, "--remotes", "--")
    feed = "".join(f"{commit}\n" for commit in found)
    beside = set((await git("rev-list", "--ignore-missing", "--stdin", *others, feed=feed)).split())
    return {commit: place for commit, place in found.items() if commit in beside}


async def keep_work(copy: Copy, prefix: str, known: str) -> None:
    """Give the repository, as refs, all the work in the copy that none of its refs reaches."""
    head = await commit_all(copy, "Unfinished work", known)
    for commit in await copy.refs.unsaved([head, *await side_work(copy, known)]):
        await hand_in(copy, commit, f"{prefix}-{commit[:8]}", known)


async def forget_side_work(copy: Copy, known: str) -> None:
    """Remove what earlier tasks left beside the head, so that the next is not asked about it."""
    if tips := [f"--points-at={commit}" for commit in await side_work(copy, known)]:
        listing = 'git for-each-ref --format="delete %(refname)" "$@" refs/heads refs/stash'
        await copy.git.shell(f"{listing} | git update-ref --stdin", *tips)
    if copy.holds(moves := copy.path / ".git" / "logs" / "HEAD"):
        moves.unlink(missing_ok=True)


async def apply(copy: Copy, base: str, commit: str) -> list[str]:
    """Stage what changed from one commit to another, and return the files that conflict."""
    change = await copy.git("commit-tree", "-m", "Change", "-p", base, f"{commit}^{{tree}}")
    return await _merge(copy, "cherry-pick", "--no-commit", change)


async def catch_up(copy: Copy, commit: str, message: str) -> list[str]:
    """Merge a commit into the work in the copy, unless that was begun and then cut off."""
    copy.unlock()
    if (copy.path / ".git" / "MERGE_HEAD").exists():
        return await conflicts(copy)
    await commit_all(copy, message, commit)
    return await _merge(copy, "merge", "--quiet", "--no-edit", "--ff", commit)


async def _merge(copy: Copy, *command: str) -> list[str]:
    """Return the files that conflict, which are left with their markers."""
    outcome = await copy.git.attempt(*command)
    if not outcome.exit_code:
        return []
    if names := await conflicts(copy):
        return names
    raise complaint("merge", outcome)


async def conflicts(copy: Copy) -> list[str]:
    """Return the files that a merge in the copy has left unresolved."""
    entries = await copy.git.paths("ls-files", "--unmerged")
    return list(dict.fromkeys(readable_name(entry.partition("\t")[2]) for entry in entries))


async def new_conflict_markers(copy: Copy, base: str, commit: str) -> list[str]:
    """Return the files that have the markers of a conflict in `commit`, and had none in `base`.

    A file that shows markers on purpose says so to git with a larger `conflict-marker-size`.
    """

    async def marked(revision: str) -> set[str]:
        found = []
        for shortest, files in ((7, ":(attr:!conflict-marker-size)"), (8, ".")):
            pattern = f"^(<{{{shortest},}}|>{{{shortest},}}) "
            found += await copy.git.paths("grep", "-l", "-E", pattern, revision, "--", files)
        return {each.partition(":")[2] for each in found}

    plain = ("--name-only", "--text", "--no-textconv", "--no-ext-diff")
    suspects = await copy.git.paths("diff", *plain, "-G^(<{7,}|>{7,}) ", base, commit, "--")
    new = await marked(commit) - await marked(base) if suspects else set()
    return [readable_name(name) for name in suspects if name in new]
