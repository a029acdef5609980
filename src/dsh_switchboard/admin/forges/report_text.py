"""A report as Markdown, for a pull request and for a job's summary.

Every word in it that is not ours passes through `_Words`, and so stays text.
"""

import re
from dataclasses import dataclass

from dsh_switchboard.admin.forges import redaction
from dsh_switchboard.admin.forges.report import Report, TaskReport
from dsh_switchboard.core import forge_text
from dsh_switchboard.core.text import one_line, shorten

_TITLE_CHARACTERS = 120
_LINE_CHARACTERS = 4000
_BLOCK_CHARACTERS = 3000
# Each section leaves this much room for each one after it, for its heading and a few entries.
_SECTION_SHARE = 0.05
_END = "<!-- switchboard end -->"
_OURS = re.compile(
    rf"<!-- switchboard commit=(\w*) issues=((?:\d{{1,10}},?)*) -->.*?(?:{_END}|\Z)", re.DOTALL
)
_ENDINGS = {
    "failed": "Some tasks have failed",
    "capped": "The run has reached its cap",
    "stopped": "The run was stopped",
    "waiting": "The run waits for the person who started it",
}


@dataclass(frozen=True)
class Stamp:
    """What the text of one of our pull requests records, in a comment that is not displayed."""

    commit: str
    issues: list[int]


def stamp_in(text: str) -> Stamp | None:
    found = _OURS.search(text)
    return Stamp(found[1], [int(each) for each in found[2].split(",") if each]) if found else None


class _Words:
    """Puts the texts of one report into Markdown, without their secrets."""

    def __init__(self, report: Report) -> None:
        texts = {report.name, report.asked, report.problem, *report.checks, *report.guards}
        texts |= {report.branch.name, report.branch.upstream.name}
        for task in report.tasks:
            texts |= {task.id, task.title, task.asked, task.output}
            texts |= {task.changed_tests, task.evidence}
        self.plain = redaction.redacted(texts, report.branch)

    def line(self, text: str) -> str:
        return forge_text.inline(one_line(self.plain[text], _LINE_CHARACTERS))

    def block(self, text: str) -> str:
        return forge_text.block(shorten(self.plain[text].strip("\n"), _BLOCK_CHARACTERS))

    def id(self, task: TaskReport) -> str:
        return f"#{task.issue}" if task.issue else self.line(task.id)

    def name(self, task: TaskReport) -> str:
        return f"**{self.id(task)}** {self.line(task.title)}"

    def quoted(self, task: TaskReport, text: str) -> str:
        return f"{self.name(task)}\n\n{self.block(text)}\n"


def title(report: Report) -> str:
    name = report.name
    if len(issues := [task for task in report.tasks if task.issue]) == 1:
        name = f"{name}: {issues[0].title}"
    plain = redaction.redacted([name], report.branch)[name]
    return forge_text.title(one_line(plain, _TITLE_CHARACTERS))


def for_pull_request(report: Report, limit: int, old_text: str = "") -> str:
    """Return a pull request's text. What people have written around our part of it stays."""
    old = _OURS.search(old_text)
    before, after = (old_text[: old.start()], old_text[old.end() :]) if old else (old_text, "")
    if before.strip() and not old:
        before += "\n\n"
    opening = f"<!-- switchboard commit={report.tip} issues={','.join(map(str, report.closes))} -->"
    closing = "".join(f"Closes #{number}\n" for number in report.closes)
    first, last = f"{before}{opening}\n\n", f"\n{closing}\n{_END}{after}"
    return first + markdown(report, limit - _size(first + last)) + last


def markdown(report: Report, limit: int) -> str:
    """Return the report in at most `limit` bytes. Its later sections are cut first."""
    words = _Words(report)
    text = _headline(report, words)
    sections = [(heading, each) for heading, each in _sections(report, words).items() if each]
    for place, (heading, entries) in enumerate(sections, 1):
        room = limit - _size(text) - int(limit * _SECTION_SHARE) * (len(sections) - place)
        text += _fitted(f"\n### {heading}\n\n", entries, room)
    return text


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _fitted(heading: str, entries: list[str], room: int) -> str:
    note = "\nThere is no room for {:,} more.\n"
    text, room = heading, room - _size(heading) - len(note) - 10
    if room < 0:
        return ""
    for shown, entry in enumerate(entries):
        room -= _size(entry) + 1
        if room < 0:
            return text + note.format(len(entries) - shown)
        text += f"{entry}\n"
    return text


def _headline(report: Report, words: _Words) -> str:
    done = sum(task.state in ("done", "needed no change") for task in report.tasks)
    state = "Done" if report.is_done else _ENDINGS.get(report.ending or "", "Not all is done")
    text = (
        f"**{state}: {done} of {len(report.tasks)} tasks**, for {report.spent}. "
        f"This is the work of a Switchboard {'run' if report.is_run else 'team'}'s agents.\n"
    )
    upstream = report.branch.upstream
    if upstream.merged:
        text += (
            f"\nThe base, {words.line(upstream.name)}, had moved. It is merged in as of "
            f"{upstream.merged[:10]}.\n"
        )
    return text


def _sections(report: Report, words: _Words) -> dict[str, list[str]]:
    tasks, line, name = report.tasks, words.line, words.name
    rows = [
        f"| {words.id(task)} | {line(task.title)} | {task.state} | {(task.commit or '')[:10]} |"
        for task in tasks
    ]
    if rows:
        rows[0] = f"| | Task | Result | Commit |\n|---|---|---|---|\n{rows[0]}"
    failed = [words.quoted(task, task.output) for task in tasks if task.state == "failed"]
    asked = [words.quoted(task, task.asked) for task in tasks if task.asked.strip()]
    reported = [task for task in tasks if task.output.strip() and task.state != "failed"]
    return {
        "Changed tests that were there before": [
            f"- {name(task)}: {line(task.changed_tests)}" for task in tasks if task.changed_tests
        ],
        "Tasks": rows,
        "What failed": [*([f"{words.block(report.problem)}\n"] if report.problem else []), *failed],
        "Evidence": [f"- {name(task)}: {line(task.evidence)}" for task in tasks if task.evidence],
        "Checks and guards": [
            *(f"- Check: {line(check)}" for check in report.checks),
            *(f"- {line(guard)}" for guard in report.guards),
        ],
        "What was asked": [*([f"{words.block(report.asked)}\n"] if report.asked else []), *asked],
        "What the agents reported": [words.quoted(task, task.output) for task in reported],
    }
