"""Commits what is in a copy, merges commits there, and sends them to the person's repository.

Several functions take `known`, a commit that the person's repository already has, such as the one
that the work started from. Whatever that commit contains is not the agent's work.
"""

import os
import re

from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import installation, lfs, sparse, submodules
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.folders import is_reached_without_links
from dsh_switchboard.services.workspaces.git import complaint, readable_name

# These two find commits in git's reflogs: a detached head that was left, and each stash.
_LEFT_DETACHED = re.compile(r"\tcheckout: moving from ([0-9a-f]{40,64}) to ")
_STASHED = re.compile(r"^[0-9a-f]+ ([0-9a-f]{40,64}) ", re.MULTILINE)


async def commit_staged(copy: Copy, message: str) -> str:
    """Commit the index and return the head, which is as before if nothing was staged."""
    # The person's ignored files that the copy was given must never be committed, even if an agent
    # has added them by force.
    await _unstage(copy, copy.repository.included)
    words = ("commit", "--quiet", "--no-verify", "--cleanup=whitespace", "--file=-")
    outcome = await copy.git.attempt(*words, feed=message)
    if outcome.exit_code and not await copy.git.succeeds("diff", "--cached", "--quiet"):
        raise complaint("commit", outcome)
    return await copy.git("rev-parse", "HEAD")


async def commit_all(copy: Copy, message: str, known: str) -> str:
    """Commit every file in the copy that is not ignored, and return the head.

    A repository that an agent has nested in the copy is committed as plain files.
    """
    copy.unlock()
    await _clear_marks(copy)
    # Git records only a pointer to a nested repository, or fails if that has no commit yet. Looking
    # for one takes as long as staging does, so that is done only once either has happened.
    if not await copy.git.succeeds(*_adding_all(copy)):
        await _stage_with_nested_files(copy)
    while nested := await _staged_repositories(copy, known):
        await _unstage(copy, nested)
        await _stage_with_nested_files(copy)
    if edited := installation.edited_files(copy):
        await copy.git.paths("update-index", "--add", "--stdin", feed=edited)
    return await commit_staged(copy, message)


async def worktrees_in_the_way(copy: Copy) -> list[str]:
    """Return the git worktrees that an agent made from the copy and that spoil a commit of it.

    Such a worktree either lies unignored inside the copy, and would be committed as a plain folder,
    or has uncommitted edits, which would be left out.
    """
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


async def _clear_marks(copy: Copy) -> None:
    """Have git look at each file that it has been told to take for unchanged.

    A file that a sparse checkout left out is absent, and keeps its mark so that it does not count
    as deleted.
    """
    # Each entry of this listing is a one-letter tag, a space and a path.
    entries = await copy.git.paths("ls-files", "-v")
    marked = [entry[2:] for entry in entries if entry[0].islower() or entry[0] == "S"]
    if present := [name for name in marked if os.path.lexists(copy.path / name)]:
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            await copy.git.paths("update-index", option, "--stdin", feed=present)


def _adding_all(copy: Copy) -> list[str]:
    """Return the command that stages every change, but for the bytecode that Python leaves."""
    anywhere = ["--sparse"] if copy.repository.left_out else []
    return ["add", "--all", *anywhere, "--", ":(top,exclude,glob)**/__pycache__/**"]


async def _stage_with_nested_files(copy: Copy) -> None:
    # Git lists plain files one by one, so a folder in its list is a nested repository.
    while True:
        untracked = await copy.git.paths("ls-files", "--others", "--exclude-standard")
        if not _set_git_dirs_aside(copy, [each for each in untracked if each.endswith("/")]):
            break
    await copy.git(*_adding_all(copy))


