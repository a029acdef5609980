"""Taking a run up again from the board: opening one that was done, and launching one that stopped.

The launch repeats the last order, which is what the person has agreed to, under the cap as it is
now. Unlike the run's command, it does not read the plan again, and retries nothing by itself.
"""

import anyio

from dsh_switchboard.admin.runs import detaching, folders, records
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core import language
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import in_words
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.run_rules import ending, final_review
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import caps
from dsh_switchboard.store import Transaction

# Another process that has the run's lock gets this long to start the run, or to be done with it.
_PATIENCE_SECONDS = 30
_POLL_SECONDS = 0.2


def require_can_go_on(snapshot: Snapshot) -> None:
    """Refuse unless a run could do more work from this machine."""
    tx, run, branch = snapshot.tx, snapshot.run, snapshot.branch
    if run is None or branch is None:
        why = _("The team {team} has ended.", team=snapshot.team.label)
    elif branch.machine != tx.machine:
        why = _("The run can go on only on {machine}.", machine=branch.machine)
    elif (latest := runs.latest(tx, run.key)) and latest.team != run.team:
        why = _("Its plan has been started afresh since.")
    elif not snapshot.has_branch:
        why = _(
            "Its branch {name} has been deleted, so more work needs a new run.", name=branch.name
        )
    elif snapshot.team.ended_at and not ending.is_done(snapshot):
        why = _needs_its_command(run)
    else:
        return
    raise Refusal("no-team", why)


def _needs_its_command(run: runs.Run) -> str:
    return _("Only its own command can go on with it: `{command}`.", command=run.command)


def _is_ending(snapshot: Snapshot) -> bool:
    return bool(snapshot.run and snapshot.team.ended_at and not snapshot.is_stopped_run)


async def let_it_end(hub: Hub, name: str) -> None:
    """Wait a while for a run that is done to remove its copies. Only then can it be opened."""

    def is_over(tx: Transaction) -> bool | None:
        return not _is_ending(Snapshot(tx, teams.named(tx, name))) or None

    await hub.store.wait_for(
        is_over, "roster", seconds=_PATIENCE_SECONDS, recheck_seconds=_POLL_SECONDS
    )


def open_again(snapshot: Snapshot) -> None:
    """Make a run that has ended live again, so that it can take a task. Nothing starts yet."""
    if _is_ending(snapshot):
        raise Refusal("already-running", _("The run is just ending. Try again in a moment."))
    if snapshot.team.ended_at:
        records.reopen(snapshot.tx, snapshot.team)
        runs.note_ending(snapshot.tx, snapshot.team.id, "stopped", None)


def order_to_go_on(snapshot: Snapshot, hub: Hub) -> Order:
    """Return the order that would launch a stopped run from this process, or refuse."""
    assert snapshot.run
    tx, team = snapshot.tx, snapshot.team
    require_can_go_on(snapshot)
    if team.ended_at or not _has_work(snapshot):
        raise Refusal(
            "no-team", _("It goes on when you retry a task or add one, under the same cap.")
        )
    if (cap := caps.find(tx, "team", team.id)) and cap.is_reached:
        raise Refusal("no-team", _("The run goes on once you raise its cap."))
    if snapshot.halt_on():
        raise Refusal("no-team", _("The run can go on once you lift the halt on it."))
    # A run's own dsh has hidden the person's keys, and takes all that it starts with it as it ends.
    if folders.served_by(hub.settings, hub.process.home):
        message = _("This page is served by another run. Go on from `switchboard board`.")
        raise Refusal("restricted", message)
    last = orders.find(folders.of(hub.settings, snapshot.run.key))
    if last is None or last.team != team.id:
        raise Refusal("not-found", _needs_its_command(snapshot.run))
    as_it_is_now = {
        "limit": records.limit_of(tx, team.id) or last.limit,
        "command": snapshot.run.command,
        "language": language.current(),
    }
    return last.model_copy(update={**as_it_is_now, "keeps_tasks": True, "moves_start": False})


def _has_work(snapshot: Snapshot) -> bool:
    is_left_to_finish = (
        snapshot.is_upstream_due or final_review.is_due(snapshot) or ending.is_done(snapshot)
    )
    return is_left_to_finish or bool(
        snapshot.taken or runs.ready_in_order(snapshot.tx, snapshot.team.id, 1)
    )


async def launch(hub: Hub, team_id: str) -> str:
    """Have a run go on in the background, unless it is running, and say what was seen."""

    def look(tx: Transaction) -> Order | None:
        snapshot = Snapshot(tx, teams.get(tx, team_id))
        return order_to_go_on(snapshot, hub) if snapshot.is_stopped_run else None

    with anyio.move_on_after(_PATIENCE_SECONDS) as waiting:
        while order := await hub.store.read(look):
            folder = folders.of(hub.settings, order.key)
            # The new process takes the run's lock only once it has loaded, so this one guards that.
            with folders.lock(folder / "launch") as is_ours:
                if is_ours and not folders.is_running(folder):
                    waiting.deadline = float("inf")
                    return await _start(hub, order)
            await anyio.sleep(_POLL_SECONDS)
        return _("The run is running.")
    raise Refusal(
        "already-running", _("Another command has the run just now. Try again in a moment.")
    )


async def _start(hub: Hub, order: Order) -> str:
    folder = folders.of(hub.settings, order.key)
    if await detaching.start(hub, folder, order, seconds=0) is None:
        run = await hub.store.read(runs.get, order.team)
        return " ".join([_("The run went on, and has ended again."), run.problem or ""]).rstrip()
    assert order.limit
    said = _(
        "The run goes on, under a cap of {size}.",
        size=in_words(order.limit.amount, order.limit.unit),
    )
    return (
        f"{said} {_('It pushes its branch at the end, as you had asked.')}"
        if order.target
        else said
    )
