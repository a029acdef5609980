"""Waiting for every dsh to confirm a halt, and reporting what each said of it.

A halt's receipt is made from this, so that it claims only what was seen to stop.
"""

from dataclasses import dataclass, field

from anyio import to_thread

from dsh_switchboard.core.process import Process
from dsh_switchboard.host.holds import Finishing, JobOutcome
from dsh_switchboard.services.holds import interruptions, peer_jobs
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.holds.pauses import Pause, Pauses
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Store, Transaction

WAIT_SECONDS = 5
"""How long a person's command waits for the confirmations."""


@dataclass(frozen=True)
class Effect:
    """What one halt is known to have done."""

    halt: Pause | None
    """The halt, or None if it has been lifted meanwhile."""
    stopped: list[Session] = field(default_factory=list)
    finishing: list[tuple[Session, Finishing]] = field(default_factory=list)
    """The sessions that have yet to stop, each with what it is finishing: a request or a tool."""
    peers: list[Session] = field(default_factory=list)
    """The MCP clients in the halt's scope. How far each is stopped depends on its `client`."""
    unconfirmed: list[Process] = field(default_factory=list)
    """The processes that have not confirmed the halt. Their sessions are in no other list."""
    out_of_reach: list[Process] = field(default_factory=list)
    """The unconfirmed processes that are on another machine, and dead, asleep or cut off."""
    jobs: list[tuple[Session, JobOutcome]] = field(default_factory=list)
    """The background jobs in the halt's scope, each with its session and if it was suspended."""
    unseen_peers: list[Session] = field(default_factory=list)
    """The peers whose commands cannot be listed, since they are on another machine."""


def unconfirmed(tx: Transaction, halt: Pause) -> list[Process]:
    """Return each dsh that should have confirmed a halt and has not.

    That includes one that has gone silent, if it had a turn open when it was last heard from.
    """
    confirmed = processes.confirmed_halts(tx)
    silent = (each for each, _ in processes.silent(tx) if roster.was_at_work(tx, each.id))
    # Only a dsh has a home. A frozen one can be both alive and silent, so they are merged by id.
    hosts = {each.id: each for each in (*processes.alive(tx), *silent) if each.home}
    return [each for each in hosts.values() if halt.halt_id not in confirmed[each.id]]


def effect_of(tx: Transaction, scope: str, key: str) -> Effect:
    """Return what the halt on a scope and key has done so far."""
    halt = Pauses(tx).by_scope_and_key.get((scope, key))
    if halt is None or not halt.halt:
        return Effect(None)
    live = roster.live(tx)
    holds = Holds(tx, live)
    waited_for = unconfirmed(tx, halt)
    unconfirmed_ids = {process.id for process in waited_for}
    living_ids = {process.id for process in processes.alive(tx)}
    out_of_reach = [process for process in waited_for if process.id not in living_ids]

    def is_known_to_be_halted(session: Session) -> bool:
        if session.holder in unconfirmed_ids:
            return False
        hold = holds.on(session)
        return hold is not None and halt in hold.halts

    effect = Effect(halt, unconfirmed=waited_for, out_of_reach=out_of_reach)
    interrupted = interruptions.everything(tx)
    for session in filter(is_known_to_be_halted, live):
        row = interrupted.get(session.id)
        if session.role == "peer":
            effect.peers.append(session)
        elif row and row.process == session.holder and row.finishing:
            effect.finishing.append((session, row.finishing))
        else:
            effect.stopped.append(session)
    outcomes = [JobOutcome.model_validate(each) for each in processes.noted_jobs(tx)]
    owners = roster.by_ids(tx, (each.session_id for each in outcomes))
    for job in outcomes:
        owner = owners.get(job.session_id)
        if owner and is_known_to_be_halted(owner):
            effect.jobs.append((owner, job))
    return effect


async def wait(store: Store, halt: Pause, seconds: float) -> Effect:
    """Return the halt's effect, once every dsh has confirmed it or the time is up."""

    def confirmed(tx: Transaction) -> bool | None:
        current = Pauses(tx).by_scope_and_key.get((halt.scope, halt.key))
        if current and current.halt and unconfirmed(tx, current):
            return None  # `wait_for` waits on for as long as it gets None.
        return True

    topics = (interruptions.TOPIC, "pauses")
    await store.wait_for(confirmed, *topics, seconds=seconds, recheck_seconds=0.5)
    effect = await store.read(effect_of, halt.scope, halt.key)
    # A halt does not suspend a peer's shell commands, so they are listed as still running.
    peers_with_hooks = [each for each in effect.peers if each.client]
    for peer in peers_with_hooks:
        where = await store.read(peer_jobs.whereabouts, peer)
        if where is None:
            effect.unseen_peers.append(peer)
            continue
        for label in await to_thread.run_sync(peer_jobs.commands, where):
            effect.jobs.append(
                (peer, JobOutcome(session_id=peer.id, label=label, is_suspended=False))
            )
    return effect
