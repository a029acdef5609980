"""Lists everything that waits for the person. The report, `status` and the board all show it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from dsh_switchboard.admin.teams import versions
from dsh_switchboard.admin.teams.attention import Ranked
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.plugins import registry
from dsh_switchboard.features.teams import members, runs
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import offline
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.domains import edit_rules, ownership
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.money import budgets, caps, prices
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

Kind = Literal["approval", "question", "cap", "price", "plugin", "import", "team", "pause", "files"]
"""`price` is a model with no price, and `files` a domain whose files nobody can edit."""


@dataclass(frozen=True)
class Waiting:
    """One thing that only the person can deal with, such as an approval or a reached cap."""

    kind: Kind
    key: str
    """What tells it from the others of its kind, such as the approval's id."""
    text: str
    command: str | None
    """What the person can run, or write into config.toml, to deal with it."""
    subject: Any = None
    """The record itself, for a front end that shows more of it or offers buttons."""

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.key}"


def everything(tx: Transaction, live: list[Ranked]) -> list[Waiting]:
    """Return all that waits for the person, the most pressing kind first.

    `live` is the result of `attention.ranked`. It is passed in since callers need it too.
    """
    return [
        *_approvals(tx),
        *_runs(tx, live),
        *_money(tx, live),
        *_imported(tx, live),
        *_teams(tx, live),
        *_pauses(tx),
        *_files(tx),
    ]


def caps_in_use(tx: Transaction, live: list[Ranked]) -> list[caps.Cap]:
    """Return every cap, except those of ended teams that no longer cover any session.

    A cap still covers the sessions in `cap.bound`, which are outside its target.
    """
    live_ids = {each.team.id for each in live}
    return [
        cap
        for cap in caps.everything(tx)
        if cap.scope != "team" or cap.key in live_ids or cap.bound
    ]


def failed_sessions(tx: Transaction, since: int) -> list[Session]:
    """Return the sessions that an error has stopped. A team reports those of its members."""
    return [
        session
        for session in roster.ended_in_error(tx, since)
        if (member := members.of_session(tx, session.id)) is None or member.is_captain
    ]


def _name(tx: Transaction, session_id: str) -> str:
    session = roster.find(tx, session_id)
    return one_line(session.name, 40) if session else session_id


def _approvals(tx: Transaction) -> Iterator[Waiting]:
    """Yield the open requests, oldest first, so that a new one moves no other on the board."""
    for request in approvals.pending(tx)[::-1]:
        who, what = _name(tx, request.session), one_line(request.question, 300)
        text = _("{who} asks to {what}", who=who, what=what)
        yield Waiting("approval", request.id, text, f"switchboard approve {request.id}", request)


def _runs(tx: Transaction, live: list[Ranked]) -> Iterator[Waiting]:
    """Yield the questions of runs' agents, and the runs that have stopped before they were done.

    A question's `subject` has the agent that has asked, its run's name, and its task's title and
    version.
    """
    for team in (each.team for each in live if each.team.captain is None):
        snapshot = Snapshot(tx, team)
        for member in snapshot.workers:
            if member.question is not None:
                task = snapshot.task_of(member)
                about = {"team": team.label, "question": one_line(member.question, 300)}
                text = _("{task} of {team} asks: {question}", task=task.id, **about)
                command = f"switchboard task answer {team.id} {task.id} TEXT"
                subject = (member, team.label, task.title, versions.of(snapshot, task))
                yield Waiting("question", f"{team.id}/{task.id}", text, command, subject)
        if snapshot.run and snapshot.is_stopped_run:
            text = _("The run {team} has stopped before it was done.", team=team.label)
            why = one_line(runs.problem_in_words(tx, snapshot.run) or "", 600)
            yield Waiting("team", team.id, f"{text} {why}".rstrip(), snapshot.run.command)


