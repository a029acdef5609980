"""Reads the overview from the store in one transaction, so that its parts agree."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, get_args

from dsh_switchboard.admin import waiting
from dsh_switchboard.admin.teams import attention
from dsh_switchboard.admin.waiting import Waiting
from dsh_switchboard.core.ids import SessionId, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.process import Process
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
"""The topics of the change feed that affect an overview. One that ends in `:` covers every id.

When a dsh dies, nothing is written to the feed, so whoever keeps an overview current must also read
it again on a timer.
"""

State = Literal["asking", "halted", "over-budget", "running", "paused", "idle", "offline"]
"""What a session is doing, from the most urgent. `asking` means that it waits for an approval."""
_URGENCY: tuple[State, ...] = get_args(State)


@dataclass(frozen=True)
class Standing:
    """A session, and what the person wants to know about it."""

    session: Session
    state: State
    domains: list[Domain]
    """The domains that it owns."""
    pauses: list[Pause]
    """The pauses and halts that cover it or one of its domains."""
    hold: Hold | None
    working: bool
    """Whether it is in a turn that no hold has parked."""
    unread: int
    trouble: str | None
    """A sentence that says that its directory has gone or its last turn has failed, if so."""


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
    """How many sessions there are, listed or not, without the archived and deleted ones."""
    domains: list[Domain]
    """The domains that have an owner or a pause."""
    pauses: list[Pause]
    """Every pause and halt, oldest first."""
    unread: dict[SessionId, int]
    """The number of unread messages, by recipient."""
    known: dict[SessionId, Session]
    """Every session that the overview mentions, for looking up names."""
    teams: list[TeamView]
    unconfirmed: dict[Pause, list[Process]]
    """The living processes that have not applied a halt, for each halt."""
    team_labels: dict[str, str]
    """The label of each live team, by id."""
    pause_lookup: Pauses
    """The same pauses as in `pauses`, in the form that can say which of them cover a domain."""
    questions: list[Question]
    """The questions that sessions have mailed, and that have no answer yet."""
    also_waiting: list[Waiting]
    """What waits for the person besides the approvals and the pauses."""

    def name(self, session_id: SessionId) -> str:
        session = self.known.get(session_id)
        return session.name if session else short_id(session_id)

    def domain_state(self, domain: Domain) -> str:
        applicable = self.pause_lookup.on_domain(domain)
        if applicable:
            return "halted" if any(pause.halt for pause in applicable) else "paused"
        return "active" if domain.owner else "released"


def read(tx: Transaction, recent: int = 10) -> Overview:
    """Read the overview.

    It lists each session that is live, or is involved in something that waits. It also lists the
    `recent` most recently active sessions.
    """
    ranked = attention.ranked(tx)
    everything_waiting = waiting.everything(tx, ranked)
    pause_lookup = Pauses(tx)
    open_approvals: list[Approval] = [
        each.subject for each in everything_waiting if each.kind == "approval"
    ]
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
        *(approval.session for approval in open_approvals),
        *(domain.owner for domain in domains if domain.owner),
        *(SessionId(pause.key) for pause in pauses if pause.scope == "session"),
    }
    known |= roster.by_ids(tx, involved - known.keys())
    # A session that is `gone` has been deleted from its dsh, so it is never listed. An archived one
    # still exists, and is listed if something waits for it.
    shown = [each for each in known.values() if not each.gone]
    shown = [each for each in shown if not each.archived or each.id in involved]
    # The sessions that are added to `known` from here on are only named, and not listed.
    known |= roster.by_ids(tx, {pause.paused_by for pause in pauses} - known.keys())

    sessions = standings(tx, shown)
    sessions.sort(key=lambda each: (_URGENCY.index(each.state), -each.session.active_at))
    shown_teams = [_team_view(Snapshot(tx, team)) for team in teams.active(tx)]
    # Teams that have open tasks come first.
    shown_teams.sort(key=lambda each: each.team.open_count > 0, reverse=True)
    known |= roster.by_ids(tx, {each.team.sender for each in shown_teams} - known.keys())
    unconfirmed = {halt: confirmation.unconfirmed(tx, halt) for halt in pause_lookup.halts}
    return Overview(
        now=tx.now,
        approvals=open_approvals,
        sessions=sessions,
        session_count=session_count,
        domains=domains,
        pauses=pauses,
        unread=unread,
        known=known,
        teams=shown_teams,
        unconfirmed=unconfirmed,
        team_labels={each.team.id: each.team.label for each in ranked},
        pause_lookup=pause_lookup,
        questions=unanswered,
        also_waiting=[
            each for each in everything_waiting if each.kind not in ("approval", "pause")
        ],
    )


def _team_view(snapshot: Snapshot) -> TeamView:
    rows = views.task_rows(snapshot, views.most_telling(snapshot))
    state, notice = team_state.of(snapshot)
    tokens, members = views.spending(snapshot)
    return TeamView(
        team=snapshot.team,
        state=state,
        notice=notice,
        tokens=tokens,
        members=members,
        tasks=rows,
        troubles=views.troubles(snapshot),
    )


def standings(tx: Transaction, sessions: list[Session]) -> list[Standing]:
    """Return the state, domains, pauses and unread mail of each of these sessions."""
    holds = Holds(tx, sessions)
    unread = queue.unread_counts(tx)
    asking = {approval.session for approval in approvals.pending(tx)}
    owned: defaultdict[SessionId | None, list[Domain]] = defaultdict(list)
    for domain in ownership.everything(tx):
        owned[domain.owner].append(domain)

    def standing(session: Session) -> Standing:
        hold = holds.on(session)
        is_held = hold is not None and not (hold.halts and holds.has_passed(session))
        # These are only summaries of the pauses, so each one's whole record is looked up.
        applicable = holds.pauses.on_session_or_its_domains(session)
        direct = [holds.pauses.by_scope_and_key[pause.scope, pause.key] for pause in applicable]
        # A halt can also hold a session through another, such as its parent.
        halts = hold.halts if hold else []
        pauses = list(dict.fromkeys(direct + halts))
        return Standing(
            session=session,
            state=_state(session, pauses, hold if is_held else None, asking=session.id in asking),
            domains=owned[session.id],
            pauses=pauses,
            hold=hold,
            working=holds.is_working(session),
            unread=unread.get(session.id, 0),
            trouble=_trouble_of(tx, session),
        )

    return [standing(session) for session in sessions]


def _trouble_of(tx: Transaction, session: Session) -> str | None:
    # This text starts with "directory ...", and so completes the sentence "Its ...".
    if lost_directory := lost_directories.describe_loss(tx, session):
        return _("Its {gone}.", gone=lost_directory)
    return session.error and _("Its last turn ended in an error: {error}", error=session.error)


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
