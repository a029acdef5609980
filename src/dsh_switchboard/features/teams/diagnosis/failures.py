"""Why a task has failed or was last turned down, in the person's words and with the evidence."""

import re
from dataclasses import dataclass

from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, without_escape_codes
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis import guard_summary
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task, history, submissions

RULED_LINE = re.compile(r"[-=_]{8,}")
"""This matches the lines that test runners draw between their sections."""
_GIST_CHARACTERS = 240


@dataclass(frozen=True)
class Failure:
    headline: str
    """One sentence on what went wrong."""
    evidence: str
    """The check's output, the reviewer's notes or the agent's reason, as it was given."""
    last_words: str
    """What the task's agent last said, unless the evidence has that."""
    unallowed_tests: str | None
    """The old tests that the last work changes, if nobody has allowed that."""

    @property
    def gist(self) -> str:
        """The start of the evidence, up to where a test runner's own sections begin."""
        return one_line(RULED_LINE.split(self.evidence, 1)[0], _GIST_CHARACTERS)


def reason_of(entry: history.Entry) -> str:
    """Say what has turned a task down, as part of a sentence."""
    if entry.event == "rejected" and entry.actor == THE_PERSON.name:
        return _("the person sent it back")
    reasons: dict[history.Event, str] = {
        "check-failed": _("it did not pass its checks"),
        "rejected": _("its reviewer turned it down"),
        "merge-failed": _("it did not work together with the other tasks"),
        "gave-up": _("its agent got nowhere"),
    }
    return reasons[entry.event]


def is_turned_down(task: Task) -> bool:
    """Return whether a task has been sent back, and has not been handed in since."""
    return task.status in tasks.OPEN and task.failures > 0 and not task.stage


def of(snapshot: Snapshot, task: Task) -> Failure | None:
    """Return what went wrong with a task, if it has failed or stands turned down."""
    tx = snapshot.tx
    if not (task.status == "failed" or is_turned_down(task)):
        return None
    turned_down = history.latest(tx, task, *history.TURNED_DOWN)
    failed = history.latest(tx, task, "failed") if task.status == "failed" else None
    # A task that is turned down for the last time fails in the same transaction.
    if turned_down is None or (failed and failed.at != turned_down.at):
        headline, text = _("It could not be done."), tasks.texts(tx, task).output
    else:
        why, text = reason_of(turned_down), turned_down.text
        headline = _("It is sent back, since {why}.", why=why)
        if failed:
            about = {"count": task.failures, "why": why}
            headline = _("It was turned down {count} times. The last time, {why}.", **about)
    evidence, said = without_escape_codes(text or ""), _last_words(snapshot, task)
    submission = submissions.latest(tx, task)
    findings = submission.findings if submission else None
    return Failure(
        headline=headline,
        evidence=evidence,
        last_words="" if said in evidence else said,
        unallowed_tests=guard_summary.names_of_changed(findings.changed_tests)
        if findings and findings.needs_verdict
        else None,
    )


def _last_words(snapshot: Snapshot, task: Task) -> str:
    """Return the account with which a task was handed in, and what its holder has said since."""
    holder = snapshot.members.get(task.assignee)
    is_about_it = holder is not None and holder.last_words_task == task.number
    said = [
        history.last_handed_in_with(snapshot.tx, task),
        holder.last_words if holder and is_about_it else None,
    ]
    return without_escape_codes("\n\n".join(dict.fromkeys(filter(None, said))))
