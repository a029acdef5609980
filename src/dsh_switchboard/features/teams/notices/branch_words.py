"""What members, captains and the person are told about an isolated team's branch and copies."""

import os
import shlex

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import shorten, some_of
from dsh_switchboard.features.teams.integration import submissions
from dsh_switchboard.features.teams.integration.branches import Branch
from dsh_switchboard.features.teams.integration.checks import Stored
from dsh_switchboard.features.teams.integration.submissions import Submission
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.services.workspaces.commands import ports_from
from dsh_switchboard.store import Transaction

_OUTPUT_CHARACTERS = 3500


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


def check_failed(result: Stored) -> str:
    output = result.get("output") or ""
    end = output if len(output) <= _OUTPUT_CHARACTERS else "…" + output[-_OUTPUT_CHARACTERS:]
    return f"A check fails: {shorten(result['evidence'], 400)}." + (end and f"\n{end}")


def merge_command(branch: Branch) -> str:
    return f"git -C {shlex.quote(branch.repository.top)} merge {branch.name}"


def summary(tx: Transaction, branch: Branch | None) -> str | None:
    if branch is None:
        return None
    if landed := [f"t{number}" for number in submissions.landed(tx, branch.team)]:
        text = _("The branch {name} holds {landed}.", name=branch.name, landed=some_of(landed))
        text += " " + _("Merge it with `{branch}`.", branch=merge_command(branch))
    else:
        text = _("Nothing has landed on the branch {name}.", name=branch.name)
    if branch.kept:
        text += " " + _("Work that did not land is kept in {kept}.", kept=some_of(branch.kept))
    return text
