"""What a halt has been seen to do."""

from dataclasses import dataclass, field

from anyio import to_thread

from dsh_switchboard.host.holds import Finishing, JobOutcome
from dsh_switchboard.services.holds import interruptions, peer_jobs
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.holds.pauses import Pause, Pauses
from dsh_switchboard.services.hub.process import Process
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Store, Transaction

WAIT_SECONDS = 5


@dataclass(frozen=True)
class Effect:
    halt: Pause | None
    """None if it has been lifted meanwhile."""
    stopped: list[Session]
    finishing: list[tuple[Session, Finishing]]
    peers: list[Session]
    """MCP clients in its scope. How far each is stopped depends on its `client`."""
    unconfirmed: list[Process]
    out_of_reach: list[Process]
    """Those of `unconfirmed` that are on another machine, and dead, asleep or cut off."""
    jobs: list[tuple[Session, JobOutcome]] = field(default_factory=list)
    unseen_peers: list[Session] = field(default_factory=list)
    """Those of `peers` whose jobs cannot be listed, since they are on another machine."""


def unconfirmed(tx: Transaction, halt: Pause) -> list[Process]:
    """The hosts that live, or were at work when they were last heard, and lack the halt."""
    confirmed = processes.confirmed_halts(tx)
    silent = (each for each, _ in processes.silent(tx) if roster.was_at_work(tx, each.id))
    hosts = {each.id: each for each in (*processes.alive(tx), *silent) if each.home}
    return [each for each in hosts.values() if halt.halt_id not in confirmed[each.id]]


def effect_of(tx: Transaction, scope: str, key: str) -> Effect:
    halt = Pauses(tx).by_place.get((scope, key))
    if halt is None or not halt.halt:
        return Effect(None, [], [], [], [], [])
    live, rows, waited_for = roster.live(tx), interruptions.everything(tx), unconfirmed(tx, halt)
    holds, unsure = Holds(tx, live), {each.id for each in waited_for}
    living = {each.id for each in processes.alive(tx)}
    away = [each for each in waited_for if each.id not in living]
    effect = Effect(halt, [], [], [], waited_for, away)
    for session in live:
        if session.holder in unsure or not ((hold := holds.on(session)) and halt in hold.halts):
            continue
        if session.role == "peer":
            effect.peers.append(session)
        elif (row := rows.get(session.id)) and row.process == session.holder and row.finishing:
            effect.finishing.append((session, row.finishing))
        else:
            effect.stopped.append(session)
    outcomes = [JobOutcome.model_validate(each) for each in processes.noted_jobs(tx)]
    owners = roster.by_ids(tx, (each.session_id for each in outcomes))
    for job in outcomes:
        owner = owners.get(job.session_id)
        if (
            owner
            and owner.holder not in unsure
            and (hold := holds.on(owner))
            and halt in hold.halts
        ):
            effect.jobs.append((owner, job))
    return effect


async def wait(store: Store, halt: Pause, seconds: float) -> Effect:
    """The halt's effect, once every process has confirmed it or the time is up."""

    def confirmed(tx: Transaction) -> bool | None:
        now = Pauses(tx).by_place.get((halt.scope, halt.key))
        return now is None or not now.halt or not unconfirmed(tx, now) or None

    topics = (interruptions.TOPIC, "pauses")
    await store.wait_for(confirmed, *topics, seconds=seconds, recheck_seconds=0.5)
    effect = await store.read(effect_of, halt.scope, halt.key)
    for peer in (each for each in effect.peers if each.client):
        if (where := await store.read(peer_jobs.whereabouts, peer)) is None:
            effect.unseen_peers.append(peer)
            continue
        for label in await to_thread.run_sync(peer_jobs.commands, where):
            effect.jobs.append(
                (peer, JobOutcome(session_id=peer.id, label=label, is_suspended=False))
            )
    return effect
