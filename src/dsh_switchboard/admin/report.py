"""`switchboard report`: what waits for the person, what finished or failed, and what it cost.

The report is made from the store alone, with no model call.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from dsh_switchboard.admin import cost, waiting
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.core.clock import duration, local
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, printable
from dsh_switchboard.features.teams import branches, start_checks, tasks, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import branch_summary, guard_summary, team_state
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import history, submissions
from dsh_switchboard.services.money import caps, prices, totals
from dsh_switchboard.store import Transaction

_LINES_AT_MOST = 10
_NAMED_AT_MOST = 3
_MARKUP = re.compile(r"([\\`*_\[\]<>&~|])")


@dataclass(frozen=True)
class Line:
    """One item of the report, with the command that acts on it, if there is one."""

    text: str
    command: str | None = None


@dataclass(frozen=True)
class Report:
    title: str
    sections: dict[str, list[Line]]


def _progress(tx: Transaction, team: Team) -> Line:
    """Sum up a team's completed tasks, branch, checks and cost in one line."""
    branch = branches.of(tx, team.id)
    about = {"team": team.label, "done": team.counts.get("completed", 0), "all": team.task_count}
    parts = [_("Team {team}: {done} of {all} tasks completed.", **about)]
    contents = branch_summary.contents_of(tx, branch)
    landed = contents.present
    if branch and landed:
        parts.append(_("{count} landed on {branch}.", count=len(landed), branch=branch.name))
    if branch:
        # These sentences name the tasks that landed, but are no longer on the branch.
        parts += branch_summary.losses(branch, contents)
    if passed := submissions.passed_commands(tx, team.id):
        parts.append(_("Checks passed: {checks}.", checks=one_line("; ".join(passed), 120)))
    parts.append(f"{cost.in_words(totals.total(tx, team=team.id))}.")
    return Line(
        " ".join(parts), branch_summary.merge_command(branch) if branch and landed else None
    )


def _guard_lines(tx: Transaction, team: Team) -> tuple[list[Line], list[Line]]:
    """Return the lines on a team's changed tests, and those with the rest of the evidence."""
    found = submissions.findings_of_completed(tx, team.id)
    if not found:
        return [], []
    rules, start = branches.get(tx, team.id).guard, start_checks.of(tx, team.id).found
    guards = " ".join(guard_summary.guards(rules, start, found.values()))
    if flaky := guard_summary.flaky_tests(start, found.values()):
        guards = f"{_('Flaky: {tests}.', tests=guard_summary.names(flaky))} {guards}"
    changed, evidence = [], [Line(f"{team.label}: {guards}")]
    for task in tasks.numbered(tx, team, found).values():
        name = f"{team.label} {task.id} {one_line(task.title, 60)}"
        if tests := guard_summary.changed_tests(found[task.number]):
            changed.append(Line(f"{name}: {tests}", f"switchboard task show {team.id} {task.id}"))
        evidence.append(Line(f"{name}: {guard_summary.evidence(found[task.number])}"))
    return changed, evidence


def _trouble(snapshot: Snapshot) -> tuple[list[Line], int]:
    """Return lines for a team's failed or stuck tasks, and the number of those left out."""
    team = snapshot.team
    state, notice = team_state.of(snapshot)
    lines = [Line(f"{team.label}: {notice}")] if state == "outage" else []
    found = views.troubles(snapshot)
    for each in found:
        text = f"{team.label} {each.id} {one_line(each.title, 60)}: {each.line}"
        action = "retry" if each.can_retry and not team.ended_at else "show"
        lines.append(Line(text, f"switchboard task {action} {team.id} {each.id}"))
    return lines, attention.troubles_left_out(snapshot.tx, team, found)


