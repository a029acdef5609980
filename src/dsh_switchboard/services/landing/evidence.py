"""The words in which an author is told why a change was sent back."""

import re
import shlex
from collections.abc import Sequence

from dsh_switchboard.core.text import compact_json, one_line, shorten, shorten_middle, some_of
from dsh_switchboard.services.checks.definitions import CheckResult
from dsh_switchboard.services.checks.results import Test
from dsh_switchboard.services.landing import messages
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.workspaces.commands import Result

_OUTPUT_CHARACTERS = 3500
# This is for output that must fit into one line of a team's status.
_SHORT_OUTPUT_CHARACTERS = 300
# These are the shell's exit codes for a missing command, and for a pipe that was closed early.
NOT_FOUND = 127
_BROKEN_PIPE = 141
_MISSING_TOOL = re.compile(
    r"command not found|: not found|No module named|Cannot find (module|package)"
    r"|^make(\[\d+\])?: \S+: No such file or directory",
    re.MULTILINE,
)

NOTHING_CHANGED = "No file has changed, so nothing would land. Files that git ignores do not count."


def check_failed(result: CheckResult, branch: Branch | None, tests: Sequence[Test] = ()) -> str:
    """Describe a failed check, with what its output says of that, and a hint for usual causes."""
    text = f"A check fails: {shorten(result.evidence, 400)}."
    if tests:
        text += f" Failing: {some_of([one_line(each.name, 200) for each in tests], 10)}."
    if branch and (result.exit_code == NOT_FOUND or _MISSING_TOOL.search(result.output)):
        text += " A tool or a package may be missing: a check sees only what is in its own copy."
        if branch.setup:
            text += (
                " Declare it in the project's files, so that the team's `setup` installs it. "
                f"That is {compact_json(shorten(branch.setup, 300))}."
            )
        else:
            text += " If so, the team needs a `setup` that installs it."
    if result.exit_code == _BROKEN_PIPE:
        text += " A command that stops reading early, such as `head`, has ended the one before it."
    return f"{text}\n{useful_part(result.output)}" if result.output else text


def useful_part(output: str) -> str:
    """Return as much of a failed command's output as an agent is sent."""
    # A host in which no check fails is spared the memory of the patterns.
    from dsh_switchboard.services.checks.excerpts import excerpt

    return excerpt(output, _OUTPUT_CHARACTERS)


def _both_ends(output: str, length: int) -> str:
    """Shorten an installer's output, which may give its reason first and its usage after that."""
    return shorten_middle(output, length, for_end=length // 2)


def setup_failed(failure: Result) -> str:
    """Describe, as part of a sentence, a failure of the setup for which no change is to blame."""
    return f"the setup {failure.summary}: {_both_ends(failure.output, _SHORT_OUTPUT_CHARACTERS)}"


def setup_broken_by_change(failure: Result) -> str:
    opening = "It breaks the team's setup, which passes without it."
    output = _both_ends(failure.output, _OUTPUT_CHARACTERS)
    return f"{opening} The setup {shorten(failure.summary, 400)}.\n{output}".strip()


def hook_failed(name: str, result: Result) -> str:
    return (
        f"The project's hook {name} refuses it: {result.summary}. It is run as the person has it, "
        f"so editing it or its settings does not help.\n{useful_part(result.output)}"
    ).strip()


def message_refused(message: str, result: Result) -> str:
    subject = compact_json(message.partition("\n")[0])
    return (
        f"The project's hook commit-msg refuses the commit's message, whose subject is {subject} "
        f"and whose body is your account. Hand the work in again, and start your account with a "
        f"line `{messages.LABEL} SUBJECT`.\n{result.output[-_OUTPUT_CHARACTERS:]}"
    ).strip()


def hook_cannot_run(name: str, result: Result) -> str:
    """Say, as part of a sentence, that a hook would fail whatever the change."""
    return (
        f"the hook {name} cannot run in a copy, which lacks the tools that are installed in the "
        f"checkout. Have the setup install them: {_both_ends(result.output, 600)}"
    )


def submodules_changed(commits: dict[str, str]) -> str:
    """Name the submodules that an author has changed. `commits` has each one's on the branch."""
    path, commit = next(iter(commits.items()))
    inside = f"git -C {shlex.quote(path)}"
    return (
        f"It changes what is in the submodule {some_of(list(commits))}, which is another "
        "repository, so no commit of this one can carry that. If the task needs that change, "
        "report that it cannot be done. Otherwise make it outside the submodule, and put that back "
        f"as it was: `{inside} checkout --force {commit} && {inside} clean -fd`, or empty its "
        "folder if that has no `.git`."
    )


def large_files_missing(ids: list[str]) -> str:
    return (
        f"It has LFS pointers without their content: {some_of([each[:12] for each in ids])}. Put "
        "the files themselves in their place. Git makes the pointers as it commits."
    )


def outside_sparse_checkout(paths: list[str]) -> str:
    return (
        f"It changes {some_of(paths, 10)}, which the person's sparse checkout leaves out, so no "
        "check would see that. Take the change out, or report that the task needs it."
    )


def merge_not_taken(draft: str) -> str:
    return f"It lacks the merge that it is to finish. Run `git merge {draft}` in your copy."


def markers_left(files: list[str], *, had_conflicts: bool) -> str:
    """Name the files with conflict markers.

    If no merge of ours left the markers, the author may want them, and is told how to keep them.
    """
    text = f"These still have conflict markers: {some_of(files)}."
    if had_conflicts:
        return text
    return f"{text} If a file must show some, give it conflict-marker-size=32 in .gitattributes."


def worktrees_in_the_way(folders: list[str]) -> str:
    return (
        f"Your copy has worktrees, which cannot be handed in: {some_of(folders)}. "
        "Merge what you need from them, and then remove them with `git worktree remove`."
    )


def work_left_aside(places: list[str], *, is_all: bool) -> str:
    """Say that some of the author's commits, or all of them, are not in what it handed in."""
    text = f"Only what your copy has checked out is handed in, and that lacks {some_of(places)}."
    if is_all:
        return f"{text} So nothing would land. Merge that work in, or delete it if it is unwanted."
    return f"{text} Merge that work in if it is part of the task. It is kept either way."
