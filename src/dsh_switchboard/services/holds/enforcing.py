"""Sending the holds to this process's dsh, and saving what it reports back.

`push` sends the orders to the shim's gate. The gate answers with a report of who has stopped and
which model requests have been made. `sync` pushes and then saves that report. A background task
syncs after each change to a pause, a cap, a budget or the list of sessions.
"""

from anyio import to_thread

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import PERSON, SessionId
from dsh_switchboard.core.language import speaking
from dsh_switchboard.host.holds import HoldsChanged, JobOutcome, Orders, Report, TurnCapsChanged
from dsh_switchboard.host.sessions import Connected, HostStarted, SessionLoaded, TurnEnded
from dsh_switchboard.services import audit
from dsh_switchboard.services.holds import (
    applied,
    background_jobs,
    interruptions,
    orders,
    pauses,
    turn_caps_sync,
)
from dsh_switchboard.services.holds.applied import Applied
from dsh_switchboard.services.holds.pauses import Pause
from dsh_switchboard.services.hub import Feature, Hub
from dsh_switchboard.services.money import (
    budgets,
    caps,
    config_watcher,
    journal,
    meter,
    orphaned_journals,
)
from dsh_switchboard.services.money.meter import Priced
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction

SAVED = "halt-saved"
"""The topic that says, in this process alone, that a write of its unsaved halts was tried."""

_RECHECK_SECONDS = 30


def put(tx: Transaction, pause: Pause, by: SessionId) -> None:
    """Set a pause or a halt, and note it in the audit log."""
    pauses.put(tx, pause)
    detail = f"{pause.scope} {pause.key}" + (f": {pause.note}" if pause.note else "")
    audit.record(tx, by, "halted" if pause.halt else "paused", detail)
    if pause.halt:
        interruptions.expect(tx)


async def push(hub: Hub) -> tuple[Orders, Report]:
    """Send the holds in force to the gate, and return those orders with the gate's report.

    This also suspends or continues background jobs to match. A store that is down lifts no hold.
    """
    # A chat shows a notice again when its text changes, so the language must not be the caller's.
    with speaking("en"):
        return await _push(hub)


async def _push(hub: Hub) -> tuple[Orders, Report]:
    state = hub.get(Applied)
    in_dsh = hub.process.home is not None
    async with state.pushing:
        if state.orders is None and in_dsh:
            # This sidecar has just started, and takes over the orders that the shim has kept.
            state.orders = await hub.host.holds.orders()
            state.unsaved += [Pause.from_shim(each) for each in state.orders.unsaved]
        last = state.orders
        unsaved = list(state.unsaved)
        try:
            current = await hub.store.read(orders.for_process, hub.process.id, unsaved)
        except SwitchboardError:
            # With the store down, the gate keeps its last orders. New ones are needed only to add
            # or lift a halt that is held in memory.
            if last is None or not (unsaved or last.unsaved):
                raise
            current = orders.without_store(last, unsaved)
        report = await _apply(hub, current) if in_dsh else Report()
        halts_and_jobs = (_halt_ids(current), report.jobs)
        if in_dsh and halts_and_jobs != state.jobs_seen:
            state.job_outcomes = await to_thread.run_sync(
                background_jobs.suspend_only, hub.settings.home, hub.process.id, report.jobs
            )
            state.jobs_seen = halts_and_jobs
        if last is None or orders.without_sidecar(last) != orders.without_sidecar(current):
            await to_thread.run_sync(
                orders.leave_for_next_start, hub.settings.home, orders.without_sidecar(current)
            )
        state.orders = current
    return current, report


async def _apply(hub: Hub, sent: Orders) -> Report:
    """Send orders with the prices that the gate needs, and send them again if it asks for more."""
    routes = hub.get(Applied).routes
    price_list = {}
    if routes:
        price_list = await to_thread.run_sync(
            orders.price_list, hub.settings, list(routes), hub.config.problem
        )
    report = await hub.host.holds.apply(sent.model_copy(update={"prices": price_list}))
    if routes.issuperset(report.routes):
        return report
    routes.update(report.routes)
    return await _apply(hub, sent)


def _halt_ids(sent: Orders) -> list[str]:
    return [halt.id for halt in sent.halts]


async def sync(hub: Hub) -> None:
    """Push the holds, and save the report if it has news: confirmations, stops or requests."""
    state = hub.get(Applied)
    async with state.saving:
        sent, report = await push(hub)
        unsaved = [Pause.from_shim(each) for each in sent.unsaved]
        outcomes = state.job_outcomes
        confirmed = (_halt_ids(sent), report.stopped, outcomes)
        has_news = unsaved or report.charges or report.cut_off or confirmed != state.confirmed
        if not has_news:
            return
        priced = await journal.priced(hub.settings, report.charges)
        try:
            await hub.store.write(_save, hub, sent, report, priced, outcomes)
            state.unsaved = [each for each in state.unsaved if each not in unsaved]
            state.confirmed = confirmed
            if report.charges:
                # This causes another push, which tells the shim to drop the charges now saved.
                hub.store.feed.publish([budgets.TOPIC])
        except SwitchboardError as error:
            state.failure = error
            raise
        finally:
            hub.store.feed.publish([SAVED])