def _spending(tx: Transaction, since: int) -> Iterator[Line]:
    """Yield the lines on cost: the total, the dearest models, the caps and missing prices."""
    total = totals.total(tx, since)
    yield Line(
        _("{amount} for {count} tokens.", amount=cost.in_words(total), count=f"{total.tokens:,}")
    )
    models = list(cost.grouped(tx, "model", since).items())
    named = "; ".join(
        f"{route} {cost.in_words(amount)}" for route, amount in models[:_NAMED_AT_MOST]
    )
    if more := len(models[_NAMED_AT_MOST:]):
        yield Line(f"{named}. {_('And {count} more.', count=more)}", "switchboard cost --by model")
    elif named:
        yield Line(named)
    for cap in (each for each in caps.everything(tx) if not each.is_reached):
        about = {
            "left": cap.amount(cap.limit - cap.spent),
            "size": cap.size,
            "subject": cap.subject,
        }
        yield Line(_("{left} is left of the cap of {size} on {subject}.", **about))
    unpriced = cost.unpriced_routes(tx, since)
    for route in unpriced[:_NAMED_AT_MOST]:
        text = _("{route} has no price.", route=route)
        yield Line(f"{text} {_('Add it to config.toml:')}", prices.how_to_give(route))
    if more := len(unpriced[_NAMED_AT_MOST:]):
        yield Line(_("And {count} more.", count=more), "switchboard cost --by model")


def _first_few(lines: Iterable[Line], count: int, command: str) -> list[Line]:
    """Return the first few of `count` lines, then a line with the command that shows the rest."""
    shown = list(islice(lines, _LINES_AT_MOST))
    more = count - _LINES_AT_MOST
    return [*shown, Line(_("And {count} more.", count=more), command)] if more > 0 else shown


def read(tx: Transaction, span_ms: int) -> Report:
    """Build the report for the last `span_ms` milliseconds."""
    since = tx.now - span_ms
    live = attention.ranked(tx)
    newest_first = teams.recent(tx, since)[::-1]
    done = [
        team
        for team in newest_first
        if team.is_finished and history.last_change(tx, team.id) >= since
    ]
    under_way = [each.team for each in live if each.team.open_count]
    # Diagnosing a team is slow, so only those with signs of trouble are diagnosed. So are the first
    # few others, because a stall that has only just begun has left no sign yet.
    suspects = [
        each.team
        for index, each in enumerate(live)
        if each.team.open_count and (each.may_be_stuck or index < _LINES_AT_MOST)
    ]
    suspects += (team for team in done if team.counts.get("failed"))
    troubles = [_trouble(Snapshot(tx, team)) for team in suspects]
    stuck = [line for lines, _left_out in troubles for line in lines]
    stuck_count = len(stuck) + sum(left_out for _lines, left_out in troubles)
    needs = [Line(each.text, each.command) for each in waiting.everything(tx, live)]
    if not needs:
        needs = [Line(_("Nothing."))]
    progress = partial(_progress, tx)
    of_guard = [_guard_lines(tx, team) for team in (*done, *under_way)]
    evidence = [line for _changed, lines in of_guard for line in lines]
    sections = {
        # A changed test is the one thing that the checks cannot vouch for, so none is left out.
        _("Changed tests"): [line for lines, _evidence in of_guard for line in lines],
        _("Waiting for you"): _first_few(needs, len(needs), "switchboard status"),
        _("Finished"): _first_few(map(progress, done), len(done), "switchboard team list --all"),
        _("Under way"): _first_few(
            map(progress, under_way), len(under_way), "switchboard team list"
        ),
        _("Failed or stuck"): _first_few(stuck, stuck_count, "switchboard status"),
        _("Evidence"): _first_few(evidence, len(evidence), "switchboard task show TEAM TASK"),
        _("Cost"): list(_spending(tx, since)),
    }
    start = local(since).strftime("%Y-%m-%d %H:%M")
    title = _("Since {start} ({span})", start=start, span=duration(span_ms))
    return Report(title, {heading: lines for heading, lines in sections.items() if lines})


def as_markdown(report: Report) -> str:
    def item(line: Line) -> str:
        text = _MARKUP.sub(r"\\\1", one_line(line.text, 1000))
        # A leading `-`, `#` or `1.` would start a nested list or a heading.
        text = re.sub(r"^(\d*)([-+#.)])", r"\1\\\2", text)
        if line.command is None:
            return f"- {text}"
        # In Markdown, code is set between more backticks than it has in a row itself.
        longest_run = max(map(len, re.findall("`+", line.command)), default=0)
        fence = "`" * (longest_run + 1)
        return f"- {text} {fence}{printable(line.command)}{fence}"

    parts = [f"# {report.title}"]
    for heading, lines in report.sections.items():
        parts.append("\n".join([f"## {heading}", "", *map(item, lines)]))
    return "\n\n".join(parts)
