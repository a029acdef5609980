"""The board's first screen: what waits for the person, what is running, and today's cost."""

from dsh_switchboard.admin import waiting
from dsh_switchboard.admin.overview import reading
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.admin.teams import reading as team_reading
from dsh_switchboard.core.clock import DAY_MS, period_around
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, views
from dsh_switchboard.features.teams.diagnosis import team_state
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.services.mail import questions
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_TEAMS_PER_PAGE = 6
_ROWS_PER_PAGE = 10
_WAITING_PER_PAGE = 20
_TROUBLES_PER_TEAM = 5
_RUNS_SHOWN = 3


def _card(tx: Transaction, ranked: attention.Ranked) -> Context:
    """Return a team's summary: its state, its first failed or stuck tasks, and its cost."""
    snapshot = Snapshot(tx, ranked.team)
    state, notice = team_state.of(snapshot)
    found = views.troubles(snapshot)
    # A request for approval and a question each have a row of their own, with the buttons.
    troubles = [each for each in found if each.cause not in ("approval", "question")]
    return {
        "team": ranked.team,
        "captain": ranked.captain_name,
        "state": team_reading.state_to_show(snapshot),
        "has_outage": state in ("outage", "running") and notice is not None,
        "notice": notice,
        "troubles": troubles[:_TROUBLES_PER_TEAM],
        "more": len(troubles[_TROUBLES_PER_TEAM:])
        + attention.troubles_left_out(tx, ranked.team, found),
        "cost": totals.total(tx, team=ranked.team.id),
    }


def home(tx: Transaction, query: Query) -> Context:
    ranked = attention.ranked(tx)
    shown = query.page_of(ranked, _TEAMS_PER_PAGE, "teams")
    # Finding a team's failed and stuck tasks is slow, so only the teams that show signs of them are
    # examined. So are the first few others, since a stall that has just begun has left no sign.
    suspects = [
        each for index, each in enumerate(ranked) if each.may_be_stuck or index < _TEAMS_PER_PAGE
    ]
    examined = query.page_of(suspects, _TEAMS_PER_PAGE, "troubles")
    # A team can be in both lists, and its summary is made only once.
    needed = {each.team.id: each for each in (*shown.items, *examined.items)}
    cards = {team_id: _card(tx, each) for team_id, each in needed.items()}
    at_work = query.page_of(
        [each for each in roster.live(tx) if each.running], _ROWS_PER_PAGE, "sessions"
    )
    midnight, _next_midnight = period_around(tx.now, "day")
    latest_runs = [Snapshot(tx, teams.get(tx, each)) for each in runs.newest(tx, _RUNS_SHOWN)]
    latest_sessions, _total = roster.search(tx, limit=1)
    return {
        "waiting": query.page_of(waiting.everything(tx, ranked), _WAITING_PER_PAGE, "waiting"),
        "caps": waiting.caps_in_use(tx, ranked),
        "questions": query.page_of(questions.still_open(tx), _ROWS_PER_PAGE, "questions"),
        "failed_sessions": query.page_of(
            waiting.failed_sessions(tx, tx.now - DAY_MS), _ROWS_PER_PAGE, "errors"
        ),
        "stopped_runs": [
            (each.team, team_reading.state_to_show(each), totals.total(tx, team=each.team.id))
            for each in latest_runs
            if each.is_stopped_run or each.team.ended_at
        ],
        "team_page": shown,
        "cards": [cards[each.team.id] for each in shown.items],
        "trouble_page": examined,
        "examined": [cards[each.team.id] for each in examined.items],
        "session_page": at_work,
        "at_work": reading.standings(tx, list(at_work.items)),
        "today": totals.total(tx, since=midnight),
        "has_sessions": bool(latest_sessions),
    }