def _save(
    tx: Transaction,
    hub: Hub,
    sent: Orders,
    report: Report,
    priced: list[Priced],
    outcomes: list[JobOutcome],
) -> None:
    """Save the gate's report, and any halts that the store lacks, in one transaction."""
    process = hub.process.id
    for each in sent.unsaved:
        put(tx, Pause.from_shim(each), PERSON)
    # A commit whose outcome was unknown may have saved some of the journal already.
    last_saved = processes.saved_journal(tx, process)
    charges = [each for each in priced if each.charge.serial > last_saved]
    cut_off = [each for each in report.cut_off if each.serial > last_saved]
    for charge in charges:
        meter.record(tx, charge)
    caps_of_lost_turns: dict[SessionId, list[str]] = {}
    for turn in cut_off:
        caps_of_lost_turns.setdefault(turn.session_id, []).extend(turn.caps)
    interruptions.record(
        tx,
        process,
        report.stopped,
        cut_off=list(caps_of_lost_turns),
        caps_of_lost=caps_of_lost_turns,
    )
    hub.get(Applied).release(tx)
    serials = [
        last_saved,
        *(each.charge.serial for each in charges),
        *(each.serial for each in cut_off),
    ]
    processes.confirm(tx, process, _halt_ids(sent), max(serials))
    processes.note_jobs(tx, process, [each.model_dump() for each in outcomes])
    tx.notify(interruptions.TOPIC)


async def _keep_syncing(hub: Hub) -> None:
    """Sync after each change that may start or end a hold, for as long as the process runs."""
    if hub.process.home is None:
        return
    with hub.store.feed.subscribe("pauses", "domains", "roster", budgets.TOPIC) as changes:
        last_held = None
        while True:
            await sync(hub)
            if await hub.store.read(interruptions.ended):
                await hub.store.write(hub.get(Applied).release)
            held = _halts_and_used_up_limits(hub.get(Applied).orders)
            if held != last_held:
                hub.store.feed.publish([applied.TOPIC])
            last_held = held
            await changes.wait(await hub.store.read(caps.seconds_to_recheck))


async def _tidy_up_after_others(hub: Hub) -> None:
    """Count the unsaved requests, and release the suspended jobs, of each dsh that has ended."""
    await orphaned_journals.adopt(hub.settings, hub.store, hub.process.id)
    await background_jobs.release_orphans(hub.settings.home, hub.store, hub.process.id)


async def _keep_tidying_up(hub: Hub) -> None:
    """Tidy up after ended processes whenever the list of sessions or the pauses change.

    This is a task apart from `_keep_syncing`, so that it never delays a halt.
    """
    if hub.process.home is None:
        return
    with hub.store.feed.subscribe("roster", "pauses") as changes:
        while True:
            await changes.wait(_RECHECK_SECONDS)
            await _tidy_up_after_others(hub)


def _halts_and_used_up_limits(sent: Orders | None) -> object:
    """Return the halts and the used-up limits in some orders, to compare with earlier ones."""
    if sent is None:
        return None
    used_up = [each.id for each in sent.allowances if each.left is not None and each.left <= 0]
    return sent.halts, used_up


async def _connected(hub: Hub, event: Connected) -> None:
    """Push the holds, but save nothing.

    dsh waits for this handler, and a store that can be read may still be locked against writes.
    """
    await push(hub)


async def _sync_now(hub: Hub, event: HoldsChanged) -> None:
    await sync(hub)


async def _started(hub: Hub, event: HostStarted) -> None:
    await _tidy_up_after_others(hub)
    await sync(hub)
    await turn_caps_sync.catch_up(hub)


async def _turn_ended(hub: Hub, event: TurnEnded) -> None:
    """Save the gate's report at once when the person presses Stop.

    The report may name a lost turn of that session. `mail.carry_on` handles the same event next,
    and must find that turn in the store in order to keep it from being restarted.
    """
    if event.outcome == "stopped":
        await sync(hub)


SERVICE = Feature(
    handlers={
        Connected: _connected,
        HostStarted: _started,
        HoldsChanged: _sync_now,
        TurnEnded: _turn_ended,
        TurnCapsChanged: turn_caps_sync.turn_changed,
        SessionLoaded: turn_caps_sync.session_loaded,
    },
    tasks=[_keep_syncing, _keep_tidying_up, config_watcher.follow],
)
