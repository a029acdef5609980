"""Inspects the person's repository before it is copied, and records what a copy needs of it.

Switchboard only ever adds refs and objects to that repository.
"""

import os
import re
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, some_of, well_formed
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.workspaces import (
    caches,
    file_rules,
    hook_files,
    lfs,
    signing,
    sparse,
    submodules,
)
from dsh_switchboard.services.workspaces.git import Git, readable_name
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.services.workspaces.records import Repository, Submodule
from dsh_switchboard.services.workspaces.surroundings import Surroundings

INCLUDE_FILE = ".worktreeinclude"
_INCLUDED_AT_MOST = 10_000
_SUBJECTS = 5
AUTHOR_QUESTION = ("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
"""The arguments that have git name the person, and fail rather than guess who they are."""
# Git gives an identity as "Ada Lovelace <ada@example.org> 1700000000 +0100".
_IDENTITY = re.compile(r"(.*) <(.*)> \d+ [-+]\d+")


class Survey(Data):
    """What `survey` found in a checkout."""

    repository: Repository
    head: str
    """The commit to start from."""
    upstream: str | None
    """The branch that has that commit, such as `refs/heads/main`, if one was meant."""
    notes: list[str]
    """Warnings for whoever starts from `head`, such as that uncommitted changes are left out."""


async def survey(runner: Commands, directory: Path, base: str = "HEAD") -> Survey:
    """Inspect the checkout around a directory, and refuse one that cannot be copied faithfully.

    `base` names the commit that the copies are to start from.
    """
    wanted = ("--path-format=absolute", "--show-toplevel", "--git-common-dir")
    found = await Git(runner, directory).attempt("rev-parse", *wanted)
    if found.exit_code:
        why = one_line(found.stderr, 300)
        raise Refusal(
            "not-a-repository",
            _("{directory} is not in a git checkout ({why}).", directory=directory, why=why),
        )
    places = found.stdout.splitlines()
    # An older git does not know `--path-format`, and echoes it as a third line.
    if len(places) != 2:
        raise Refusal("unsupported-repository", _("Isolation needs git 2.31 or newer."))
    top, git_dir = map(os.path.realpath, places)
    git = Git(runner, Path(top), surroundings=Surroundings(readable=(Path(top), Path(git_dir))))
    head, upstream = await _start_at(git, base)
    author = await git.attempt(*AUTHOR_QUESTION)
    if not (identity := _IDENTITY.match(author.stdout)):
        message = _("Git has no user.name or user.email to commit with. They must be set first.")
        raise Refusal("no-git-identity", message)
    config = await to_thread.run_sync(GitConfig.read, Path(top))
    signer = signing.configured(config, Path(top))
    if signer:
        await to_thread.run_sync(signer.signature, b"A trial\n", f"{identity[1]} <{identity[2]}>")
    left_out = await sparse.survey(git) if config.is_on("core.sparsecheckout") else []
    store = lfs.store_of(config, Path(git_dir))
    repository = Repository(
        top=top,
        git_dir=git_dir,
        subfolder=os.path.relpath(directory.resolve(), top),
        name=identity[1],
        email=identity[2],
        included=await _included(git),
        rules=await file_rules.survey(git, Path(git_dir), head, sparse.excluding(left_out)),
        hooks=hook_files.installed(config, Path(top), Path(git_dir)),
        signer=signer,
        subjects=await _subjects(git, head),
        submodules=await _submodules(git, head, left_out),
        other_lfs_store=None if store == Path(git_dir, "lfs", "objects") else str(store),
        left_out=left_out,
        is_partial=config.is_partial_clone,
        signs_of_managers=await caches.signs_in(git),
        credential_files=credential_files(config, Path(top)),
    )
    notes = await _notes(git, repository)
    return Survey(repository=repository, head=head, upstream=upstream, notes=notes)


async def with_submodules_of(runner: Commands, found: Repository, commit: str) -> Repository:
    """Return a repository that also knows of the submodules which a later commit has."""
    git = Git(runner, Path(found.top), surroundings=Surroundings(readable=found.readable))
    later = await _submodules(git, commit, found.left_out)
    by_path = {each.path: each for each in (*found.submodules, *later)}
    return found.model_copy(update={"submodules": list(by_path.values())})


async def _submodules(git: Git, commit: str, left_out: list[str]) -> list[Submodule]:
    found = await submodules.survey(git, commit)
    return [each for each in found if not sparse.among(left_out, [each.path])]


def credential_files(config: GitConfig, top: Path) -> list[str]:
    """Return the files that git's settings in a checkout show to hold a key or a password."""
    files = [*config.files_with_credentials(), *signing.key_files(config, top)]
    return [str(each) for each in files]


async def _subjects(git: Git, commit: str) -> list[str]:
    listing = ("--no-merges", f"--max-count={_SUBJECTS}", "--format=%s", commit, "--")
    return [
        one_line(line, 100) for line in (await git.attempt("log", *listing)).stdout.splitlines()
    ]


async def _start_at(git: Git, base: str) -> tuple[str, str | None]:
    """Return the commit that a name means, and the full name of the branch if it means one."""
    verify = ("rev-parse", "--verify", "--quiet")
    head = await git.attempt(*verify, "--end-of-options", f"{base}^{{commit}}")
    if head.exit_code:
        raise no_commit(base)
    ref = (await git.attempt(*verify, "--symbolic-full-name", "--end-of-options", base)).stdout
    is_branch = ref.startswith(("refs/heads/", "refs/remotes/"))
    return head.stdout.strip(), ref.strip() if is_branch else None


def no_commit(base: str) -> Refusal:
    if base == "HEAD":
        return Refusal(
            "no-commit", _("The repository has no commit to start from. Make a first one.")
        )
    message = _(
        "The repository has no branch, tag or commit {base} to start from.",
        base=repr(one_line(base, 200)),
    )
    return Refusal("no-commit", message)


async def _included(git: Git) -> list[str]:
    """Return the files that `.worktreeinclude` names and that git ignores."""
    if not (git.cwd / INCLUDE_FILE).is_file():
        return []
    selection = (
        "--others",
        "--ignored",
        f"--exclude-from={INCLUDE_FILE}",
        "--",
        ":!.agents/worktrees",  # This leaves out the copies that an earlier release has put there.
    )
    # An entry that ends in a slash is a nested repository, which is not copied.
    named = [each for each in await git.paths("ls-files", *selection) if not each.endswith("/")]
    if len(named) > _INCLUDED_AT_MOST:
        message = _(
            "{file} names over {limit} files. Have setup make them.",
            file=INCLUDE_FILE,
            limit=f"{_INCLUDED_AT_MOST:,}",
        )
        raise Refusal("too-large", message)
    ignored = await git.paths("check-ignore", "--stdin", feed=named) if named else []
    if not_utf8 := [readable_name(name) for name in ignored if well_formed(name) != name]:
        message = _(
            "{file} names {name}, whose name is not UTF-8. Rename that file.",
            file=INCLUDE_FILE,
            name=not_utf8[0],
        )
        raise Refusal("unsupported-repository", message)
    return ignored


async def _notes(git: Git, found: Repository) -> list[str]:
    notes = []
    if (await git.attempt("status", "--porcelain")).stdout:
        notes.append("The team starts from the last commit, without the uncommitted changes.")
    if empty := [each.path for each in found.submodules if each.git_dir is None]:
        notes.append(f"These submodules are not checked out, and stay empty: {some_of(empty)}.")
    if found.hooks.names:
        notes.append(f"Work must pass the person's hooks: {', '.join(found.hooks.names)}.")
    if found.signer:
        notes.append("Its commits are signed.")
    return notes
