"""What a launch writes to the store: a new run, or all that lets an earlier one go on."""

from dataclasses import dataclass

from dsh_switchboard.admin.runs import plan_changes
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.admin.runs.plan_changes import Comparison
from dsh_switchboard.features.teams import (
    branches,
    controls,
    corrections,
    members,
    plan_files,
    runs,
    start_checks,
    tasks,
)
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON, THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import ending, new_tasks
from dsh_switchboard.features.teams.tasks import Task, Texts, copies, dependencies
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing import contents
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.mail import capped_mail
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.services.money.caps import Cap
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Earlier:
    """The run that the same command has started before, as it stands."""

    team: Team
    run: runs.Run
    branch: Branch
    comparison: Comparison
    added: dict[str, Task]
    """The tasks that the person added beside the plan, and are still to do, by their labels."""
    has_other_prose: bool
    """Whether the plan's prose, or the files beside it, are no longer what agents were told of."""
    spent: Amount
    was_done: bool
    """Whether every task that it had was done, and its copies have been removed."""

    has_branch: bool
    """Whether its branch still exists. The person may have merged and deleted it."""
    new_commits: int
    """The number of commits that the order's base has, and the branch lacks."""
    can_move_start: bool
    """Whether the branch is still where it started, and the base has gone on from there."""
    is_on_other_base: bool
    """Whether `--base` names another start than the one that the branch has."""

    def leaves_nothing_to_do(self, order: Order) -> bool:
        gains_review = order.rules.review and not self.run.rules.review
        return self.was_done and not self.comparison.to_do and not gains_review


def earlier(tx: Transaction, order: Order) -> Earlier | None:
    run = runs.latest(tx, order.key)
    if run is None or order.plan is None:
        return None
    team = teams.get(tx, run.team)
    branch = branches.get(tx, team.id)
    has_branch = contents.has_branch(branch)
    tip = branch.ref if has_branch else order.base
    new_commits = contents.count_beyond(branch, order.base, tip)
    is_unused = branch.head == branch.base and branches.reservation(tx, team.id) is None
    return Earlier(
        team=team,
        run=run,
        branch=branch,
        comparison=Comparison(tx, team, order.plan),
        added=_added_and_not_done(tx, team),
        has_other_prose=runs.briefing_of(tx, team.id) != plan_files.briefing(branch, order.plan),
        spent=totals.total(tx, team=team.id),
        has_branch=has_branch,
        new_commits=new_commits,
        can_move_start=new_commits > 0
        and is_unused
        and not contents.count_beyond(branch, tip, order.base),
        is_on_other_base=order.base != "HEAD" and not contents.starts_from(branch, order.base),
        was_done=branch.closed_at is not None and ending.is_done(Snapshot(tx, team)),
    )


def create(tx: Transaction, hub: Hub, order: Order, branch: Branch | None) -> None:
    """Store a new run, which the hub's dsh schedules: its team, branch, rules, cap and tasks."""
    team = Team(
        id=order.team,
        name=order.name,
        goal="",
        captain=None,
        process=hub.process.id,
        directory=order.directory,
        project=projects.register(tx, hub.settings, order.directory),
        created_at=tx.now,
        checks=plan_changes.persons_checks(order.directory, order.checks),
    )
    member_transitions.create_team(tx, team)
    if branch:
        branches.add(tx, branch)
        start_checks.make_due(tx, team)
    _put_run_and_cap(tx, team, order)
    if order.plan:
        plan_changes.apply(tx, team, Comparison(None, None, order.plan))
    else:
        planned = runs.RunTask(team=team.id, number=1, kind="plan", plan_id="1", role=runs.PLANNER)
        new_tasks.add(tx, team, THE_PERSON, planned, "Write the plan", Texts(order.goal), needed=[])


def prepare_launch(tx: Transaction, order: Order) -> None:
    """Bring the store into line with an order, before its dsh starts and can spend anything."""
    run = runs.latest(tx, order.key)
    if run is None:
        return
    team = teams.get(tx, run.team)
    if team.id == order.team:
        _go_on(tx, team, order)
    elif team.ended_at is None:  # The person starts afresh. The old branch stays.
        end(tx, team)
        runs.note_ending(tx, team.id, "stopped", None)


def _go_on(tx: Transaction, team: Team, order: Order) -> None:
    assert order.plan
    since = ending.last_sign_of_life(Snapshot(tx, team))
    runs.note_downtime(tx, runs.get(tx, team.id), since)
    if team.ended_at:
        _bring_back_cancelled(tx, team)
        reopen(tx, team)
    teams.forget_troubles(tx, team)
    teams.forget_usage_limits(tx, team)  # The person may have changed their subscription or login.
    _put_run_and_cap(tx, team, order)
    start_checks.make_due(tx, team)  # A pass on the same commit is remembered, and costs nothing.
    if not order.keeps_tasks:
        _follow_order(tx, team, order)
    _ready_agents(Snapshot(tx, team))


def _follow_order(tx: Transaction, team: Team, order: Order) -> None:
    """Give a run the order's tasks, checks and setup, and try its failed tasks again."""
    assert order.plan
    corrections.set_setup(tx, team, THE_PERSON, order.setup)
    checks = plan_changes.persons_checks(order.directory, order.checks)
    corrections.set_checks(tx, team, THE_PERSON, checks)
    branches.set_guard(tx, team.id, order.guard)
    branches.set_window(tx, team.id, order.window)
    comparison = Comparison(tx, team, order.plan)
    plan_changes.apply(tx, team, comparison)
    added = _added_and_not_done(tx, team)
    for task in added.values():
        if task.status == "failed":
            plan_changes.try_again(tx, team, task)
    _update_reviews(tx, team, order, has_work=bool(comparison.to_do or added))


