"""The tool with which a captain adds a task."""

from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.forming import planning
from dsh_switchboard.features.teams.forming.captain import Captain
from dsh_switchboard.features.teams.forming.planning import NewTask
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.checks.new_checks import Origin
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction


class Added(Receipt):
    task_id: str
    team_name: str
    existed: bool | None = None
    """Whether an identical call had made this task already, so that none was added."""


async def require_not_planning(call: Call) -> None:
    """Refuse a call by which a captain in plan mode would have its members change files."""

    def leads_members_that_may_write(tx: Transaction) -> bool:
        team, caller = members.require(tx, call.session_id)
        if not caller.is_captain:
            return False
        workers = [each for each in members.of_team(tx, team).values() if not each.is_captain]
        # A guest's rights are not recorded, so it may be able to write.
        return any(each.rights is None or each.rights.sandbox != "read-only" for each in workers)

    if call.role == "session" and await call.store.read(leads_members_that_may_write):
        await delegation.require_not_planning(call)


@tool(TOP_LEVEL_AND_PEERS)
async def team_create_task(call: Call, args: NewTask) -> Added:
    """ "Give my team another task." """

    # This refuses any caller but a captain, before the person can be asked about its checks.
    await call.store.read(members.led_by, call.session_id)
    await require_not_planning(call)
    origin = await Origin.of(args.checks, call.cwd, Captain(call).author_of)

    def create(tx: Transaction) -> Added:
        team, captain = members.led_by(tx, call.session_id)
        draft = planning.draft(tx, team, args, members.of_team(tx, team), origin)
        if twin := tasks.open_twin(tx, team, draft.task.fingerprint):
            return Added(task_id=twin.id, team_name=team.name, existed=True)
        task = planning.add(tx, team, captain.actor, draft)
        return Added(task_id=task.id, team_name=team.name)

    return await call.store.write(create)
