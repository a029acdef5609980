"""The first screen: what waits for the person, what is running, and what it has cost today."""

from dsh_switchboard.admin.overview import reading
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.core.clock import period_around
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.features.teams import diagnosis, views
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.services import ownership
from dsh_switchboard.services.authority import approvals
from dsh_switchboard.services.owned_files import rules
from dsh_switchboard.services.pauses import Pauses, confirming, interruptions
from dsh_switchboard.services.presence import roster
from dsh_switchboard.services.questions import records as questions
from dsh_switchboard.services.usage import caps, totals
from dsh_switchboard.store import Transaction

_TEAMS = 6
_ROWS = 10


def _card(tx: Transaction, ranked: attention.Ranked) -> Context:
    snapshot = Snapshot(tx, ranked.team)
    state, notice = diagnosis.of_team(snapshot)
    return {
        "team": ranked.team,
        "captain": ranked.captain_name,
        "state": state,
        "notice": notice,
        # A request for approval has its own row, with the buttons.
        "troubles": [each for each in views.troubles(snapshot) if each.cause != "approval"],
        "cost": totals.total(tx, team=ranked.team.id),
    }


def _frozen(tx: Transaction) -> list[tuple[ownership.Domain, str]]:
    """The domains whose files nobody can edit, each with what became of its owner."""
    domains = ownership.with_paths(tx)
    owners = roster.by_ids(tx, (each.owner or "" for each in domains))
    states = (
        (each, rules.absence(owners.get(each.owner) if each.owner else None)) for each in domains
    )
    return [(domain, state) for domain, state in states if state]


def home(tx: Transaction, query: Query) -> Context:
    ranked, in_force = attention.ranked(tx), Pauses(tx)
    shown = query.page_of(ranked, _TEAMS, "teams")
    # Teams with no sign of trouble come too, while there is room: a stall may have only just begun.
    suspects = [each for place, each in enumerate(ranked) if each.may_be_stuck or place < _TEAMS]
    examined = query.page_of(suspects, _TEAMS, "troubles")
    cards = {each.team.id: each for each in (*shown.items, *examined.items)}
    made = {team_id: _card(tx, each) for team_id, each in cards.items()}
    live = {each.team.id for each in ranked}
    at_work = query.page_of([each for each in roster.live(tx) if each.running], _ROWS, "sessions")
    return {
        # Oldest first, so that a new request moves none of the others.
        "approvals": query.page_of(approvals.pending(tx)[::-1], _ROWS, "approvals"),
        "needs": query.page_of([each for each in ranked if each.need], _ROWS, "needs"),
        "pauses": query.page_of(
            sorted(in_force.by_place.values(), key=lambda p: p.paused_at), _ROWS, "pauses"
        ),
        "unconfirmed": {halt: confirming.unconfirmed(tx, halt) for halt in in_force.halts},
        "unpriced": sorted(set(interruptions.unpriced(tx).values())),
        "caps": [
            it for it in caps.everything(tx) if it.scope != "team" or it.key in live or it.bound
        ],
        "frozen": query.page_of(_frozen(tx), _ROWS, "frozen"),
        "questions": query.page_of(questions.still_open(tx), _ROWS, "questions"),
        "team_page": shown,
        "cards": [made[each.team.id] for each in shown.items],
        "trouble_page": examined,
        "examined": [made[each.team.id] for each in examined.items],
        "session_page": at_work,
        "at_work": reading.standings(tx, list(at_work.items)),
        "today": totals.total(tx, period_around(tx.now, "day")[0]),
        "has_sessions": bool(roster.search(tx, 1)[0]),
    }
