"""What members, captains and the person are told about an isolated team's branch and copies."""

import os
import re
import shlex
from collections.abc import Iterable

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, shorten, some_of
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.jobs import contents
from dsh_switchboard.features.teams.jobs.checks import Stored
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks.submissions import Submission
from dsh_switchboard.services.workspaces.commands import Result, ports_from
from dsh_switchboard.store import Transaction

_OUTPUT_CHARACTERS = 3500
_STALL_CHARACTERS = 300
_NOT_FOUND = 127
_BROKEN_PIPE = 141
_MISSING_TOOL = re.compile(
    r"command not found|: not found|No module named|Cannot find (module|package)"
    r"|^make(\[\d+\])?: \S+: No such file or directory",
    re.MULTILINE,
)


def directory_of(branch: Branch, member: Member, use: str = "work") -> str:
    return os.path.normpath(branch.path_of(member, use) / branch.repository.subfolder)


def your_copy(branch: Branch | None, member: Member) -> str:
    if branch is None:
        return ""
    text = f"\nWork only in your own copy of the repository, {directory_of(branch, member)}."
    if member.kind != "spawned":
        text += " Nothing confines you to it, so take care to change no other checkout."
    text += (
        " It is reset to the team's branch before each task. When you report a task completed, "
        "what you left there is committed, checked and merged for you, so never push."
    )
    if member.ports:
        text += f" Listen only on the ports {ports_from(member.ports)}."
    return text


def starting(branch: Branch, member: Member, earlier: Submission | None) -> str:
    text = f"\n\nWork in {directory_of(branch, member)}, which is at the head of {branch.name}."
    if earlier and earlier.commit:
        text += f" `git merge {earlier.commit}` brings back the last attempt."
    return text


def _end_of(output: str) -> str:
    end = output if len(output) <= _OUTPUT_CHARACTERS else "…" + output[-_OUTPUT_CHARACTERS:]
    return end and f"\n{end}"


def check_failed(result: Stored, branch: Branch | None) -> str:
    output = result.get("output") or ""
    text = f"A check fails: {shorten(result['evidence'], 400)}."
    if branch and (result.get("exitCode") == _NOT_FOUND or _MISSING_TOOL.search(output)):
        text += " A tool or a package may be missing: a check sees only what is in its own copy."
        if branch.setup:
            text += (
                " Declare it in the project's files, so that the team's `setup` installs it. "
                f"That is {compact_json(shorten(branch.setup, 300))}."
            )
        else:
            text += " If so, the team needs a `setup` that installs it."
    if result.get("exitCode") == _BROKEN_PIPE:
        text += " A command that stops reading early, such as `head`, has ended the one before it."
    return text + _end_of(output)


def _both_ends(output: str, length: int) -> str:
    """Shorten an installer's output, which may give its reason first and its usage after that."""
    half = length // 2
    return output if len(output) <= length else f"{output[:half]} … {output[-half:]}"


def setup_stall(failure: Result) -> str:
    return f"the setup {failure.summary}: {_both_ends(failure.output, _STALL_CHARACTERS)}"


def setup_broken(failure: Result) -> str:
    opening = "It breaks the team's setup, which passes without it."
    output = _both_ends(failure.output, _OUTPUT_CHARACTERS)
    return f"{opening} The setup {shorten(failure.summary, 400)}.\n{output}".strip()


def markers_left(files: list[str], *, was_conflict: bool) -> str:
    text = f"These still have conflict markers: {some_of(files)}."
    if was_conflict:
        return text
    return f"{text} If a file must show some, give it conflict-marker-size=32 in .gitattributes."


def worktrees_in_the_way(folders: list[str]) -> str:
    return (
        f"Your copy has worktrees, which cannot be handed in: {some_of(folders)}. "
        "Merge what you need from them, and then remove them with `git worktree remove`."
    )


def work_left_aside(places: list[str], *, is_all: bool) -> str:
    """Tell a holder that some of its commits are not in what it handed in."""
    text = f"Only what your copy has checked out is handed in, and that lacks {some_of(places)}."
    if is_all:
        return f"{text} So nothing would land. Merge that work in, or delete it if it is unwanted."
    return f"{text} Merge that work in if it is part of the task. It is kept either way."


def merge_command(branch: Branch) -> str:
    return f"git -C {shlex.quote(branch.repository.top)} merge {branch.name}"


def _ids(numbers: Iterable[int]) -> str:
    return some_of([f"t{number}" for number in numbers])


def losses(branch: Branch, found: contents.Contents) -> list[str]:
    """Return a sentence for the tasks that landed and are not known to be on the branch now."""
    said = []
    if found.taken_off:
        ids = _ids(found.taken_off)
        said.append(_("Landed, but no longer on {name}: {ids}.", name=branch.name, ids=ids))
    if found.unknown:
        about = {"name": branch.name, "ids": _ids(found.unknown)}
        said.append(_("Landed on {name}, which cannot be read from here: {ids}.", **about))
    return said


def summary(tx: Transaction, branch: Branch | None) -> str | None:
    if branch is None:
        return None
    found, said = contents.of(tx, branch), []
    if found.present:
        landed = _ids(found.present)
        said.append(_("The branch {name} holds {landed}.", name=branch.name, landed=landed))
        said.append(_("Merge it with `{branch}`.", branch=merge_command(branch)))
    said += losses(branch, found)
    if not said:
        said.append(_("Nothing has landed on the branch {name}.", name=branch.name))
    heads = [ref for ref in branch.kept if ref.startswith(branch.dropped_prefix)]
    if heads:
        said.append(_("The branch as it was before is kept in {kept}.", kept=some_of(heads)))
    if work := [each for each in branch.kept if each not in heads]:
        said.append(_("Work that did not land is kept in {kept}.", kept=some_of(work)))
    return " ".join(said)
