"""The board's views of all teams, of one team, and of one task."""

from pathlib import Path

from dsh_switchboard.admin import search
from dsh_switchboard.admin.teams import attention, reading, task_rules, watching
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.entrypoints.board import graph
from dsh_switchboard.entrypoints.board.query import ROWS, Context, Query
from dsh_switchboard.entrypoints.board.views import controls
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, tasks, views
from dsh_switchboard.features.teams.diagnosis import (
    branch_summary,
    failures,
    task_states,
    team_state,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_TEAMS_PER_PAGE = 20
_LINES_PER_PAGE = 30
# This many recently active sessions are suggested as a team's new captain.
_CAPTAINS_SUGGESTED = 30


def listing(tx: Transaction, query: Query) -> Context:
    """List the live teams, those that most need attention first, and then the ended ones."""
    found = [each.team for each in attention.ranked(tx)]
    found += [each for each in reversed(teams.everything(tx)) if each.ended_at]
    captains = (
        roster.by_ids(tx, (each.captain for each in found if each.captain)) if query["q"] else {}
    )

    def matches(team: Team) -> bool:
        captain = captains.get(team.sender)
        shown = fold(f"{team.label} {team.id} {captain.name if captain else ''}")
        return all(fold(word) in shown for word in search.words_in(query["q"]))

    page = query.page_of(list(filter(matches, found)), _TEAMS_PER_PAGE)
    states = {each.id: reading.state_to_show(Snapshot(tx, each)) for each in page.items}
    costs = {each.id: totals.total(tx, team=each.id) for each in page.items}
    return {"page": page, "states": states, "costs": costs}


def team(tx: Transaction, query: Query) -> Context:
    snapshot = Snapshot(tx, teams.named(tx, query["team"]))
    found = snapshot.team
    tokens, members = views.spending(snapshot)
    _state, notice = team_state.of(snapshot)
    by_member, of_former_members, of_captain = reading.cost_parts(snapshot)
    # A large team's graph has only the tasks that matter most. The table has all, page by page.
    drawn = task_states.of_each(snapshot, views.most_telling(snapshot))
    page = query.page(tasks.after(tx, found, query.skip(), ROWS + 1))
    troubles = views.troubles(snapshot)
    # More sessions are read than are suggested, since many are subagents, which cannot lead.
    recent, _total = roster.search(tx, limit=4 * _CAPTAINS_SUGGESTED)
    could_lead = [each for each in recent if each.role != "subagent" and each.id != found.captain]
    return {
        "template": "team",
        **controls.of(snapshot, []),
        "team": found,
        "state": reading.state_to_show(snapshot),
        "notice": notice,
        "branch": snapshot.branch,
        "merge_command": branch_summary.merge_command(snapshot.branch) if snapshot.branch else None,
        "tokens": tokens,
        "cost": totals.total(tx, team=found.id),
        "members": members,
        "member_costs": by_member,
        "other_costs": {
            _("Members that have left"): of_former_members,
            _("The captain"): of_captain,
        },
        "sessions": snapshot.sessions,
        "troubles": troubles,
        "more_troubles": attention.troubles_left_out(tx, found, troubles),
        "drawing": graph.draw(drawn) if drawn else None,
        "page": page,
        "states": task_states.of_each(snapshot, list(page.items)),
        "heirs": could_lead[:_CAPTAINS_SUGGESTED],
    }


def _assignees(snapshot: Snapshot) -> dict[str, str]:
    """Return the name of each member that a task can be given to, or each role of a run, by key."""
    if snapshot.run:
        return {role: role for role in snapshot.run.rules.roles}
    return {
        key: _("captain") if member.is_captain else member.name
        for key, member in snapshot.members.items()
    }


def is_task_at_work(tx: Transaction, query: Query) -> bool:
    """Return whether the query is for the page of a task that a member holds."""
    if query["view"] != "task":
        return False
    try:
        found = teams.named(tx, query["team"])
        return tasks.get(tx, found, runs.task_id(tx, found.id, query["task"])).status in tasks.TAKEN
    except Refusal:
        return False


def task(tx: Transaction, query: Query, home: Path) -> Context:
    snapshot = Snapshot(tx, teams.named(tx, query["team"]))
    details = reading.task_details(tx, snapshot.team.id, query["task"])
    holder = snapshot.members.get(fold(details["assignee"] or ""))
    (state,) = task_states.of_each(snapshot, [tasks.get(tx, snapshot.team, details["id"])])
    # The pages of lines are counted from the newest, and one more line shows that there are more.
    last = query.number("lines") * _LINES_PER_PAGE + 1
    seen = watching.of_task(tx, home, snapshot.team.id, details["id"], last)
    return {
        "team": snapshot.team,
        "seen": seen,
        "lines": query.page_of(seen["transcript"][::-1], _LINES_PER_PAGE, "lines"),
        "verb_of": watching.verb_of,
        "task": details,
        "state": state,
        "failure": failures.of(snapshot, state.task),
        "question": snapshot.question_about(state.task),
        **controls.of(snapshot, [state.task], *task_rules.COMMANDS),
        "assignees": _assignees(snapshot),
        "holder": snapshot.sessions.get(holder.session) if holder else None,
        "cost": totals.total(tx, team=snapshot.team.id, task=details["id"]),
    }
