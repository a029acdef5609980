"""Running the person's commit hooks on a change, and taking what a formatter among them does.

They run in a clean copy, since the author could have replaced any tool in its own. That copy is
left as before a commit: the change is staged, and the hooks' own files are the person's.
"""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.forge_text import inert
from dsh_switchboard.core.text import shorten
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import evidence, hook_sources
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Unfit
from dsh_switchboard.services.landing.guard.clean_copy import CleanCopy, SetupFailed
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.workspaces import changes, commands, hook_files
from dsh_switchboard.services.workspaces.commands import Result
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.git import Git

_TIMEOUT_SECONDS = 1800
# A formatter's hook often fails once it has changed a file, and passes when it is run again.
_ROUNDS = 3
_KINDS_TRIED = 20
_MESSAGE_FILE = ".git/COMMIT_EDITMSG"
_MESSAGE_CHARACTERS = 10_000
# Lefthook's hook exits with 0 when it does not find lefthook.
_WAS_SKIPPED = re.compile(r"Can't find lefthook in PATH")
# In these words a shell, pre-commit, Python, npx or lint-staged says that a tool is missing.
_CANNOT_RUN = re.compile(
    r"(?:command|:|`) not found|An unexpected error has occurred|No module named pre_commit"
    r"|missing packages|\[ENOENT\]|spawn \S+ ENOENT"
)
# This copies the files of the folder `$1` into the folder `$2`. One that is the same already is
# left alone, since touching what the setup has installed would have it installed again.
_LAY_OVER = """
    rm -rf .git/hooks .git/personal-hooks; cd "$1"
    find . ! -type d | while IFS= read -r file; do
        if test -L "$file" || ! cmp -s "$file" "$2/$file"; then
            mkdir -p "$2/$(dirname "$file")"; rm -rf "$2/$file"; cp -RPp "$file" "$2/$file"
        fi
    done
"""


@dataclass(frozen=True)
class Hooked:
    commit: str
    """The work, with a further commit on top if a hook has changed files."""
    message: str


async def freeze(runner: Commands, branch: Branch) -> None:
    """Keep the person's hooks as they are now, unless the branch has them already."""
    found = branch.repository
    if found.hooks.names and not branch.frozen_hooks.exists():
        top, git_dir = Path(found.top), Path(found.git_dir)
        await hook_files.freeze(runner, found.hooks, top, git_dir, branch.frozen_hooks)


async def run(
    checker: Checker, git: BranchGit, base: str, commit: str, message: str, ref: str
) -> Hooked:
    """Run the hooks on what `commit` adds to `base`, or raise `Unfit`. `ref` keeps a new commit."""
    names, copy = git.branch.repository.hooks.names, git.hooks_copy
    async with git.hooks_lock:
        try:
            await _make_ready(checker, git, commit)
        except SetupFailed as error:
            await _make_ready_or_refuse(checker, git, base)
            raise Unfit(evidence.setup_broken_by_change(error.failure)) from error
        # What differs from the author's commit by now is the person's, and no part of the change.
        ours = await _staged_since(copy.git, commit)
        whole = {path: it for path, it in ours.items() if not hook_sources.is_package(path)}
        await copy.git("reset", "--quiet", "--soft", await _commit_with(copy, base, whole))
        if "pre-commit" in names:
            await _pre_commit(git.branch, copy)
        if "commit-msg" in names:
            message = await _commit_msg(git.branch, copy, message)
        staged = await _staged_since(copy.git, commit)
        if formatted := {path: entry for path, entry in staged.items() if path not in ours}:
            formatted_commit = await _commit_with(copy, commit, formatted)
            await changes.hand_in(copy, formatted_commit, ref, commit)
            return Hooked(formatted_commit, message)
    return Hooked(commit, message)


async def require_runnable(checker: Checker, git: BranchGit, commit: str) -> None:
    """Refuse if a hook lacks a tool in a copy, so that every task would fail it.

    A file of each kind is staged as if it were new, so that the hooks call their tools. Any other
    failure may be about those files, and is passed over.
    """
    branch, copy = git.branch, git.hooks_copy
    if not branch.repository.hooks.names:
        return
    async with git.hooks_lock:
        await _make_ready_or_refuse(checker, git, commit)
        await copy.git("commit", "--quiet", "--allow-empty", "--message=Hooks")
        present = [it[2:] for it in await copy.git.paths("ls-files", "-t") if it[0] == "H"]
        # The most usual kinds come first, and the last file of each kind stands for it.
        kinds = Counter(Path(path).suffix for path in present).most_common(_KINDS_TRIED)
        of_kind = {Path(path).suffix: path for path in present}
        gone = {of_kind[suffix]: f"0 {commit}" for suffix, _count in kinds if suffix}
        await copy.git("reset", "--quiet", "--soft", await _commit_with(copy, "HEAD", gone))
        await _write_message(copy, f"{next(iter(branch.repository.subjects), 'Start')}\n")
        for name in branch.repository.hooks.names:
            result = await _run_hook(branch, copy, name)
            says_so = _CANNOT_RUN.search(result.output) or _WAS_SKIPPED.search(result.output)
            if not result.passed and (says_so or result.exit_code == evidence.NOT_FOUND):
                raise Refusal("check-failed", evidence.hook_cannot_run(name, result))


