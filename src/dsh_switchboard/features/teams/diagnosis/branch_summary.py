"""What is on an isolated team's branch now, in words for its captain and the person."""

import shlex
from collections.abc import Iterable
from contextlib import suppress

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import some_of
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import guard_summary
from dsh_switchboard.features.teams.tasks import submissions
from dsh_switchboard.services.landing import contents
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.contents import Contents
from dsh_switchboard.store import Transaction


def contents_of(tx: Transaction, branch: Branch | None) -> Contents:
    """Return which of the tasks that landed are still on a team's branch."""
    landed = submissions.landed(tx, branch.id) if branch else {}
    if branch is None or not landed:
        return Contents()
    if branch.machine != tx.machine:  # The repository is on another machine.
        return Contents(unknown=landed)
    return contents.read(branch, teams.get(tx, branch.id).name, landed)


def outcome_of(tx: Transaction, branch: Branch | None) -> Contents:
    """Do as `contents_of`, but follow the tasks of a deleted branch into the person's checkout."""
    found = contents_of(tx, branch)
    if branch is None or not found.taken_off or contents.has_branch(branch):
        return found
    return contents.after_deletion(branch, submissions.landed(tx, branch.id))


def merge_command(branch: Branch) -> str:
    return f"git -C {shlex.quote(branch.repository.top)} merge {branch.name}"


def rebase_command(branch: Branch) -> str:
    ends = [branch.upstream.name, branch.persons_last[:12], branch.name]
    return shlex.join(["git", "-C", branch.repository.top, "rebase", "--onto", *ends])


def _ids(numbers: Iterable[int]) -> str:
    return some_of([f"t{number}" for number in numbers])


def losses(branch: Branch, found: Contents) -> list[str]:
    """Return sentences about the tasks that landed, and are not known to be on the branch now."""
    sentences = []
    if found.taken_off:
        ids = _ids(found.taken_off)
        sentences.append(_("Landed, but no longer on {name}: {ids}.", name=branch.name, ids=ids))
    if found.is_deleted:
        about = {"name": branch.name, "ids": _ids(found.unknown)}
        sentences.append(_("Landed on {name}, which has since been deleted: {ids}.", **about))
    elif found.unknown:
        about = {"name": branch.name, "ids": _ids(found.unknown)}
        sentences.append(_("Landed on {name}, which cannot be read from here: {ids}.", **about))
    return sentences


def about_upstream(tx: Transaction, branch: Branch) -> str | None:
    """Say that the branch lacks what its upstream has gained, if it does, and what follows."""
    names = {"upstream": branch.upstream.name, "name": branch.name}
    with suppress(Refusal):  # The repository or the branch may have gone.
        if branch.machine == tx.machine and contents.is_upstream_rewritten(branch):
            return _(
                "{upstream} has been rewritten, and {name} still has its old commits. Move the "
                "work with `{command}`.",
                command=rebase_command(branch),
                **names,
            )
        if branch.machine == tx.machine and contents.count_unmerged(branch):
            is_to_come = branch.upstream.is_due and not teams.get(tx, branch.id).ended_at
            if is_to_come and branch.upstream.open_merge is None:
                return _("{upstream} has moved, and is merged in before the work is over.", **names)
            return _("{upstream} has commits that {name} lacks, and was not checked with.", **names)
    return None


def in_words(tx: Transaction, branch: Branch | None) -> str | None:
    """Say what the branch holds, how to merge it, and where other work is kept."""
    if branch is None:
        return None
    found = outcome_of(tx, branch)
    sentences = []
    if found.is_merged:
        sentences.append(_("The branch {name} is merged.", name=branch.name))
    elif found.present:
        landed = _ids(found.present)
        holds = _("The branch {name} holds {landed}.", name=branch.name, landed=landed)
        sentences.append(
            with_advice(holds, _("Merge it with `{branch}`.", branch=merge_command(branch)))
        )
        sentences += filter(None, [about_upstream(tx, branch)])
    for number, findings in submissions.findings_of_completed(tx, branch.id).items():
        if number in found.present and (changed := guard_summary.changed_tests(findings)):
            sentences.append(
                _("t{number} changes tests: {changed}", number=number, changed=changed)
            )
    sentences += losses(branch, found)
    if not sentences:
        sentences.append(_("Nothing has landed on the branch {name}.", name=branch.name))
    return " ".join([*sentences, *kept_work(branch)])


def kept_work(branch: Branch) -> list[str]:
    """Return sentences about the refs that keep work which is not on the branch."""
    sentences = []
    # When the person takes commits off the branch, its former head is kept under such a ref.
    old_heads = [ref for ref in branch.kept if ref.startswith(branch.dropped_prefix)]
    if old_heads:
        sentences.append(
            _("The branch as it was before is kept in {kept}.", kept=some_of(old_heads))
        )
    if work := [each for each in branch.kept if each not in old_heads]:
        sentences.append(_("Work that did not land is kept in {kept}.", kept=some_of(work)))
    return sentences
