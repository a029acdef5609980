"""Reads the overview from the store in one transaction, so that its parts agree."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, get_args

from dsh_switchboard.admin import waiting
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.admin.waiting import Waiting
from dsh_switchboard.core.ids import SessionId, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import views
from dsh_switchboard.features.teams.diagnosis import team_state
from dsh_switchboard.features.teams.diagnosis.causes import TeamState
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.domains.ownership import Domain
from dsh_switchboard.services.holds import confirmation
from dsh_switchboard.services.holds.holds import Hold, Holds
from dsh_switchboard.services.holds.pauses import Pause, Pauses
from dsh_switchboard.services.hub.process import Process
from dsh_switchboard.services.mail import questions, queue
from dsh_switchboard.services.mail.questions import Question
from dsh_switchboard.services.sessions import lost_directories, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

TOPICS = (
    "approvals",
    "pauses",
    "plugins",
    "holds",
    "domains",
    "roster",
    "activity:",
    "mail:",
    "team:",
    questions.TOPIC,
)
"""The topics of the change feed that affect an overview. A dsh that dies announces nothing."""

State = Literal["asking", "halted", "over-budget", "running", "paused", "idle", "offline"]
"""What a session is doing, from the most urgent. `asking` means that it waits for an approval."""
_URGENCY: tuple[State, ...] = get_args(State)


@dataclass(frozen=True)
class Standing:
    """A session, and what the person wants to know about it."""

    session: Session
    state: State
    domains: list[Domain]
    pauses: list[Pause]
    hold: Hold | None
    working: bool
    """Whether it is in a turn that no hold has parked."""
    unread: int
    trouble: str | None
    """A sentence that says that its directory has gone, if it has."""


@dataclass(frozen=True)
class TeamView:
    """A live team, as the overview shows it."""

    team: Team
    state: TeamState
    notice: str | None
    """A sentence that explains the team's state, if that needs one."""
    tokens: views.Tokens
    members: list[views.MemberRow]
    tasks: list[views.TaskRow]
    """All its tasks or, in a large team, those that matter most."""
    troubles: list[views.Trouble]
    """Its tasks that have failed or are stuck."""


@dataclass(frozen=True)
class Overview:
    """How everything stands at the moment `now`."""

    now: int
    approvals: list[Approval]
    """The open requests, oldest first, so that a new one moves none of the others."""
    sessions: list[Standing]
    """The sessions to list, those that need attention first. See `read` for which they are."""
    session_count: int
    domains: list[Domain]
    pauses: list[Pause]
    unread: dict[SessionId, int]
    known: dict[SessionId, Session]
    """Every session that the overview mentions, for looking up names."""
    teams: list[TeamView]
    unconfirmed: dict[Pause, list[Process]]
    """The living processes that have not applied a halt, for each halt."""
    in_force: Pauses
    questions: list[Question]
    also_waiting: list[Waiting]
    """What waits for the person besides the approvals and the pauses."""

    def name(self, session_id: SessionId) -> str:
        session = self.known.get(session_id)
        return session.name if session else short_id(session_id)

    def domain_state(self, domain: Domain) -> str:
        applicable = self.in_force.on_domain(domain)
        if applicable:
            return "halted" if any(pause.halt for pause in applicable) else "paused"
        return "active" if domain.owner else "released"


def read(tx: Transaction, recent: int = 10) -> Overview:
    """Read the overview.

    It lists each session that is live, or is involved in something that waits. It also lists the
    `recent` most recently active sessions.
    """
    everything_waiting = waiting.everything(tx, attention.ranked(tx))
    in_force = Pauses(tx)
    asked: list[Approval] = [each.subject for each in everything_waiting if each.kind == "approval"]
    pauses: list[Pause] = [each.subject for each in everything_waiting if each.kind == "pause"]
    paused = {pause.key for pause in pauses if pause.scope == "domain"}
    domains = [each for each in ownership.everything(tx) if each.owner or each.key in paused]
    unread = queue.unread_counts(tx)

    latest, session_count = roster.search(tx, recent)
    known = {session.id: session for session in (*roster.live(tx), *latest)}
    unanswered = questions.still_open(tx)
    involved = {
        *(id_ for each in unanswered for id_ in (each.sender, each.recipient)),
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
    shown_teams = [_team_view(Snapshot(tx, team)) for team in teams.active(tx)]
    shown_teams.sort(key=lambda each: not each.team.open_count)
    known |= roster.by_ids(tx, {each.team.sender for each in shown_teams} - known.keys())
    unconfirmed = {halt: confirmation.unconfirmed(tx, halt) for halt in in_force.halts}
    return Overview(
        tx.now,
        asked,
        sessions,
        session_count,
        domains,
        pauses,
        unread,
        known,
        shown_teams,
        unconfirmed,
        in_force,
        unanswered,
        [each for each in everything_waiting if each.kind not in ("approval", "pause")],
    )


def _team_view(snapshot: Snapshot) -> TeamView:
    rows = views.task_rows(snapshot, views.most_telling(snapshot))
    return TeamView(
        snapshot.team,
        *team_state.of(snapshot),
        *views.spending(snapshot),
        rows,
        views.troubles(snapshot),
    )


def standings(tx: Transaction, sessions: list[Session]) -> list[Standing]:
    """Return the state, domains, pauses and unread mail of each of these sessions."""
    holds, unread = Holds(tx, sessions), queue.unread_counts(tx)
    asking = {approval.session for approval in approvals.pending(tx)}
    owned: defaultdict[SessionId | None, list[Domain]] = defaultdict(list)
    for domain in ownership.everything(tx):
        owned[domain.owner].append(domain)

    def standing(session: Session) -> Standing:
        hold, applicable = holds.on(session), holds.pauses.on_session_or_its_domains(session)
        own = [holds.pauses.by_scope_and_key[pause.scope, pause.key] for pause in applicable]
        pauses = list(dict.fromkeys(own + (hold.halts if hold else [])))
        gone = lost_directories.describe_loss(tx, session)
        return Standing(
            session,
            _state(session, pauses, hold, session.id in asking),
            owned[session.id],
            pauses,
            hold,
            holds.is_working(session),
            unread.get(session.id, 0),
            _("Its {gone}.", gone=gone) if gone else None,
        )

    return [standing(session) for session in sessions]


def _state(session: Session, pauses: list[Pause], hold: Hold | None, asking: bool) -> State:
    if asking:
        return "asking"
    if not session.live:
        return "offline"
    if hold:
        return "halted" if hold.halts else "over-budget"
    if session.running:
        return "running"
    return "paused" if pauses else "idle"
