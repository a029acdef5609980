"""Pausing, halting and resuming for the person, and answering requests for approval.

The command line, dsh's slash commands and the board all come here. The person may name a target
loosely, such as a session by its title, so this module also works out what is meant.
"""

from contextlib import suppress

import anyio

from dsh_switchboard.admin import halt_report
from dsh_switchboard.core import clock
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.arguments import parse_arguments
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal, SwitchboardError
from dsh_switchboard.core.ids import PERSON, short_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line, printable, some_of
from dsh_switchboard.features.domains import file_sync, pausing
from dsh_switchboard.features.domains.pausing import SetState, set_domain_state
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.dispatch import budget
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds import background_jobs, confirmation, enforcing
from dsh_switchboard.services.holds.applied import Applied
from dsh_switchboard.services.holds.pauses import GLOBAL_KEY, Pause, Pauses
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# A frozen sidecar may hold the store's lock until its dsh kills it, which takes up to 25 s. Each
# try to save a halt waits 10 s for that lock.
_TRIES_WHILE_BUSY = 4
_NAMES_SHOWN = 10
_TITLES_CONSIDERED = 1000
WORDS_FOR_ALL = ("all", "全部", GLOBAL_KEY)
"""What the person can type to mean everything: `all` in English or Chinese, or `*`."""


async def set_state(
    call: Call,
    state: str,
    target: str | None,
    scope: str | None = None,
    *,
    halt: bool = False,
    note: str | None = None,
) -> str:
    """Pause, halt or resume a target, and return the text that says what happened.

    `state` is `paused` or `active`. Without a `scope`, the target's name decides what kind it is.
    """
    if target is None and scope is None:
        raise Refusal(
            "invalid-argument", _("Name a domain, a session, a team, a project, or `all`.")
        )
    if scope is None and fold(target or "") in WORDS_FOR_ALL:
        scope, target = "global", None
    # The person's command goes through the tool `set_domain_state`, whose `domain` takes a target
    # of any kind. A model must `confirm` a global change, and the person need not.
    raw = {"state": state, "scope": scope, "domain": target, "halt": halt, "note": note}
    args = parse_arguments(SetState, raw | {"confirm": True})
    if state == "paused" and halt:
        return printable(await _halt(call, args, scope))
    if scope != "global":
        args = await call.store.read(_with_team_or_other_target, args, scope)
    lifted = await _lift_unsaved(call, args) if state == "active" else None
    try:
        done = await set_domain_state.run(call, args)
    except SwitchboardError as error:
        # Even with the store down, lifting a halt that was never saved is worth reporting.
        if not (lifted and error.is_store_failure):
            raise
        return printable(
            _(
                "Lifted this dsh's unsaved halt on {subject}.\n{message}",
                subject=lifted.subject,
                message=error.message,
            )
        )

    # A sidecar continues the background jobs that it suspended. If it has died, that is done here.
    if state == "active":
        await background_jobs.release_orphans(call.settings.home, call.store, call.hub.process.id)
    subject = await call.store.read(subject_of, done.scope, done.key)
    if state == "paused":
        still_halted = " " + _("It is still halted.") if done.halt else ""
        lines = [_("Paused {subject}.", subject=subject) + still_halted]
        if not done.halt and await call.store.read(_is_anyone_at_work):
            lines.append(only_mail_is_held())
    elif done.changed or lifted:
        lines = [_("Resumed {subject}.", subject=subject)]
    else:
        lines = [_("There was no pause on {subject}.", subject=subject)]
    drain = done.drain  # This says what has become of the mail that the pause held.
    if drain and drain.queues:
        lines.append(
            _(
                "Held mail: {delivered} delivered, {still_pending} waiting.",
                delivered=drain.delivered,
                still_pending=drain.still_pending,
            )
        )
        if drain.wake and not drain.wake["ok"]:
            lines.append(str(drain.wake["error"]))
    if done.hint:
        lines.append(done.hint)
    halted = await call.store.read(_still_halted) if state == "active" else None
    if halted:
        lines.append(_("Still halted, each until its own resume: {halted}.", halted=halted))
    return printable("\n".join(lines))


def _is_anyone_at_work(tx: Transaction) -> bool:
    return any(session.running for session in roster.live(tx))


def only_mail_is_held() -> str:
    return with_advice(
        _("A pause holds only mail: sessions that are at work go on, and spend."),
        _("To stop them, add --halt."),
    )


def subject_of(tx: Transaction, scope: str, key: str | None) -> str:
    """Return what a pause is on, in words for the person."""
    if scope == "session" and (session := roster.find(tx, str(key))) and session.title:
        return _(
            "session {title} ({id})", title=one_line(session.title, 60), id=short_id(session.id)
        )
    if scope == "team" and teams.exists(tx, str(key)):
        key = one_line(teams.get(tx, str(key)).label, 90)
    return _("everything") if scope == "global" else f"{_(scope)} {key}"


