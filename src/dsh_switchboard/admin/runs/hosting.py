"""What the sidecar of a run's own dsh does for that run: it starts it, and watches its agents.

Starting needs that dsh, for git in its sandbox and for its models. It is safe to do again, as
happens when the sidecar restarts. The scheduler and the jobs then do the rest, as for any team.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread

from dsh_switchboard.admin.runs import models, records, request
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _, speaking
from dsh_switchboard.features.teams import branches, members, plan_files
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.run_rules import staffing
from dsh_switchboard.features.teams.run_rules.watchdog import Watchdog
from dsh_switchboard.features.teams.runs import Step
from dsh_switchboard.features.teams.scheduler import starts
from dsh_switchboard.features.teams.tools import run as run_tools
from dsh_switchboard.host.sessions import HostStarted, SessionUnloaded
from dsh_switchboard.services.agents import drivers
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.hub.supervision import ungrouped
from dsh_switchboard.services.landing import opening
from dsh_switchboard.services.mail import posting
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.workspaces import repository
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.store import Transaction

logger = logging.getLogger(__name__)

TOOLS = run_tools.TOOLS
"""The only tools of ours that a run's dsh offers."""


@asynccontextmanager
async def serving(hub: Hub, folder: Path) -> AsyncIterator[None]:
    """Carry out the order in a run's folder as soon as dsh has started, and watch the agents."""
    with ungrouped():
        async with anyio.create_task_group() as background:

            async def on_host_started(_event: HostStarted) -> None:
                sessions = await hub.store.read(roster.at_home_in, hub.process)
                await hub.store.write(_retire, [each.id for each in sessions if not each.live])
                background.start_soon(_carry_out, hub, folder)

            async def on_unloaded(event: SessionUnloaded) -> None:
                await hub.store.write(_retire, [event.session_id])

            hub.events.on(SessionUnloaded, on_unloaded)
            hub.events.on(HostStarted, on_host_started)
            Watchdog(hub, background)
            yield
            background.cancel_scope.cancel()


def _retire(tx: Transaction, unloaded: list[SessionId]) -> None:
    """Mark the agents that have been dismissed as gone, so that nobody lists or mails them."""
    for session_id in unloaded:
        if members.of_session(tx, session_id) is None:
            roster.mark_gone(tx, session_id)
            posting.fail_for_gone_session(tx, session_id)


def _for_the_terminal(hub: Hub, order: Order | None) -> AbstractContextManager[None]:
    """Speak the language of the command that waits for this process's refusal.

    No write may happen within it, and no task begin, since that would inherit the language.
    """
    return speaking((order and order.language) or hub.settings.language)


async def _carry_out(hub: Hub, folder: Path) -> None:
    order = None
    try:
        order = orders.find(folder)
        assert order
        await start(hub, order)
    except SwitchboardError as error:
        orders.refuse(folder, Refusal(error.reason, error.message))
    except Exception as error:
        logger.exception("run=%s did not start", folder.name)
        with _for_the_terminal(hub, order):
            message = _(
                "Switchboard failed with {error}. See switchboard.log.", error=type(error).__name__
            )
        orders.refuse(folder, Refusal("internal-error", message))


async def start(hub: Hub, order: Order) -> None:
    """Form a run's team, or take over the last launch's, or refuse before anything is spent."""
    with _for_the_terminal(hub, order):
        order = await _checked(hub, order)
    if await hub.store.read(teams.exists, order.team):
        await _take_over(hub, order)
    else:
        await _form(hub, order)


async def _checked(hub: Hub, order: Order) -> Order:
    """Check the sandbox and the models, and return the order with dsh's names for those."""
    if not await hub.host.commands.can_confine():
        message = _(
            "Agents need dsh's sandbox, which does not work here. On Linux, install bubblewrap. "
            "If it is installed, `switchboard doctor` says what is wrong."
        )
        raise Refusal("sandbox-unavailable", message)
    if order.plan is None:  # A planner has no copy, whose sandbox would hide these.
        top = Path(order.directory)
        hidden = repository.credential_files(await to_thread.run_sync(GitConfig.read, top), top)
        await hub.host.agents.hide(order.team, [*hidden, *filter(None, [order.guard.holdout])])
    roles = dict(order.rules.roles)
    for name, role in request.roles_in_use(order).items():
        first, *dearer = [await _usable(hub, step) for step in role.steps]
        roles[name] = role.model_copy(update={**dict(first), "dearer": dearer})
    return order.model_copy(update={"rules": order.rules.model_copy(update={"roles": roles})})


async def _usable(hub: Hub, step: Step) -> Step:
    """Have dsh check its own routes, and correct their letter case. The clients' are checked."""
    first, *others = [
        await models.require_usable(hub.host, route) if route.agent == "dsh" else route
        for route in step.routes
    ]
    return Step(route=first, fallbacks=others)


async def _form(hub: Hub, order: Order) -> None:
    branch = None
    if order.plan:
        with _for_the_terminal(hub, order):
            branch, _notes = await opening.open_branch(
                hub.host.commands,
                Path(order.directory),
                branch_id=order.team,
                title=order.name,
                machine=hub.settings.machine_name,
                base=order.base,
                setup=order.setup,
                window=order.window,
                guard=order.guard,
                names_in_use={*await hub.store.read(branches.open_names), *order.names_taken},
            )
            await to_thread.run_sync(plan_files.write, branch, order.plan)
    await hub.store.write(records.create, hub, order, branch)


async def _take_over(hub: Hub, order: Order) -> None:
    """Load the agents that the last launch left, and then become the team's scheduler."""
    team = await hub.store.read(teams.get, order.team)
    if team.process == hub.process.id:
        return  # Only the sidecar has restarted.
    if order.plan:
        branch = await hub.store.read(branches.get, team.id)
        with _for_the_terminal(hub, order):
            await to_thread.run_sync(plan_files.write, branch, order.plan)
            if order.moves_start and branch.head == branch.base:
                branch = await opening.move_start(hub.host.commands, branch, order.base)
            branch = await opening.look_again(hub.host.commands, branch)
        await hub.store.write(branches.set_start, branch)
    await hub.store.write(records.use_models, team, order.rules)
    for member in (await hub.store.read(members.of_team, team)).values():
        if member.rights and not member.reserved_by and not await _resumes(hub, member):
            await hub.store.write(partial(_replace, lost=member))
    await hub.store.write(teams.set_process, team, hub.process.id)


async def _resumes(hub: Hub, member: Member) -> bool:
    """Load an agent's session, unless it is lost or the person has now chosen another program."""
    assert member.rights
    if member.summons is None:  # It has not begun, and the plan in its instructions may be old.
        return False
    if drivers.agent_of(hub, member.session) != member.rights.route.agent:
        return False
    try:
        driver = drivers.for_route(hub, member.rights.route, parent=None)
        await driver.resume(member.session, member.rights)
    except Refusal as refusal:
        logger.warning("run=%s agent=%s lost=%s", member.team, member.key, refusal.reason)
        return False
    return True


def _replace(tx: Transaction, lost: Member) -> None:
    if lost.duty == "review":
        staffing.dismiss(Snapshot(tx, teams.get(tx, lost.team)), lost)
    else:
        starts.replace_lost_session(tx, lost)
