"""The tools that create a team, take it over and end it."""

from typing import Annotated

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, Note, at_most
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal
from dsh_switchboard.core.ids import SessionId, new_id
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold, one_line
from dsh_switchboard.core.tools import TOP_LEVEL_AND_PEERS, tool
from dsh_switchboard.features.teams import branches, controls, members, views
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import budget
from dsh_switchboard.features.teams.forming import plan_check
from dsh_switchboard.features.teams.forming.recruiting import Recruit
from dsh_switchboard.features.teams.jobs import closing, opening
from dsh_switchboard.features.teams.jobs.checks import CHECKS_LIMIT, TaskCheck, Vouched, vouch
from dsh_switchboard.features.teams.members import CAPTAIN, LIMIT, Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tools.members import Intake, Result
from dsh_switchboard.features.teams.tools.planning import NewTask, Planned, add
from dsh_switchboard.services.agents import delegation
from dsh_switchboard.services.approvals import Need, authorize
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.hub.lean_profile import Brevity
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_TASKS_AT_CREATION = 500


class Create(Brevity):
    name: Annotated[Name, at_most(64)]
    goal: Note | None = None
    members: list[Recruit] = Field([], max_length=LIMIT)
    tasks: list[NewTask] = Field(
        [], max_length=_TASKS_AT_CREATION, description="They become t1, t2 and so on."
    )
    budget_tokens: int | None = Field(
        None, ge=1, le=10**15, description="For all members together."
    )
    checks: list[TaskCheck] = Field([], max_length=CHECKS_LIMIT, description="For every task.")
    isolate: bool = Field(False, description="For code: a git copy each, merged into a new branch.")
    setup: Note | None = Field(None, description="Installs what a copy needs.")


class Created(Receipt):
    team: dict[str, object]
    member_results: list[Result] | None = None
    task_results: list[Result] | None = None
    note: str = "Tasks are handed out for you. End your turn: you are woken when you are needed."


@tool(TOP_LEVEL_AND_PEERS)
async def team_create(call: Call, args: Create) -> Created:
    """ "Form a team to do this." Tasks go to members by themselves, and you are woken when needed.
    See the agent-teamwork skill."""
    if raised := await _raise_budget(call, args):
        return raised
    if args.setup and not args.isolate:
        raise Refusal("invalid-argument", "setup is run in copies, so it needs isolate.")
    await call.store.read(_require_in_no_team, call.session_id)
    intended = await call.store.read(plan_check.intended_members, call.session_id, args.members)
    plan_check.require_sound(intended, args.tasks)
    if args.isolate or not all(fold(each.sandbox or "") == "read-only" for each in args.members):
        await delegation.require_not_planning(call)
    intake = Intake(call, args.members)
    await intake.vet()
    vouched = await vouch(call, [*args.checks, *(c for each in args.tasks for c in each.checks)])
    team_id, branch, notes = new_id("team", 4), None, list[str]()
    if args.isolate:
        branch, notes = await opening.open_branch(call, team_id, args.name, args.setup)

    def found(tx: Transaction) -> tuple[Team, list[Result]]:
        _require_in_no_team(tx, call.session_id)
        team = Team(
            id=team_id,
            name=args.name,
            goal=args.goal or "",
            captain=call.session_id,
            created_at=tx.now,
            counts={},
            checks=vouched.stored(args.checks),
        )
        captain = member_transitions.found(tx, team)
        if args.budget_tokens:
            teams.set_budget(tx, team, args.budget_tokens)
        if branch:
            branches.add(tx, branch)
        intake.reserve(tx)
        return team, _add_tasks(tx, team, captain, intended, args.tasks, vouched)

    try:
        team, task_results = await call.store.write(found)
    except Refusal:
        if branch:
            await branch.refs(call.host).delete([branch.ref, branch.landing_ref])
        raise
    member_results = await intake.results(team)
    receipt = Created(team=await call.store.read(_describe, team.id, args.is_brief(call)))
    if not all(each["ok"] for each in member_results):
        receipt.note = _about_missing(intended, args.tasks, member_results)
    receipt.note = " ".join([*notes, receipt.note])
    if args.members:
        receipt.member_results = member_results
    if args.tasks:
        receipt.task_results = task_results
    return receipt


def _require_in_no_team(tx: Transaction, session_id: SessionId) -> None:
    me = members.of_session(tx, session_id)
    if me is None:
        return
    team = teams.get(tx, me.team)
    if me.kind == "captain":
        message = wording.already_leading(team, len(members.of_team(tx, team)) - 1)
    else:
        message = f"You are already in the team {team.label}. team_remove_member lets you leave."
    raise Refusal("already-in-team", message)


def _add_tasks(
    tx: Transaction,
    team: Team,
    captain: Member,
    intended: dict[str, Member],
    new_tasks: list[NewTask],
    vouched: Vouched,
) -> list[Result]:
    """Add every task. A refusal undoes the whole team, so that none is ever left out."""
    results = []
    for number, new in enumerate(new_tasks, 1):
        planned = Planned(tx, team, new, lambda name: members.named(intended, name).key, vouched)
        results.append({"ok": True, "taskId": add(tx, team, captain.actor, planned, number).id})
    return results