def _still_halted(tx: Transaction) -> str:
    """Return a list in words of what is halted, which is empty if nothing is."""
    names = [
        "all" if halt.scope == "global" else subject_of(tx, halt.scope, halt.key)
        for halt in Pauses(tx).halts
    ]
    return some_of(names, _NAMES_SHOWN)


async def _halt(call: Call, args: SetState, scope: str | None) -> str:
    """Set a halt, wait for the running processes to confirm it, and report its effect.

    Inside dsh, the halt takes effect there even if the store is down.
    """
    hub = call.hub
    in_dsh = hub.process.home is not None  # Only a sidecar has a dsh home.

    def halt_to_set(tx: Transaction) -> Pause:
        resolved = _with_team_or_other_target(tx, args, scope)
        kind = pausing.scope_of(resolved)
        key = pausing.key_of(tx, kind, resolved)
        before = Pauses(tx).by_scope_and_key.get((kind, key))
        return pausing.paused(tx.now, PERSON, kind, key, before, resolved)

    if scope != "global":
        # The target may be a domain that another tool has just added to `domains_file`, so that
        # file is read first. If that fails, the halt must still go ahead.
        with suppress(SwitchboardError):
            await file_sync.sync(hub)
    try:
        pause = await call.store.read(halt_to_set)
    except SwitchboardError as error:
        if not (in_dsh and error.is_store_failure):
            message = f"{error.message} {_('Nothing is halted.')}"
            raise Refusal(error.reason, message, **error.details) from None
        # With no store the target cannot be looked up, and halting everyone is the safer mistake.
        pause = pausing.paused(clock.now_ms(), PERSON, "global", GLOBAL_KEY, before=None, args=args)
    # Inside dsh, the wait for saving and the wait for confirmation share one deadline. Elsewhere,
    # the deadline runs from when the halt is saved.
    if in_dsh:
        deadline = anyio.current_time() + confirmation.WAIT_SECONDS
        await _halt_here_first(hub, pause)
    else:
        await _save(hub, pause)
        deadline = anyio.current_time() + confirmation.WAIT_SECONDS
    effect = await confirmation.wait(hub.store, pause, deadline - anyio.current_time())
    return halt_report.describe(await hub.store.read(subject_of, pause.scope, pause.key), effect)


async def _halt_here_first(hub: Hub, pause: Pause) -> None:
    """Apply a halt in this dsh at once, and then wait for it to be saved.

    A background task saves it, and keeps trying until the store is back. If it is not saved in
    time, raise `OutcomeUnknown`.
    """
    state = hub.get(Applied)
    state.unsaved = [*_without(state.unsaved, pause.scope, pause.key), pause]
    state.failure = None
    with hub.store.feed.subscribe(enforcing.SAVED) as attempts:
        await enforcing.push(hub)
        hub.store.feed.publish(["pauses"])  # This wakes the background task that saves the halt.
        with anyio.move_on_after(confirmation.WAIT_SECONDS):
            while pause in state.unsaved and not state.failure:
                await attempts.wait()
    if pause in state.unsaved:
        cause = state.failure.message if state.failure else _("The store is busy.")
        message = _(
            "Halted {subject} in this dsh only. The halt is not saved, so other processes "
            "go on, and a restart may lose it. It is saved as soon as the store "
            "works.\n{cause}",
            subject=pause.subject,
            cause=cause,
        )
        raise OutcomeUnknown("halt-unconfirmed", printable(message))


def _without(unsaved: list[Pause], scope: str, key: str) -> list[Pause]:
    return [each for each in unsaved if (each.scope, each.key) != (scope, key)]


async def _lift_unsaved(call: Call, args: SetState) -> Pause | None:
    """Lift a halt that this dsh has applied but not yet saved. Return it, if there was one."""
    state = call.hub.get(Applied)
    scope = pausing.scope_of(args)
    if not state.unsaved:
        return None
    key = GLOBAL_KEY if scope == "global" else await call.store.read(pausing.key_of, scope, args)
    async with state.saving:  # A save that is under way must end first, or it would undo this.
        before = state.unsaved
        state.unsaved = _without(before, scope, key)
    await enforcing.push(call.hub)
    return next((each for each in before if each not in state.unsaved), None)


async def _save(hub: Hub, pause: Pause) -> None:
    """Write a halt to the store, with several tries if the store is busy."""
    for tries_left in reversed(range(_TRIES_WHILE_BUSY)):
        try:
            await hub.store.write(enforcing.put, pause, PERSON)
            break
        except Refusal as refusal:
            if refusal.reason != "store-busy" or not tries_left:
                advice = with_advice(
                    _("Nothing is halted."),
                    _("`/pause all --halt` stops one dsh without the store."),
                )
                raise Refusal(refusal.reason, f"{refusal.message}\n{advice}") from None
    await enforcing.push(hub)