async def _make_ready(checker: Checker, git: BranchGit, commit: str) -> None:
    branch, copy = git.branch, git.hooks_copy
    await freeze(git.runner, branch)  # Somebody may have removed the branch's folder.
    version = Version(commit, await hook_sources.as_at_start(git, commit))
    await CleanCopy(checker, copy, branch.setup).make_ready(version)
    await copy.git("reset", "--quiet", "--hard")  # The setup may have rewritten a lock file.
    plain = copy.surroundings
    with_frozen = replace(plain, readable=(*plain.readable, branch.frozen_hooks))
    await replace(copy.git, surroundings=with_frozen).shell(
        _LAY_OVER, branch.frozen_hooks, copy.path
    )
    await copy.git("add", "--update")


async def _make_ready_or_refuse(checker: Checker, git: BranchGit, commit: str) -> None:
    try:
        await _make_ready(checker, git, commit)
    except SetupFailed as error:  # No change is to blame, so the caller tries again later.
        raise Refusal("check-failed", evidence.setup_failed(error.failure)) from error


async def _staged_since(git: Git, commit: str) -> dict[str, str]:
    """Return the mode and the id that the index has for each path that differs from a commit."""
    # The words alternate: a line such as ":100644 100755 BLOB BLOB M", and then its path.
    words = await git.paths("diff-index", "--cached", "--no-renames", commit, "--")
    lines = (line.split() for line in words[::2])
    return {path: f"{it[1]} {it[3]}" for it, path in zip(lines, words[1::2], strict=True)}


async def _commit_with(copy: Copy, parent: str, entries: dict[str, str]) -> str:
    """Return a commit that differs from its parent by these entries, or with none the parent."""
    if not entries:
        return parent
    index = {"GIT_INDEX_FILE": str(copy.path / ".git" / "other-index")}
    git = replace(copy.git, env=copy.git.env | index)
    await git("read-tree", parent)
    lines = (f"{entry}\t{path}" for path, entry in entries.items())
    await git.paths("update-index", "--index-info", feed=lines)
    tree = await git("write-tree", "--missing-ok")
    return await git("commit-tree", "-m", "Take what the hooks have changed", "-p", parent, tree)


async def _pre_commit(branch: Branch, copy: Copy) -> None:
    tree = await copy.git("write-tree")
    for _ in range(_ROUNDS):
        result = await _run_hook(branch, copy, "pre-commit")
        await copy.git("add", "--update")
        before, tree = tree, await copy.git("write-tree")
        if result.passed:
            return
        if tree == before:
            break
    raise Unfit(evidence.hook_failed("pre-commit", result))


async def _write_message(copy: Copy, message: str) -> None:
    await copy.git.shell('rm -f "$1"; cat > "$1"', _MESSAGE_FILE, feed=message.encode())


async def _commit_msg(branch: Branch, copy: Copy, message: str) -> str:
    """Return the message as the hook leaves it, which may be with a trailer of the project's."""
    await _write_message(copy, message)
    result = await _run_hook(branch, copy, "commit-msg")
    if not result.passed:
        raise Unfit(evidence.message_refused(message, result))
    edited = await copy.git.shell('head -c 100000 "$1"', _MESSAGE_FILE)
    text = edited.decode(errors="replace").replace("\0", "").strip()
    return inert(f"{shorten(text, _MESSAGE_CHARACTERS)}\n") if text else message


async def _run_hook(branch: Branch, copy: Copy, name: str) -> Result:
    """Run a hook as git would: from the top of the tree, and told of the index and the author."""
    found = branch.repository
    words = [f"./{found.hooks.folder}/{name}", *([_MESSAGE_FILE] if name == "commit-msg" else [])]
    variables = found.identity | {"GIT_INDEX_FILE": ".git/index", "GIT_EDITOR": ":"}
    plain = copy.surroundings_with_cache
    result = await commands.run(
        copy.runner,
        shlex.join(words),
        copy.path,
        root=copy.root,
        surroundings=replace(plain, own_variables=plain.own_variables | variables),
        seconds=_TIMEOUT_SECONDS,
        quoted_as=name,
    )
    return replace(result, passed=False) if _WAS_SKIPPED.search(result.output) else result
