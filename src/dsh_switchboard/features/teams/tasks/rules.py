"""Who may do what to a task. Nothing here reads or writes the store."""

from dataclasses import replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks.records import NOBODY, TAKEN, Status, Task

# These give, for each status, those to which the holder may move a task. The captain and the person
# may make these moves and the further ones in `_LEADERS_MOVES`.
_HOLDERS_MOVES: dict[Status, tuple[Status, ...]] = {
    "pending": ("claimed", "cancelled"),
    "claimed": ("in_progress", "completed", "failed", "pending", "cancelled"),
    "in_progress": ("in_progress", "completed", "failed", "cancelled"),
}
_LEADERS_MOVES: dict[Status, tuple[Status, ...]] = {
    "pending": ("pending",),
    "in_progress": ("pending",),
    "failed": ("pending",),
}


def require_move(actor: Actor, task: Task, status: Status) -> None:
    """Refuse unless the actor may move the task to this status."""
    if not actor.leads and task.assignee != actor.key:
        holder = f"it is {task.assignee}'s" if task.assignee else "claim it first"
        raise Refusal("not-assignee", f"{task.id} is not yours: {holder}.", status=task.status)
    if task.stage and status in ("claimed", "in_progress"):
        message = f"{task.id} is handed in ({task.stage}). It comes back by mail if it fails."
        raise Refusal("invalid-transition", message, status=task.status)
    extra = _LEADERS_MOVES.get(task.status, ()) if actor.leads else ()
    allowed = [*_HOLDERS_MOVES.get(task.status, ()), *extra]
    if status not in allowed:
        raise Refusal(
            "invalid-transition",
            f"{task.id} is {task.status}. Allowed from there: {', '.join(allowed) or 'nothing'}.",
            status=task.status,
            allowed=allowed,
        )


def require_update(
    caller: Member,
    task: Task,
    status: Status,
    *,
    assigns: bool,
    sets_dependencies: bool,
    is_offered: bool,
) -> None:
    """Refuse a call of `team_update_task` that the caller may not make."""
    replans = assigns or sets_dependencies
    if replans and not caller.actor.leads:
        raise Refusal("not-captain", "Only the captain can change an assignee or dependencies.")
    if status == "claimed" and not sets_dependencies:
        return  # `require_claim` decides on a claim.
    if replans and status != "pending":
        raise Refusal("invalid-argument", "assignee and dependencies go with status pending.")
    if is_offered:
        # Reporting on an offered task takes it, which saves the member a model request.
        task = replace(task, status="claimed", assignee=caller.key)
    require_move(caller.actor, task, status)


def require_claim_for(actor: Actor, member: Member) -> None:
    """Refuse unless the actor may claim tasks in this member's name."""
    if not actor.leads and member.key != actor.key:
        raise Refusal("not-captain", "Only the captain can claim for another member.")


def require_claim(actor: Actor, task: Task, member: Member, cause: str, *, is_free: bool) -> None:
    """Refuse unless the member can take the task now.

    `is_free` is False if something other than a dependency holds the task back, such as a last
    holder that has yet to stop. `cause` says what the task waits for, and goes into the refusal.
    """
    if task.status in TAKEN:
        raise Refusal("already-claimed", f"{task.id} is held: {cause}.")
    if task.status != "pending":
        raise Refusal("not-pending", f"{task.id} is {task.status}.")
    if task.blockers or not is_free:
        raise Refusal("not-ready", f"{task.id} is not ready: {cause}.")
    if not actor.leads and task.assignee not in (NOBODY, member.key):
        raise Refusal("not-assignee", f"{task.id} is assigned to {task.assignee}.")
    require_not_reviewer(task.reviewer, member.key)
    # A member that makes the claim itself has plainly started, even if that is not recorded yet.
    if member.reserved_by and member.key != actor.key:
        message = f"{task.id} cannot go to {member.name}, which has not started yet."
        raise Refusal("member-starting", message)


def require_not_reviewer(reviewer: str | None, holder: str) -> None:
    if reviewer == holder:
        raise Refusal(
            "invalid-argument",
            _("{holder} reviews this task, so it cannot also hold it.", holder=holder),
        )


def require_verdict(actor: Actor, task: Task) -> None:
    """Refuse unless the actor may review the task. The captain can stand in for its reviewer."""
    if task.stage != "in-review":
        message = f"{task.id} is not in review. It is {task.stage or task.status}."
        raise Refusal("invalid-transition", message, status=task.status)
    is_holder = actor.key == task.assignee
    may_review = actor.leads or actor.key == task.reviewer
    if is_holder or not may_review:
        message = f"{task.reviewer} reviews {task.id}, and its holder never does."
        raise Refusal("not-reviewer", message)