def _about_missing(
    intended: dict[str, Member], new_tasks: list[NewTask], results: list[Result]
) -> str:
    """What the captain must do before it rests, when some members did not start."""
    missing = [each["memberId"] for each in results if not each["ok"]]
    absent = intended.keys() - {
        CAPTAIN,
        *(fold(each["memberId"]) for each in results if each["ok"]),
    }

    def count_naming(names: list[str | None]) -> int:
        return sum(members.named(intended, name).key in absent for name in names if name)

    sentences = [
        f"The team exists, but these members did not start: {one_line(', '.join(missing), 800)}.",
        "memberResults says why.",
    ]
    if stuck := count_naming([each.assignee for each in new_tasks]):
        sentences.append(f"Their tasks ({stuck}) are kept, and are stuck as no-member.")
    if reviews := count_naming([each.reviewer for each in new_tasks]):
        sentences.append(f"Their reviews ({reviews}) fall to you until they join.")
    sentences.append(
        "Before you rest, add them with team_add_member, give their tasks to others with "
        "team_update_task, or tell the person what is missing."
    )
    return " ".join(sentences)


async def _raise_budget(call: Call, args: Create) -> Created | None:
    """Repeating the call with only a higher budget asks for that budget."""
    me = await call.store.read(members.of_session, call.session_id)
    if not (me and me.kind == "captain" and args.budget_tokens) or args.members or args.tasks:
        return None
    team, wanted = await call.store.read(teams.get, me.team), args.budget_tokens
    limit = (await call.store.read(budgets.of, team.id)).limit
    if fold(team.name) != fold(args.name) or not limit or wanted <= limit:
        return None
    await authorize(call, budget.need(team, limit, wanted))
    await call.store.write(
        lambda tx: budget.raise_to(tx, members.led_by(tx, me.session)[0], wanted)
    )
    description = await call.store.read(_describe, team.id, args.is_brief(call))
    return Created(team=description, note=f"The budget is now {wanted:,} tokens.")


def _describe(tx: Transaction, team_id: str, brief: bool) -> dict[str, object]:
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    team = snapshot.team
    names: dict[str, object] = {"teamId": team.id, "name": team.name}
    if snapshot.branch:
        names["branch"] = snapshot.branch.name
    if brief:
        return names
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
        "budgetTokens": budgets.of(tx, team.id).limit,
    }


class Deleted(Receipt):
    archived: str
    name: str
    not_stopped: list[SessionId]
    note: str


@tool(TOP_LEVEL_AND_PEERS)
async def team_delete(call: Call, args: Arguments) -> Deleted:
    """ "End my team." Stops its members, and cancels open tasks."""

    def end(tx: Transaction) -> tuple[Team, list[SessionId]]:
        team, captain = members.led_by(tx, call.session_id)
        return team, controls.end(tx, team, captain.actor)

    team, spawned = await call.store.write(end)
    running, complaint = await stops.see_through(call.hub, team.id, spawned)
    note = "The team is archived and its members are stopped."
    if complaint:
        note = f"The team is archived, but dsh said: {complaint.message}"
    elif running:
        note = "The team is archived. Those in notStopped are still being stopped."
    try:
        about_branch = await closing.wait_until_removed(call.hub, team.id)
    except OutcomeUnknown as unfinished:
        about_branch = unfinished.message
    if about_branch:
        note += f" {about_branch}"
    return Deleted(archived=team.id, name=team.name, not_stopped=running, note=note)


class TakeOver(Arguments):
    team: Name = Field(description="Its name or id.")


class TakenOver(Receipt):
    team_id: str
    name: str
    brief: str


@tool(TOP_LEVEL_AND_PEERS)
async def team_take_over(call: Call, args: TakeOver) -> TakenOver:
    """ "Take over that team" as its captain. Asks the person."""

    def look(tx: Transaction) -> tuple[Team, str]:
        team = teams.live_named(tx, args.team)
        controls.require_fit_to_lead(tx, team, roster.get(tx, call.session_id))
        captain = roster.find(tx, team.captain)
        name = one_line(captain.name, 80) if captain else team.captain
        return team, wording.take_over_request(Snapshot(tx, team), name)

    def take(tx: Transaction) -> TakenOver:
        team, me = teams.live_named(tx, before.id), roster.get(tx, call.session_id)
        if team.captain not in (me.id, before.captain):
            raise Refusal("denied", "The team has changed hands meanwhile. Ask again if need be.")
        if team.captain != me.id:
            controls.hand_over(tx, team, Actor("captain", CAPTAIN, me.id, CAPTAIN), me)
        brief = wording.taking_over(Snapshot(tx, team))
        return TakenOver(team_id=team.id, name=team.name, brief=brief)

    before, summary = await call.store.read(look)
    if before.captain != call.session_id:
        await call.store.read(pauses.require_unpaused, call.session_id)
        await authorize(call, Need("take_over", summary, [before.id, before.captain]))
    return await call.store.write(take)