def _money(tx: Transaction, live: list[Ranked]) -> Iterator[Waiting]:
    """Yield the caps that are reached, and the models that are held for lack of a price."""
    reached = [cap for cap in caps_in_use(tx, live) if cap.is_reached]
    for cap in reached:
        text = _("The cap of {size} on {subject} is reached.", size=cap.size, subject=cap.subject)
        yield Waiting("cap", cap.id, text, cap.command_to_raise, cap)
    for route in sorted(set(interruptions.unpriced(tx).values())):
        text = _("{route} has no price, so a cap or a budget holds its sessions.", route=route)
        text = f"{text} {_('Add it to config.toml:')}"
        yield Waiting("price", route, text, prices.how_to_give(route))


def _imported(tx: Transaction, live: list[Ranked]) -> Iterator[Waiting]:
    """Yield the imported mail, teams and plugins that wait for the person's go-ahead."""
    has_held_mail = bool(queue.recent(tx, 1, ["pending"], delay="import"))
    has_held_team = any(each.team.imported for each in live)
    if has_held_mail or has_held_team:
        text = _("Imported mail and teams are held.")
        yield Waiting("import", "held", text, "switchboard import --release")
    names = {each.name for each in registry.listed(tx) if each.status == "awaiting-approval"}
    for name in sorted(names):
        fact = _(
            "The imported plugin {name} waits for your approval. Ask a session to reload it, "
            "and you are asked.",
            name=name,
        )
        text = with_advice(fact, _("Or remove it:"))
        yield Waiting("plugin", name, text, f"switchboard plugins remove {shlex.quote(name)}")


def _teams(tx: Transaction, live: list[Ranked]) -> Iterator[Waiting]:
    """Yield the teams that lack a captain or a budget, or have come to a stop at failed tasks."""
    for each in live:
        team = each.team
        if each.need == "no-captain":
            text = _("Team {team} has no captain.", team=team.label)
            command = f"switchboard team hand-over {team.id} SESSION"
        elif each.need == "budget":
            text = _("Team {team} has used up its budget.", team=team.label)
            command = budgets.of(tx, team.id).command_to_raise
        elif each.need == "offline":
            remedy = offline.remedy(Snapshot(tx, team))
            if remedy.command is None:
                continue
            text, command = remedy.text, remedy.command
        elif team.captain and team.is_finished and team.counts.get("failed"):
            text = _("Team {team} has stopped, and has failed tasks.", team=team.label)
            command = f"switchboard team show {team.id}"
        else:
            continue
        yield Waiting("team", team.id, text, command)


def _pauses(tx: Transaction) -> Iterator[Waiting]:
    for pause in sorted(
        Pauses(tx).by_scope_and_key.values(), key=lambda each: (each.paused_at, each.key)
    ):
        if pause.scope == "global":
            subject, target = _("everything"), "all"
        else:
            name = _name(tx, pause.key) if pause.scope == "session" else pause.key
            if pause.scope == "team":
                name = teams.get(tx, pause.key).label
            subject = f"{_(pause.scope)} {name}"
            target = f"{shlex.quote(pause.key)} --scope {pause.scope}"
        if pause.halt:
            text = _("A halt is on {subject}.", subject=subject)
        else:
            text = _("A pause is on {subject}.", subject=subject)
        key = f"{pause.scope}:{pause.key}"
        yield Waiting("pause", key, text, f"switchboard resume {target}", pause)


def _files(tx: Transaction) -> Iterator[Waiting]:
    """Yield the domains whose files nobody can edit, because the owner is away.

    Each one's `subject` is a pair: the domain, and whether its owner is offline, archived or gone.
    """
    domains = ownership.with_paths(tx)
    owners = roster.by_ids(tx, (each.owner or "" for each in domains))
    for domain in domains:
        owner = owners.get(domain.owner) if domain.owner else None
        if state := edit_rules.absence(owner):
            text = _(
                "Nobody can edit the files of {domain} while its owner is away.", domain=domain.key
            )
            command = f"switchboard domain release {shlex.quote(domain.key)}"
            yield Waiting("files", domain.key, text, command, (domain, state))
