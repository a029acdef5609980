"""The board's first screen: what waits for the person, what is running, and today's cost."""

from dsh_switchboard.admin import waiting
from dsh_switchboard.admin.overview import reading
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.core.clock import period_around
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.features.teams import views
from dsh_switchboard.features.teams.diagnosis import team_state
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.services.holds import confirmation
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.mail import questions
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

# These say how many of each thing are shown at a time.
_TEAMS = 6
_ROWS = 10
_WAITING = 20
_TROUBLES = 5


def _card(tx: Transaction, ranked: attention.Ranked) -> Context:
    """Return a team's summary: its state, its first failed or stuck tasks, and its cost."""
    snapshot = Snapshot(tx, ranked.team)
    state, notice = team_state.of(snapshot)
    found = views.troubles(snapshot)
    # A request for approval has its own row, with the buttons.
    troubles = [each for each in found if each.cause != "approval"]
    return {
        "team": ranked.team,
        "captain": ranked.captain_name,
        "state": state,
        "notice": notice,
        "troubles": troubles[:_TROUBLES],
        "more": len(troubles[_TROUBLES:]) + attention.troubles_left_out(tx, ranked.team, found),
        "cost": totals.total(tx, team=ranked.team.id),
    }


def home(tx: Transaction, query: Query) -> Context:
    ranked, in_force = attention.ranked(tx), Pauses(tx)
    shown = query.page_of(ranked, _TEAMS, "teams")
    # Reading a team's troubles is slow, so only likely teams are examined. The first few always
    # are, since a stall may have only just begun.
    suspects = [each for place, each in enumerate(ranked) if each.may_be_stuck or place < _TEAMS]
    examined = query.page_of(suspects, _TEAMS, "troubles")
    needed = {each.team.id: each for each in (*shown.items, *examined.items)}
    cards = {team_id: _card(tx, each) for team_id, each in needed.items()}
    at_work = query.page_of([each for each in roster.live(tx) if each.running], _ROWS, "sessions")
    return {
        "waiting": query.page_of(waiting.everything(tx, ranked), _WAITING, "waiting"),
        "unconfirmed": {halt: confirmation.unconfirmed(tx, halt) for halt in in_force.halts},
        "caps": waiting.caps_in_use(tx, ranked),
        "questions": query.page_of(questions.still_open(tx), _ROWS, "questions"),
        "team_page": shown,
        "cards": [cards[each.team.id] for each in shown.items],
        "trouble_page": examined,
        "examined": [cards[each.team.id] for each in examined.items],
        "session_page": at_work,
        "at_work": reading.standings(tx, list(at_work.items)),
        "today": totals.total(tx, period_around(tx.now, "day")[0]),
        "has_sessions": bool(roster.search(tx, 1)[0]),
    }
