"""The tools that create a team, take it over and end it."""

from typing import Annotated

from anyio import to_thread
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, Note, at_most
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import NANOS_PER_DOLLAR
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import one_line
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import controls, members, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import (
    stopping,
)
from dsh_switchboard.features.teams.forming import from_plan, new_team, project_defaults
from dsh_switchboard.features.teams.forming.captain import Captain
from dsh_switchboard.features.teams.forming.new_team import Description, Formed
from dsh_switchboard.features.teams.forming.planning import NewTask
from dsh_switchboard.features.teams.forming.recruiting import Joined, Recruit
from dsh_switchboard.features.teams.jobs import closing
from dsh_switchboard.features.teams.members import CAPTAIN, LIMIT
from dsh_switchboard.features.teams.notices import briefs
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tools import changes
from dsh_switchboard.features.teams.tools.members import Result, results_of
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.checks.limits import CHECKS_LIMIT
from dsh_switchboard.services.checks.new_checks import NewCheck
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.hub.lean_profile import Brevity
from dsh_switchboard.services.plans import PlanTask
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_TASKS_AT_CREATION = 500


class Create(Brevity):
    name: Annotated[Name, at_most(64)]
    goal: Note | None = None
    members: list[Recruit] = Field([], max_length=LIMIT)
    tasks: list[NewTask] = Field([], max_length=_TASKS_AT_CREATION, description="Named t1, t2...")
    plan_file: Name | None = Field(None, description="Replaces tasks.")
    budget_tokens: int | None = Field(None, ge=1, le=10**15, description="In all.")
    budget_usd: float | None = Field(None, ge=0.000001, le=10**6, description="In all.")
    checks: list[NewCheck] = Field([], max_length=CHECKS_LIMIT, description="For every task.")
    isolate: bool = Field(False, description="For code: a git copy each, merged to a branch.")
    setup: Note | None = Field(None, description="Installs what a copy needs.")


class Created(Receipt):
    team: dict[str, object]
    member_results: list[Result] | None = None
    task_results: list[Result] | None = None
    note: str = "Tasks are handed out for you. End your turn: you are woken when you are needed."


@tool(TOP_LEVEL_AND_PEERS)
async def team_create(call: Call, args: Create) -> Created:
    """ "Form a team to do this." You are woken when needed.
    See the agent-teamwork skill."""
    if args.budget_tokens and args.budget_usd:
        raise Refusal("invalid-argument", "Give budgetUsd or budgetTokens, and not both.")
    if args.plan_file and args.tasks:
        message = "Give planFile or tasks, and not both. team_create_task adds more tasks later."
        raise Refusal("invalid-argument", message)
    wanted = Description(
        name=args.name,
        goal=args.goal or "",
        members=args.members,
        tasks=args.tasks,
        budget=round(args.budget_usd * NANOS_PER_DOLLAR) if args.budget_usd else args.budget_tokens,
        budget_unit="usd" if args.budget_usd else "tokens",
        checks=args.checks,
        isolate=args.isolate,
        setup=args.setup,
    )
    if not args.plan_file and (changed := await changes.ask_and_apply(call, wanted)):
        team, note = changed
        return Created(
            team=await call.store.read(_describe, team.id, args.is_brief(call)), note=note
        )
    wanted, about_project = await project_defaults.for_team(call, wanted)
    planned: list[PlanTask] = []
    about_plan = None
    if args.plan_file:
        plan = await from_plan.read(call, args.plan_file)
        wanted, planned, about_plan = await to_thread.run_sync(from_plan.fill_in, wanted, plan)
    formed = await new_team.form(Captain(call), wanted)
    receipt = Created(team=await call.store.read(_describe, formed.team.id, args.is_brief(call)))
    advice = _about_missing_members(args.members, formed)
    advice = " ".join(filter(None, [advice, formed.about_start])) or receipt.note
    receipt.note = " ".join(filter(None, [*formed.notes, about_project, about_plan, advice]))
    if args.members:
        receipt.member_results = results_of(args.members, formed.members)
    if formed.tasks:
        receipt.task_results = [{"ok": True, "taskId": task.id} for task in formed.tasks]
        for result, task in zip(receipt.task_results, planned, strict=False):
            result["planId"] = task.id
    return receipt


def _about_missing_members(recruits: list[Recruit], formed: Formed) -> str | None:
    """Say what the captain must do before it ends its turn, if some members did not start."""
    missing = []
    present = {CAPTAIN}
    for recruit, outcome in zip(recruits, formed.members, strict=True):
        if isinstance(outcome, Joined):
            present.add(outcome.member.key)
        else:
            missing.append(recruit.member_id)
    if not missing:
        return None
    sentences = [
        f"The team exists, but these members did not start: {one_line(', '.join(missing), 800)}.",
        "memberResults says why.",
    ]
    if stuck := [task for task in formed.tasks if task.assignee and task.assignee not in present]:
        sentences.append(f"Their tasks ({len(stuck)}) are kept, and are stuck as no-member.")
    if reviews := [task for task in formed.tasks if task.reviewer and task.reviewer not in present]:
        sentences.append(f"Their reviews ({len(reviews)}) fall to you until they join.")
    sentences.append(
        "Before you rest, add them with team_add_member, give their tasks to others with "
        "team_update_task, or tell the person what is missing."
    )
    return " ".join(sentences)


