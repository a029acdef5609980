"""Adds a run's report to the summary of a job in GitHub Actions."""

import os
from pathlib import Path

from dsh_switchboard.admin.forges import redaction, report_text
from dsh_switchboard.admin.forges.report import Report
from dsh_switchboard.core import forge_text
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

# GitHub drops the whole summary of a step if it is over 1 MiB.
_REPORT_BYTES = 500_000


def file() -> Path | None:
    """Return the summary's file, or None outside such a job."""
    name = os.environ.get("GITHUB_STEP_SUMMARY")
    return Path(name) if name else None


def add(path: Path, report: Report | None, notes: list[str]) -> None:
    """`notes` say what became of the push, or why there was no run."""
    parts = [f"## {forge_text.inline(report_text.title(report)) if report else 'Switchboard'}\n"]
    if report and report.pull_request:
        parts.append(f"Pull request: <{report.pull_request}>\n")
    if said := "\n".join(notes):
        plain = redaction.redacted([said], report.branch if report else None)[said]
        parts.append(f"{forge_text.block(plain)}\n")
    if report:
        parts.append(report_text.markdown(report, _REPORT_BYTES))
    try:
        with path.open("a", encoding="utf-8", newline="\n") as summary:
            summary.write("\n" + "\n".join(parts))
    except OSError as error:
        message = _(
            "The job's summary, {path}, cannot be written: {why}.", path=path, why=error.strerror
        )
        raise Refusal("write-failed", message) from error
