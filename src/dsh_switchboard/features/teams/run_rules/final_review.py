"""The last review of a run, which reads the whole branch against the plan.

It is a task of the run, so it is billed, retried and continued like any other. What it finds
missing, the *gaps*, become tasks too.
"""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, trim
from dsh_switchboard.features.teams import branches, runs, tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.run_rules import new_tasks
from dsh_switchboard.features.teams.tasks import Task, Texts, transitions
from dsh_switchboard.services import plans

ROUNDS = 2
GAPS_AT_MOST = 20
_TITLE = "Review the whole branch against the plan"


def is_due(snapshot: Snapshot) -> bool:
    """Return whether every task is done, and the branch has changed since it was last reviewed."""
    tx, team, run = snapshot.tx, snapshot.team, snapshot.run
    if not (run and run.rules.review) or team.open_count or snapshot.is_upstream_due:
        return False
    counted = runs.tasks(tx, team.id)
    if team.counts.get("completed", 0) < len(counted):
        return False
    # A task that the person has added begins the rounds again.
    rounds = 0
    for each in counted:
        if each.kind in ("task", "added"):
            rounds = 0
        elif each.kind == "final-review":
            rounds += 1
    return bool(counted) and counted[-1].kind != "final-review" and rounds < ROUNDS


def begin_if_due(snapshot: Snapshot) -> None:
    if is_due(snapshot):
        tx, team = snapshot.tx, snapshot.team
        earlier = sum(each.kind == "final-review" for each in runs.tasks_with_dropped(tx, team.id))
        planned = runs.RunTask(
            team=team.id,
            number=team.next_task,
            kind="final-review",
            plan_id=f"R{earlier + 1}",
            role=runs.REVIEWER,
        )
        new_tasks.add(tx, team, THE_SCHEDULER, planned, _TITLE, Texts(), needed=[])


def conclude(
    snapshot: Snapshot, review: Task, reviewer: Member, approved: bool, notes: str | None
) -> None:
    """Record the verdict on the branch, and add a task for each gap that a rejection names."""
    tx, team = snapshot.tx, snapshot.team
    if review.status not in tasks.TAKEN:
        raise Refusal("invalid-transition", f"{review.id} is {review.status}.")
    gaps = [] if approved else _gaps_in(notes or "")
    transitions.report(tx, team, reviewer.actor, review, "completed", notes)
    branches.look_at_upstream_again(tx, team.id)  # It may have moved during the review.
    review_id = runs.task(tx, team.id, review.number).plan_id
    # The gaps are closed one after another, since nothing says that they are independent.
    before = review
    for index, (title, description) in enumerate(gaps, 1):
        planned = runs.RunTask(
            team=team.id, number=team.next_task, kind="gap", plan_id=f"{review_id}.{index}"
        )
        texts = Texts(description)
        before = new_tasks.add(tx, team, reviewer.actor, planned, title, texts, needed=[before])


def _gaps_in(notes: str) -> list[tuple[str, str]]:
    """Return the title and the description of each gap. Notes that are no list are one gap.

    An agent wrote the list, so its `check:` and `role:` lines are only text.
    """
    try:
        listed = [each for each in plans.parse(notes, "notes", split=True).tasks if not each.done]
    except Refusal:
        listed = []
    if len(listed) > GAPS_AT_MOST:
        message = f"notes lists {len(listed)} tasks. Combine them into {GAPS_AT_MOST} at most."
        raise Refusal("too-many-tasks", message)
    if not listed:
        return [(one_line(trim(notes).partition("\n")[0], 100), notes)]
    return [(each.title, each.description) for each in map(new_tasks.fitted, listed)]