def _describe(tx: Transaction, team_id: str, brief: bool) -> dict[str, object]:
    """Return the `team` of the receipt. A brief one has only the names."""
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    team = snapshot.team
    names: dict[str, object] = {"teamId": team.id, "name": team.name}
    if snapshot.branch:
        names["branch"] = snapshot.branch.name
    if brief:
        return names
    tokens, _members = views.spending(snapshot)
    shown = views.task_rows(snapshot, views.most_telling(snapshot))
    return names | {
        "goal": team.goal,
        "captain": team.captain,
        "members": [
            {
                "id": each.name,
                "sessionId": each.session,
                "role": each.role,
                "createdAt": each.created_at,
            }
            for each in snapshot.workers
        ],
        "tasks": shown,
        "tasksLeftOut": team.task_count - len(shown),
        "nextTask": team.next_task,
        "createdAt": team.created_at,
        "budgetTokens": tokens.budget,
        "budgetUsd": tokens.budget_usd,
    }


class Deleted(Receipt):
    archived: str
    """The id of the team that has ended."""
    name: str
    not_stopped: list[SessionId]
    note: str


@tool(TOP_LEVEL_AND_PEERS)
async def team_delete(call: Call, args: Arguments) -> Deleted:
    """ "End my team." Stops its members, and cancels open tasks."""

    def end(tx: Transaction) -> tuple[Team, list[SessionId]]:
        team, captain = members.led_by(tx, call.session_id)
        return team, controls.end(tx, team, captain.actor)

    team, to_stop = await call.store.write(end)
    running, error = await stopping.wait_until_stopped(call.hub, team.id, to_stop)
    note = "The team is archived and its members are stopped."
    if error:
        note = f"The team is archived, but dsh said: {error.message}"
    elif running:
        note = "The team is archived. Those in notStopped are still being stopped."
    try:
        about_branch = await closing.wait_until_removed(call.hub, team.id)
    except OutcomeUnknown as unfinished:
        about_branch = unfinished.message
    if about_branch:
        note += f" {about_branch}"
    return Deleted(archived=team.id, name=team.name, not_stopped=running, note=note)


def _need_to_take_over(snapshot: Snapshot) -> Need:
    """Return what the person is asked to allow, which holds only under the present captain.

    This names the members' models and sandboxes, since the caller gains the use of them, and they
    may be dearer or wider than its own.
    """
    team, session = snapshot.team, snapshot.captains_session
    rights = [member.rights for member in snapshot.workers if member.rights]
    kinds = sorted({(each.route.model, each.sandbox) for each in rights})

    def describe() -> str:
        leader = one_line(session.name, 80) if session else team.captain or _("the person")
        about = {"name": team.name, "id": team.id, "leader": leader}
        text = _("take over the team {name} ({id}) from {leader}", **about)
        if not kinds:
            return text
        uses = (_("{model} with {sandbox}", model=model, sandbox=box) for model, box in kinds)
        return _("{text}, and direct its members on {uses}", text=text, uses=", ".join(uses))

    return Need("take_over", [team.id, team.captain, kinds], describe)


class TakeOver(Arguments):
    team: Name = Field(description="Its name or id.")


class TakenOver(Receipt):
    team_id: str
    name: str
    brief: str


@tool(TOP_LEVEL_AND_PEERS)
async def team_take_over(call: Call, args: TakeOver) -> TakenOver:
    """ "Take over that team" as its captain. Asks the person."""

    def look(tx: Transaction) -> tuple[Team, Need]:
        team = teams.live_named(tx, args.team)
        controls.require_fit_to_lead(tx, team, roster.get(tx, call.session_id))
        return team, _need_to_take_over(Snapshot(tx, team))

    def take(tx: Transaction) -> TakenOver:
        team, me = teams.live_named(tx, as_asked.id), roster.get(tx, call.session_id)
        if team.captain not in (me.id, as_asked.captain):
            raise Refusal("denied", "The team has changed hands meanwhile. Ask again if need be.")
        if team.captain != me.id:
            controls.hand_over(tx, team, Captain(call).actor, me)
        brief = briefs.for_new_captain(Snapshot(tx, team))
        return TakenOver(team_id=team.id, name=team.name, brief=brief)

    as_asked, need = await call.store.read(look)
    if as_asked.captain != call.session_id:
        await call.store.read(pauses.require_unpaused, call.session_id)
        await authorize(call, need)
    return await call.store.write(take)
