"""A run's branch as the person reviews it: each commit with its task, its diff and its evidence."""

from contextlib import suppress
from dataclasses import dataclass, replace

from dsh_switchboard.admin.runs.result import Result, TaskResult
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import guard_summary
from dsh_switchboard.features.teams.tasks import Texts, history
from dsh_switchboard.services.landing import diffs
from dsh_switchboard.services.landing.diffs import FileDiff
from dsh_switchboard.services.landing.guard import judging_paths
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Commit:
    id: str
    title: str
    result: TaskResult | None
    """The task that it is for. A commit that the person has put on the branch has none."""


@dataclass(frozen=True)
class File:
    diff: FileDiff
    is_old_test: bool
    """Whether it was there before, and is a test or decides how the tests are run."""
    is_cut: bool


@dataclass(frozen=True)
class Change:
    commit: Commit
    files: list[File] | None
    """Its files with the old tests first, or None if git cannot show them from here."""
    texts: Texts
    evidence: str | None
    approval: history.Entry | None
    follow_ups: list[TaskResult]
    """The tasks that the person has added by sending this one back."""

    @property
    def size(self) -> diffs.Size:
        shown = [each.diff for each in self.files or ()]
        return diffs.Size(
            len(shown), sum(it.added for it in shown), sum(it.removed for it in shown)
        )


def commits(result: Result) -> list[Commit]:
    """Return the branch's commits in their order, but with those that change old tests first."""
    of_tasks = {each.commit: each for each in result.tasks if each.commit}
    subjects: dict[str, str] = {}
    with suppress(Refusal):  # The branch may be merged and deleted, or on another machine.
        subjects = diffs.subjects(result.branch)
    titles = subjects | {id_: each.task.title for id_, each in of_tasks.items()}
    found = [Commit(id_, title, of_tasks.get(id_)) for id_, title in titles.items()]
    return sorted(found, key=lambda each: not (each.result and each.result.changed_tests))


def changes(tx: Transaction, result: Result, chosen: list[Commit], room: int) -> list[Change]:
    """Read some commits. Each gets `room` characters of diff, of which one file may take half."""
    added = [each for each in result.tasks if each.planned.kind == "added"]
    by_commit: dict[str, list[FileDiff]] = {}
    with suppress(Refusal):  # The repository may have gone, or be on another machine.
        by_commit = diffs.of_commits(result.branch, [each.id for each in chosen])

    def change_of(commit: Commit) -> Change:
        files = _files(commit, by_commit[commit.id], room) if commit.id in by_commit else None
        if commit.result is None:
            return Change(commit, files, Texts(), None, None, [])
        task, findings = commit.result.task, commit.result.findings
        return Change(
            commit=commit,
            files=files,
            texts=tasks.texts(tx, task),
            evidence=guard_summary.evidence(findings) if findings else None,
            approval=history.latest(tx, task, "approved"),
            follow_ups=[each for each in added if task.number in each.state.needs],
        )

    return [change_of(commit) for commit in chosen]


def _files(commit: Commit, found: list[FileDiff], room: int) -> list[File]:
    findings = commit.result.findings if commit.result else None
    judging = set(findings.judging_files if findings else ())

    def is_old_test(diff: FileDiff) -> bool:
        return diff.path in judging or (not diff.is_new and judging_paths.is_test(diff.path))

    files, for_one = [], room // 2
    for diff in sorted(found, key=lambda each: not is_old_test(each)):
        length = min(room, for_one)
        is_cut = len(diff.text) > length
        text = diff.text[:length].rpartition("\n")[0] if is_cut else diff.text
        files.append(File(replace(diff, text=text), is_old_test(diff), is_cut))
        room -= len(text)
    return files
