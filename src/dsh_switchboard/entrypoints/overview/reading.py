"""The overview's data, from one transaction."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from dsh_switchboard.core.ids import SessionId, short_id
from dsh_switchboard.features.teams import board, crew, status
from dsh_switchboard.features.teams.crew import Team
from dsh_switchboard.features.teams.situation import Situation
from dsh_switchboard.services import ownership
from dsh_switchboard.services.authority import approvals
from dsh_switchboard.services.authority.approvals import Approval
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.ownership import Domain
from dsh_switchboard.services.pauses import Pause, Pauses
from dsh_switchboard.services.presence import roster
from dsh_switchboard.services.presence.roster import Session
from dsh_switchboard.store import Transaction

TOPICS = ("approvals", "pauses", "domains", "roster", "activity:", "mail:", "team:")
"""The feed topics that change an overview. A host that dies announces nothing."""

State = Literal["asking", "halted", "running", "paused", "idle", "offline"]
_URGENCY: tuple[State, ...] = get_args(State)


@dataclass(frozen=True)
class Standing:
    """A session, and what the person wants to know about it."""

    session: Session
    state: State
    domains: list[Domain]
    pauses: list[Pause]
    unread: int


@dataclass(frozen=True)
class TeamView:
    team: Team
    tokens: status.Tokens
    members: list[status.Seat]
    tasks: list[status.Row]
    """All of them, or the most telling of a large board."""


@dataclass(frozen=True)
class Overview:
    now: int
    approvals: list[Approval]
    """Oldest first, so that a new request moves none of the others."""
    sessions: list[Standing]
    """Those that need attention first. Offline ones only as far as they were asked for."""
    session_count: int
    domains: list[Domain]
    pauses: list[Pause]
    unread: dict[SessionId, int]
    known: dict[SessionId, Session]
    teams: list[TeamView]

    def name(self, session_id: SessionId) -> str:
        session = self.known.get(session_id)
        return session.name if session else short_id(session_id)

    def pause_on(self, scope: str, key: str) -> Pause | None:
        return next((each for each in self.pauses if (each.scope, each.key) == (scope, key)), None)

    def domain_state(self, domain: Domain) -> str:
        places = (("domain", domain.key), ("project", domain.project), ("global", "*"))
        found = [pause for place in places if (pause := self.pause_on(*place))]
        if found:
            return "halted" if any(pause.halt for pause in found) else "paused"
        return "active" if domain.owner else "released"


def read(tx: Transaction, recent: int = 10) -> Overview:
    """Covers each session that is live or has something waiting on it, and `recent` others."""
    asked = approvals.pending(tx)[::-1]
    pauses = sorted(Pauses(tx).by_place.values(), key=lambda pause: (pause.paused_at, pause.key))
    paused = {pause.key for pause in pauses if pause.scope == "domain"}
    domains = [each for each in ownership.everything(tx) if each.owner or each.key in paused]
    unread = queue.unread_counts(tx)

    latest, session_count = roster.search(tx, recent)
    known = {session.id: session for session in (*roster.live(tx), *latest)}
    involved = {
        *unread,
        *(approval.session for approval in asked),
        *(domain.owner for domain in domains if domain.owner),
        *(SessionId(pause.key) for pause in pauses if pause.scope == "session"),
    }
    known |= roster.by_ids(tx, involved - known.keys())
    shown = [each for each in known.values() if not each.gone]
    shown = [each for each in shown if not each.archived or each.id in involved]
    known |= roster.by_ids(tx, {pause.paused_by for pause in pauses} - known.keys())

    sessions = standings(tx, shown)
    sessions.sort(key=lambda each: (_URGENCY.index(each.state), -each.session.active_at))
    teams = [_team_view(Situation(tx, team)) for team in crew.active(tx)]
    teams.sort(key=lambda each: not board.open_count(each.team))
    known |= roster.by_ids(tx, {each.team.captain for each in teams} - known.keys())
    return Overview(tx.now, asked, sessions, session_count, domains, pauses, unread, known, teams)


def _team_view(situation: Situation) -> TeamView:
    tasks = status.rows(situation, status.most_telling(situation))
    return TeamView(situation.team, *status.spending(situation), tasks)


def standings(tx: Transaction, sessions: Iterable[Session]) -> list[Standing]:
    in_force, unread = Pauses(tx), queue.unread_counts(tx)
    asking = {approval.session for approval in approvals.pending(tx)}
    by_id = {session.id: session for session in sessions}
    owned: defaultdict[SessionId | None, list[Domain]] = defaultdict(list)
    for domain in ownership.everything(tx):
        owned[domain.owner].append(domain)

    def pauses_on(session: Session) -> list[Pause]:
        hits = in_force.around(session, owned[session.id])
        return [in_force.by_place[hit.scope, hit.key] for hit in hits]

    def halts_above(session: Session) -> list[Pause]:
        """A halt also stops the subagents of the sessions that it touches."""
        if session.parent is None or not in_force.by_place:
            return []
        parent = by_id.get(session.parent) or roster.find(tx, session.parent)
        if parent is None:
            return []
        return [pause for pause in pauses_on(parent) if pause.halt] + halts_above(parent)

    def standing(session: Session) -> Standing:
        pauses = list(dict.fromkeys(pauses_on(session) + halts_above(session)))
        state = _state(session, pauses, session.id in asking)
        return Standing(session, state, owned[session.id], pauses, unread.get(session.id, 0))

    return [standing(session) for session in by_id.values()]


def _state(session: Session, pauses: list[Pause], asking: bool) -> State:
    if asking:
        return "asking"
    if not session.live:
        return "offline"
    if any(pause.halted_by not in (None, session.id) for pause in pauses):
        return "halted"
    if session.running:
        return "running"
    return "paused" if pauses else "idle"