def _added_and_not_done(tx: Transaction, team: Team) -> dict[str, Task]:
    labels = {each.number: each.label for each in runs.tasks(tx, team.id) if each.kind == "added"}
    found = tasks.numbered(tx, team, list(labels)).values()
    return {labels[it.number]: it for it in found if it.status not in ("completed", "cancelled")}


def _bring_back_cancelled(tx: Transaction, team: Team) -> None:
    """Make the tasks pending again that the end of a run has cancelled."""
    counted = {each.number for each in runs.tasks(tx, team.id)}
    for task in tasks.in_status(tx, team, ["cancelled"], team.task_count):
        if task.number in counted and task.changed_at == team.ended_at:
            plan_changes.try_again(tx, team, task)


def reopen(tx: Transaction, team: Team) -> None:
    """Undo the end of a run, which gets back the cap that it had."""
    for member in members.of_team(tx, team).values():
        member_transitions.remove(tx, member)
    teams.reopen(tx, team)
    branches.reopen(tx, team.id)
    if limit := limit_of(tx, team.id):
        _put_cap(tx, team, limit)


def limit_of(tx: Transaction, team_id: str) -> runs.Limit | None:
    """Return the size of the cap that a run has, or had when it was done."""
    if cap := caps.find(tx, "team", team_id):
        return runs.Limit(unit=cap.unit, amount=cap.limit)
    return runs.get(tx, team_id).last_cap


def _update_reviews(tx: Transaction, team: Team, order: Order, *, has_work: bool) -> None:
    """Retry the final reviews, gaps and merges that have failed, and drop those not to be done.

    They are in no plan, so cancelling one is how the person takes it out.
    """
    last_gap: list[Task] = []
    for planned in runs.tasks(tx, team.id):
        if planned.kind == "task":
            continue
        task = tasks.get(tx, team, f"t{planned.number}")
        if planned.kind == "added" and task.status != "cancelled":
            continue
        is_early_or_unwanted = planned.kind == "final-review" and (
            has_work or not order.rules.review
        )
        # A merge that has failed is made anew, since the person may have moved either branch.
        is_outdated_merge = planned.kind == "merge" and (
            task.status == "failed" or (has_work and task.status not in ("completed", "cancelled"))
        )
        if is_outdated_merge:
            branches.merge_anew(tx, team.id)
        is_unwanted = is_outdated_merge or (is_early_or_unwanted and task.status != "completed")
        if task.status == "cancelled" or is_unwanted:
            plan_changes.drop(tx, team, task)
            continue
        waits_in_vain = dependencies.dead_ends_above(tx, team, [task])
        if task.status == "failed" or (task.status == "pending" and waits_in_vain):
            plan_changes.try_again(tx, team, task, needed=last_gap)
        last_gap = [task]


def _ready_agents(snapshot: Snapshot) -> None:
    """Have the last launch's agents told to go on, if they have work, whatever had stopped them."""
    tx = snapshot.tx
    # Otherwise an agent that a cap had held would be told twice, and perhaps with nothing to do.
    interruptions.forget(tx, [member.session for member in snapshot.workers])
    for member in snapshot.workers:
        # One that has not begun gets its copy anew, since the person may have mended the start.
        copies.mark_outdated(tx, snapshot.copy_of(member))
        member_transitions.note_failures(tx, member, failures=0, retry_at=None)
        member_transitions.set_reminders(tx, member, 0)
        member_transitions.mark_cut_off(tx, member)


def use_models(tx: Transaction, team: Team, rules: runs.Rules) -> None:
    """Store the models of a run's roles, and give them to the agents of the last launch too.

    An agent stays with its program if its role still lists that, and so keeps its conversation.
    """
    runs.set_rules(tx, team.id, rules)
    for member in members.of_team(tx, team).values():
        assert member.rights
        role, index = rules.role(member.role), runs.task(tx, team.id, member.task or 0).step
        if member.waits_for_room and member.rights.route not in role.step(index).routes:
            index = max(index - 1, 0)  # Its task has moved up, and is yet to get a fresh session.
        step = role.step(index)
        route = next((each for each in step.routes if each.agent == member.agent), step.route)
        member_transitions.grant_rights(tx, member, runs.rights_on(route, member.rights.sandbox))


def _put_run_and_cap(tx: Transaction, team: Team, order: Order) -> None:
    assert order.limit
    branch = branches.of(tx, team.id)
    briefing = plan_files.briefing(branch, order.plan) if branch and order.plan else ""
    run = runs.Run(
        team=team.id, key=order.key, command=order.command, rules=order.rules, launched_at=tx.now
    )
    runs.put(tx, run, briefing)
    # The person may have changed the cap since the board has made its order.
    if not (order.keeps_tasks and caps.find(tx, "team", team.id)):
        _put_cap(tx, team, order.limit)


def _put_cap(tx: Transaction, team: Team, limit: runs.Limit) -> None:
    # The count comes from the ledger, so it includes every earlier launch, whatever its cap was.
    spent = totals.total(tx, team=team.id)
    cap = Cap(
        scope="team",
        key=team.id,
        name=team.label,
        unit=limit.unit,
        limit=limit.amount,
        since=team.created_at,
        tokens=spent.tokens,
        nanos=spent["nanos"],
    )
    caps.put(tx, cap)
    capped_mail.release(tx)


def end(tx: Transaction, team: Team) -> None:
    """End a run's team unless that is done, and remove the cap, which nothing can spend now."""
    if team.ended_at is None:
        controls.end(tx, team, THE_SCHEDULER)
    if cap := caps.find(tx, "team", team.id):
        runs.note_last_cap(tx, team.id, runs.Limit(unit=cap.unit, amount=cap.limit))
        caps.remove(tx, cap)
