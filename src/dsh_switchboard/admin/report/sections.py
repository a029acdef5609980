"""Puts the report together, and decides under which heading each team belongs."""

from dsh_switchboard.admin import waiting
from dsh_switchboard.admin.report import spending
from dsh_switchboard.admin.report import teams as of_team
from dsh_switchboard.admin.report.lines import LINES_AT_MOST, Line, Report, and_more
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.core.clock import duration, local
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import history
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction

_OVERVIEW = {"view": "home"}
_TEAMS = {"view": "teams"}


def _first_few(
    lines: list[Line], command: str, page: dict[str, str], unread: int = 0
) -> list[Line]:
    """Return the first few lines, then one that leads to the rest, with `unread` further ones."""
    more = len(lines[LINES_AT_MOST:]) + unread
    return [*lines[:LINES_AT_MOST], Line(and_more(more), command, page)] if more else lines


def _progress(tx: Transaction, chosen: list[Team], since: int, command: str) -> list[Line]:
    shown = (Snapshot(tx, team) for team in chosen[:LINES_AT_MOST])
    lines = [line for snapshot in shown for line in of_team.progress(snapshot, since)]
    more = len(chosen[LINES_AT_MOST:])
    return [*lines, Line(and_more(more), command, _TEAMS)] if more else lines


def _failed_sessions(tx: Transaction, since: int) -> list[Line]:
    return [
        Line(
            _(
                "The session {name} has stopped at an error: {error}",
                name=one_line(each.name, 60),
                error=each.error,
            ),
            f"switchboard send {each.id} 'Carry on' --wake",
            {"view": "session", "session": each.id},
        )
        for each in waiting.failed_sessions(tx, since)
    ]


def read(tx: Transaction, span_ms: int) -> Report:
    """Build the report for the last `span_ms` milliseconds."""
    since = tx.now - span_ms
    live = attention.ranked(tx)
    over = [
        team
        for team in teams.recent(tx, since)[::-1]
        if team.is_finished and history.last_change(tx, team.id) >= since
    ]
    still_open = [each.team for each in live if each.team.open_count]
    alive = {process.id for process in processes.alive(tx)}
    stopped = [
        team for team in over if team.counts.get("failed") or not team.counts.get("completed")
    ]
    stopped += (team for team in still_open if team.process and team.process not in alive)
    # Diagnosing a team is slow, so only those with signs of trouble are diagnosed. So are the first
    # few others, because a stall that has only just begun has left no sign yet.
    suspects = [
        each.team
        for index, each in enumerate(live)
        if each.team.open_count and (each.may_be_stuck or index < LINES_AT_MOST)
    ]
    suspects += (team for team in over if team.counts.get("failed"))
    troubles = [of_team.troubles(Snapshot(tx, team)) for team in suspects]
    stuck = [line for lines, _left_out in troubles for line in lines]
    needs = [Line(each.text, each.command, waiting=each) for each in waiting.everything(tx, live)]
    of_guard = [of_team.guard(tx, team) for team in (*over, *still_open)]
    evidence = [line for _changed, lines in of_guard for line in lines]
    stopped_ids = {team.id for team in stopped}
    finished, under_way = (
        [team for team in each if team.id not in stopped_ids] for each in (over, still_open)
    )
    sections = {
        # A changed test is the one thing that the checks cannot vouch for, so none is left out.
        _("Changed tests"): [line for lines, _evidence in of_guard for line in lines],
        _("Waiting for you"): _first_few(
            needs or [Line(_("Nothing."))], "switchboard status", _OVERVIEW
        ),
        _("Finished"): _progress(tx, finished, since, "switchboard team list --all"),
        _("Under way"): _progress(tx, under_way, since, "switchboard team list"),
        _("Failed or stuck"): [
            *_first_few(
                stuck, "switchboard status", _OVERVIEW, sum(left for _lines, left in troubles)
            ),
            *_first_few(_failed_sessions(tx, since), "switchboard status", {"view": "sessions"}),
            *_progress(tx, stopped, since, "switchboard team list --all"),
        ],
        _("Evidence"): _first_few(evidence, "switchboard task show TEAM TASK", _TEAMS),
        _("Cost"): list(spending.lines(tx, since)),
    }
    start = local(since).strftime("%Y-%m-%d %H:%M")
    title = _("Since {start} ({span})", start=start, span=duration(span_ms))
    return Report(title, {heading: lines for heading, lines in sections.items() if lines})
