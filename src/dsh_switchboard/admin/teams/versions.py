"""The version of a task that a page shows, by which a press for an older one is refused."""

from dsh_switchboard.core.text import digest
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task, history, submissions


def of(snapshot: Snapshot, task: Task) -> str:
    """Return a hash of all that a verdict or an answer is about."""
    submission = submissions.latest(snapshot.tx, task)
    changed_tests = submission.findings.changed_tests if submission and submission.findings else []
    hand_ins = history.count(snapshot.tx, task, "submitted")
    is_done = task.status == "completed"
    return digest(hand_ins, changed_tests, snapshot.question_about(task), is_done)[:16]