async def _is_all_committed(copy: Copy) -> bool:
    """Return whether `commit_all` would find nothing, in a fraction of the time that it takes."""
    if installation.edited_files(copy) or (copy.path / ".git" / "MERGE_HEAD").exists():
        return False
    copy.unlock()
    await _clear_marks(copy)
    every_change = ("--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
    outcome = await copy.git.attempt("status", *every_change)
    return not (outcome.exit_code or outcome.stdout or outcome.stderr)


async def _unstage(copy: Copy, names: list[str]) -> None:
    if names:
        await copy.git.paths("update-index", "--force-remove", "--stdin", feed=names)


async def _staged_repositories(copy: Copy, known: str) -> list[str]:
    """Return the paths that are staged as pointers to nested repositories, and not in `known`."""
    # The words alternate: a line such as ":000000 160000 SHA SHA A", and then its path.
    words = await copy.git.paths("diff-index", "--cached", "--diff-filter=AT", known, "--")
    entries = zip(words[::2], words[1::2], strict=True)
    return [name for modes, name in entries if f" {submodules.MODE} " in modes]


def _set_git_dirs_aside(copy: Copy, folders: list[str]) -> bool:
    """Move `.git` out of each of these nested repositories. Return whether any had one."""
    git_dirs = [copy.path / folder / ".git" for folder in folders]
    git_dirs = [
        each for each in git_dirs if is_reached_without_links(each) and os.path.lexists(each)
    ]
    for git_dir in git_dirs:
        copy.set_aside(git_dir)
    return bool(git_dirs)


async def hand_in(copy: Copy, commit: str, ref: str, known: str) -> list[str]:
    """Send a commit from the copy to the person's repository, and point `ref` at it there.

    Return the ids of any LFS files that the commit adds, and whose content nobody has.
    """
    missing = await lfs.take_in(copy.git, copy.repository.lfs_store, commit, known)
    pack = copy.root / f"{copy.path.name}.pack"
    pack.unlink(missing_ok=True)  # An agent may have left a link by that name.
    wanted = f"{commit}\n^{known}\n"
    await copy.git.with_file(">", pack, "pack-objects", "--revs", "--stdout", "-q", feed=wanted)
    await copy.refs.take_in(pack, commit, known, ref)
    pack.unlink(missing_ok=True)
    return missing


async def side_work(copy: Copy, known: str) -> dict[str, str]:
    """Return the commits that were made in the copy and that its head does not contain.

    These are the tips of other branches, the stashes, and commits that were made on no branch. Each
    maps to a phrase that says where it is, such as "the branch fix".
    """
    git = copy.git
    logs = copy.path / ".git" / "logs"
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
    # A commit that the copy got from the person's branches is not the agent's work.
    others = ("--not", "HEAD", known, "--remotes", "--")
    feed = "".join(f"{commit}\n" for commit in found)
    own = set((await git("rev-list", "--ignore-missing", "--stdin", *others, feed=feed)).split())
    return {commit: place for commit, place in found.items() if commit in own}


async def fingerprint(copy: Copy) -> str:
    """Return a hash of the copy's files, but for ignored ones. An agent may be working in it."""
    script = (
        "{ git rev-parse HEAD^{tree}; git diff --binary --no-ext-diff --no-textconv HEAD;"
        " git ls-files -z --others --exclude-standard | xargs -0 cksum -- /dev/null 2>&1; true; }"
        " | git hash-object --stdin"
    )
    return (await copy.git.shell(script)).decode()


async def keep_work(copy: Copy, prefix: str, known: str) -> None:
    """Save all the work in the copy that the person's repository lacks, as refs under `prefix`."""
    if await _is_all_committed(copy):
        head = await copy.git("rev-parse", "HEAD")
    else:
        head = await commit_all(copy, "Unfinished work", known)
    for commit in await copy.refs.unsaved([head, *await side_work(copy, known)]):
        await hand_in(copy, commit, f"{prefix}-{commit[:8]}", known)
    # No ref can keep what was changed inside a submodule, so its folder is kept.
    if copy.repository.submodules:
        base = await copy.git("merge-base", head, known)
        for path in await submodules.changed(copy.git, copy.repository.submodules, base):
            if is_reached_without_links(copy.path / path) and (copy.path / path).exists():
                copy.set_aside(copy.path / path)
                (copy.path / path).mkdir()


async def forget_side_work(copy: Copy, known: str) -> None:
    """Delete what `side_work` finds in a copy, once it has been saved.

    Otherwise the next task in this copy would be sent back for work that an earlier one left aside.
    """
    if tips := [f"--points-at={commit}" for commit in await side_work(copy, known)]:
        listing = 'git for-each-ref --format="delete %(refname)" "$@" refs/heads refs/stash'
        await copy.git.shell(f"{listing} | git update-ref --stdin", *tips)
    # Commits that were made on no branch are found through this log.
    reflog = copy.path / ".git" / "logs" / "HEAD"
    if is_reached_without_links(reflog):
        reflog.unlink(missing_ok=True)


async def apply(copy: Copy, base: str, commit: str) -> list[str]:
    """Stage the difference from `base` to `commit` in the copy. Return the files that conflict."""
    # This squashes the work into one commit on top of `base`, which can then be cherry-picked.
    change = await copy.git("commit-tree", "-m", "Change", "-p", base, f"{commit}^{{tree}}")
    return await _merge(copy, "cherry-pick", "--no-commit", change)


async def catch_up(copy: Copy, commit: str, message: str, known: str) -> list[str]:
    """Commit the work in the copy, merge a commit into it, and return the files that conflict.

    If an earlier merge is still unfinished, this only returns that merge's conflicts.
    """
    copy.unlock()
    if (copy.path / ".git" / "MERGE_HEAD").exists():
        return await conflicts(copy)
    await commit_all(copy, message, known)
    return await _merge(copy, "merge", "--quiet", "--no-edit", "--ff", commit)


async def merge(copy: Copy, commit: str) -> list[str]:
    """Stage a merge with a commit in the copy, and return the files that conflict."""
    return await _merge(copy, "merge", "--quiet", "--no-commit", "--no-ff", commit)


async def _merge(copy: Copy, *command: str) -> list[str]:
    """Run a git command that merges, and return the conflicting files, which keep their markers."""
    outcome = await copy.git.attempt(*command)
    names = await conflicts(copy) if outcome.exit_code else []
    if outcome.exit_code and not names:
        raise complaint("merge", outcome)
    await submodules.check_out(copy.git, copy.repository.submodules, force=False)
    return names


async def conflicts(copy: Copy) -> list[str]:
    """Return the files that a merge in the copy has left unresolved."""
    entries = await copy.git.paths("ls-files", "--unmerged")
    # An entry is "MODE SHA STAGE", a tab and the path. A file has one for each of its versions.
    names = [readable_name(entry.partition("\t")[2]) for entry in entries]
    return list(dict.fromkeys(names))


async def new_conflict_markers(copy: Copy, base: str, commit: str) -> list[str]:
    """Return the files that have the markers of a conflict in `commit`, and had none in `base`.

    A file that shows markers on purpose says so to git with a larger `conflict-marker-size`.
    """

    async def marked(revision: str) -> set[str]:
        found = []
        # Markers have seven characters. In a file that sets its own size, only longer ones count.
        for shortest, files in ((7, ":(attr:!conflict-marker-size)"), (8, ".")):
            pattern = f"^(<{{{shortest},}}|>{{{shortest},}}) "  # For 7, that is `^(<{7,}|>{7,}) `.
            pathspecs = (files, *sparse.excluding(copy.repository.left_out))
            found += await copy.git.paths("grep", "-l", "-E", pattern, revision, "--", *pathspecs)
        return {each.partition(":")[2] for each in found}  # Git lists "REVISION:PATH".

    plain = ("--name-only", "--text", "--no-textconv", "--no-ext-diff")
    # Searching whole trees is slow, so that is done only if a changed line looks like a marker.
    suspects = await copy.git.paths("diff", *plain, "-G^(<{7,}|>{7,}) ", base, commit, "--")
    if not suspects:
        return []
    new = await marked(commit) - await marked(base)
    return [readable_name(name) for name in suspects if name in new]
