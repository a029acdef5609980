"""`--push` and `--pr` in a terminal, for `run` and for `team end`, and the summary of a CI job."""

import os
import secrets
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from dsh_switchboard.admin.forges import access, job_summary, publishing, report
from dsh_switchboard.admin.forges.remotes import Remotes
from dsh_switchboard.admin.forges.target import Target
from dsh_switchboard.admin.runs import preview
from dsh_switchboard.admin.teams import controls
from dsh_switchboard.core.errors import OutcomeUnknown, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli.shared import as_person, read, say, with_store
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs

Say = Callable[[str], None]


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """Treat a request to end like Ctrl-C, so that a push which is under way is ended too."""
    names = ("SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def publish(target: Target, team_id: str, command: str, say: Say) -> bool:
    """Publish a team's branch, and return whether that has worked. `command` would repeat it."""
    try:
        with _interrupted_by_signals():
            found = read(lambda tx: report.read(tx, team_id))
            url = publishing.publish(target, found, say)
        if url and found.is_run:
            with_store(lambda _settings, store: store.write(runs.note_pull_request, team_id, url))
    except SwitchboardError as error:
        say(error.message)
    except KeyboardInterrupt:
        say(_("Publishing was stopped, and may be partly done."))
    else:
        return True
    say(
        _(
            "Nothing is lost. To publish the branch, give this command:\n  {command}",
            command=command,
        )
    )
    return False


def end_team(name: str, *, with_pull_request: bool) -> int:
    """End a team unless it has ended, and publish its branch. Return the exit status."""
    team = read(lambda tx: teams.named(tx, name))
    so_far = read(lambda tx: report.read(tx, team.id))
    branch = so_far.branch
    top = Path(branch.repository.top)
    remotes = Remotes(top, branch.upstream.ref)
    proposal = access.proposal_for(remotes) if with_pull_request else None
    found = access.check(top, remotes, proposal, start=branch.base, so_far=so_far, will_grow=False)
    say("\n".join(preview.of_access(found.in_words())))
    if found.unpublished and sys.stdin.isatty() and not typer.confirm(_("Go on?"), err=True):
        say(_("Nothing was changed."))
        return 1
    has_ended = True
    if team.ended_at is None:
        try:
            say(as_person(lambda call: controls.end(call, team.id)))
        except OutcomeUnknown as unfinished:  # What has landed can be published all the same.
            say(unfinished.message)
            has_ended = False
    command = f"switchboard team end {team.id} {'--pr' if with_pull_request else '--push'}"
    return 0 if publish(found.target, team.id, command, say) and has_ended else 1


def summarise(team_id: str | None, notes: list[str], say: Say) -> None:
    """In GitHub Actions, add the report to the job's summary. A failure there fails no run."""
    if path := job_summary.file():
        try:
            found = read(lambda tx: report.read(tx, team_id)) if team_id else None
            job_summary.add(path, found, notes)
        except SwitchboardError as error:
            say(error.message)


@contextmanager
def without_workflow_commands(say: Say) -> Iterator[None]:
    """Keep GitHub Actions from obeying a line that an issue or an agent has put into the log."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        yield
        return
    word = secrets.token_hex(16)
    say(f"::stop-commands::{word}")
    try:
        yield
    finally:
        say(f"::{word}::")
