"""What the sidecar of a run's own dsh does for that run: it starts it, and watches its agents.

Starting needs that dsh, for git in its sandbox and for its models. It is safe to do again, as
happens when the sidecar restarts. The scheduler and the jobs then do the rest, as for any team.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio

from dsh_switchboard.admin.runs import models, records, request
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.features.teams import branches, members, plan_files
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.forming import new_team
from dsh_switchboard.features.teams.forming.sponsors import Person
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import staffing
from dsh_switchboard.features.teams.run_rules.watchdog import Watchdog
from dsh_switchboard.features.teams.runs import DEVELOPER
from dsh_switchboard.features.teams.scheduler import starts
from dsh_switchboard.features.teams.tools import run as run_tools
from dsh_switchboard.host.agents import Rights
from dsh_switchboard.host.sessions import HostStarted
from dsh_switchboard.services.agents import dsh
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.hub.supervision import ungrouped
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
                background.start_soon(_carry_out, hub, folder)

            hub.events.on(HostStarted, on_host_started)
            Watchdog(hub, background)
            yield
            background.cancel_scope.cancel()


async def _carry_out(hub: Hub, folder: Path) -> None:
    try:
        order = orders.find(folder)
        assert order
        await start(hub, order)
    except SwitchboardError as error:
        orders.refuse(folder, Refusal(error.reason, error.message))
    except Exception as error:
        logger.exception("run=%s did not start", folder.name)
        message = f"Switchboard failed with {type(error).__name__}. See switchboard.log."
        orders.refuse(folder, Refusal("internal-error", message))


async def start(hub: Hub, order: Order) -> None:
    """Form a run's team, or take over the last launch's, or refuse before anything is spent."""
    if not await hub.host.commands.can_confine():
        message = (
            "Agents need dsh's sandbox, which does not work here. On Linux, install bubblewrap."
        )
        raise Refusal("sandbox-unavailable", message)
    roles = dict(order.rules.roles)
    for name, route in request.roles_in_use(order).items():
        as_dsh_spells_it = await models.require_usable(hub.host, route)
        roles[name] = roles[name].model_copy(update={"route": as_dsh_spells_it})
    order = order.model_copy(update={"rules": order.rules.model_copy(update={"roles": roles})})
    if await hub.store.read(teams.exists, order.team):
        await _take_over(hub, order)
    else:
        await _form(hub, order)


def _write_plan_files(tx: Transaction, order: Order) -> None:
    if order.plan:
        plan_files.write(branches.get(tx, order.team), order.plan)


async def _form(hub: Hub, order: Order) -> None:
    def complete(tx: Transaction, team: Team) -> None:
        records.complete_new(tx, team, order)
        _write_plan_files(tx, order)

    rights = Rights(route=order.rules.role(DEVELOPER).route, sandbox="workspace-write")
    wanted = new_team.Description(
        id=order.team,
        name=order.name,
        checks=[request.as_check(command) for command in order.checks],
        isolate=order.plan is not None,
        setup=order.setup,
    )
    await new_team.form(Person(hub, hub.process.id, order.directory, rights), wanted, complete)


async def _take_over(hub: Hub, order: Order) -> None:
    """Load the agents that the last launch left, and then become the team's scheduler."""
    await hub.store.read(_write_plan_files, order)
    team = await hub.store.read(teams.get, order.team)
    if team.process == hub.process.id:
        return  # Only the sidecar has restarted.
    await hub.store.write(records.use_models, team, order.rules)
    for member in (await hub.store.read(members.of_team, team)).values():
        if member.rights and not member.reserved_by:
            try:
                await dsh.driver(hub, parent=None).resume(member.session, member.rights)
            except Refusal as refusal:
                logger.warning("run=%s agent=%s lost=%s", team.id, member.key, refusal.reason)
                await hub.store.write(partial(_replace, lost=member))
    await hub.store.write(teams.set_process, team, hub.process.id)


def _replace(tx: Transaction, lost: Member) -> None:
    if lost.duty == "review":
        staffing.dismiss(Snapshot(tx, teams.get(tx, lost.team)), lost)
    else:
        starts.replace_lost_session(tx, lost)