def _with_team_or_other_target(tx: Transaction, args: SetState, scope: str | None) -> SetState:
    """Do as `with_target_resolved`, but also take a team's name, which is replaced by its id."""
    name = args.domain
    if name is None or scope not in (None, "team"):
        return with_target_resolved(tx, args, scope)
    team = _team_called(tx, name)
    if team is None and scope is None:
        return with_target_resolved(tx, args, scope)
    team = team or teams.live_named(tx, name)  # This refuses, and names the live teams.
    if scope is None and (other := _scope_of(tx, name) or (titled(tx, name) and "session")):
        message = with_advice(
            _("{name} is a {kind} and a team.", name=repr(name), kind=_(other)),
            _("Say which with the scope, or use {id}.", id=team.id),
        )
        raise Refusal("ambiguous", message)
    return args.model_copy(update={"scope": "team", "domain": team.id})


def _team_called(tx: Transaction, name: str) -> Team | None:
    """Return the team with this name or id, if it is live or still paused."""
    paused = Pauses(tx).by_scope_and_key
    if not any(teams.is_called(each, name) for each in teams.active(tx)):
        return teams.get(tx, fold(name)) if ("team", fold(name)) in paused else None
    return teams.live_named(tx, name)


def with_target_resolved(tx: Transaction, args: SetState, scope: str | None) -> SetState:
    """Return the arguments with their scope worked out, and a title replaced by a session's id.

    `scope` is the one that the person gave, if any. `args.scope` cannot tell, since it defaults to
    `domain`.
    """
    target = args.domain
    if target is None or scope not in (None, "session"):
        return args
    scope = scope or _scope_of(tx, target)
    may_be_title = scope in (None, "session") and not addresses.lookup(tx, target)
    session = titled(tx, target) if may_be_title else None
    if session:
        scope, target = "session", session.id
    if scope is None:
        raise Refusal(
            "not-found",
            _("No domain, session, team or project is called {name}.", name=repr(target)),
        )
    return args.model_copy(update={"scope": scope, "domain": target})


def session_called(tx: Transaction, name: str) -> Session:
    """Return the session that the person means by an id, a domain or a title, or else refuse."""
    if address := addresses.lookup(tx, name):
        return address.session
    if session := titled(tx, name) or titled(tx, name, include_archived=True):
        return session
    fact = _("No session or domain is called {name}.", name=repr(one_line(name, 80)))
    raise Refusal("unknown-session", with_advice(fact, _("See `switchboard status`.")))


def is_title(tx: Transaction, name: str) -> bool:
    """Return whether a session has this title, or a live team this name."""
    return any(teams.is_called(each, name) for each in teams.active(tx)) or bool(titled(tx, name))


def titled(tx: Transaction, title: str, *, include_archived: bool = False) -> Session | None:
    """Return the session with exactly this title, or None.

    If several have it, the ones that are live or paused are preferred. If that still leaves
    several, refuse.
    """
    wanted = fold(" ".join(title.split()))
    # Spacing may differ, so the search is for the longest word and the titles are compared here.
    longest_word = max(wanted.split(" "), key=len)
    found, _total = roster.search(
        tx, _TITLES_CONSIDERED, text=longest_word, include_archived=include_archived
    )
    same = [each for each in found if fold(" ".join((each.title or "").split())) == wanted]
    paused = Pauses(tx).by_scope_and_key
    live_or_paused = [each for each in same if each.live or ("session", each.id) in paused]
    same = live_or_paused or same
    if len(same) > 1:
        shown = [
            _(
                "{id} (in {project}, active {time})",
                id=short_id(each.id),
                project=each.project,
                time=clock.iso(each.active_at),
            )
            for each in same
        ]
        ids = some_of(shown, _NAMES_SHOWN)
        raise Refusal(
            "session-ambiguous",
            _("Several sessions are called {title}: {ids}.", title=repr(title), ids=ids),
        )
    return same[0] if same else None


def _scope_of(tx: Transaction, target: str) -> str | None:
    """Return whether a name is a domain's, a session's or a project's. Refuse if it is several."""
    name = ownership.normal(target)
    # A pause counts too, so that it can be lifted after what it is on has gone.
    scopes: set[str] = {scope for scope, key in Pauses(tx).by_scope_and_key if key == name}
    scopes.discard("team")  # Teams are looked up separately.
    if ownership.matching(tx, target):
        scopes.add("domain")
    elif addresses.lookup(tx, target):
        scopes.add("session")
    if roster.has_project(tx, name):
        scopes.add("project")
    if len(scopes) > 1:
        kinds = _(" and a ").join(_(scope) for scope in sorted(scopes))
        raise Refusal(
            "ambiguous",
            with_advice(
                _("{name} is a {kinds}.", name=repr(target), kinds=kinds),
                _("Say which, with the scope."),
            ),
        )
    return scopes.pop() if scopes else None


def answer(
    tx: Transaction, approval_id: str, allow: bool, place: approvals.Place, once: bool = False
) -> str:
    """Record the person's answer to a request. `place` is where they gave it, such as the board.

    If they approve a higher budget, it is raised here, so that needs no running dsh.
    """
    answered = approvals.decide(tx, approval_id, allow=allow, place=place, once=once)
    budget.apply_approved_raises(tx)
    if allow:
        return _("Allowed: {what}", what=answered.question)
    return _("Denied: {what}", what=answered.question)
