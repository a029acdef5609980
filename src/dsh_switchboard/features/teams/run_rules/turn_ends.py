"""What a run makes of the end of an agent's turn. As a rule, that hands the work in."""

import re

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import stopping, summons
from dsh_switchboard.features.teams.members import LIMITED, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_run_agents
from dsh_switchboard.features.teams.run_rules import reports
from dsh_switchboard.features.teams.tasks import notes, transitions
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services import plans
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.money import totals

REMINDERS = 2
"""How often an agent is told to go on after a turn that ended too early, before its task fails."""

_SILENT_TURNS = 2
"""The number of turns in a row with an empty reply, after which the agent counts as finished."""

# With these codes of dsh's, and these statuses, no agent's request could succeed either.
_CODES_FOR_ALL = ("AUTH", "MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "NO_ADAPTER", "UNKNOWN_MODEL")
_STATUSES_FOR_ALL = re.compile(r"(HTTP_)?(401|404)\b")
_NO_CREDIT = re.compile(
    r"^402\b|insufficient.(balance|quota|credit)|credit balance|^quota exceeded\.", re.IGNORECASE
)
# Models often put a whole answer into one block of code, in which a checklist has no tasks.
_ALL_IN_A_FENCE = re.compile(r"(`{3,})(?:markdown|md)?\n(.*)\n\1", re.DOTALL | re.IGNORECASE)


def act_on(snapshot: Snapshot, member: Member, event: TurnEnded) -> None:
    """Act on the end of a turn. One that was cut off or hit an outage is left to the scheduler."""
    if event.error_code == "CLIENT_UNUSABLE":  # The error is a whole message, with the remedy.
        runs.note_problem(snapshot.tx, member.team, event.error or "A client cannot be used.")
        return
    if member.question is not None or snapshot.is_stopping(member):
        return
    if snapshot.waits_for_room(member):  # The turn is the one that handed the task in.
        return
    if snapshot.owes_work(member) and member.turn != LIMITED:
        if event.outcome == "completed":
            _after_whole_turn(snapshot, member, event)
        elif event.error_code == "EMPTY_RESPONSE" and member.failures >= _SILENT_TURNS:
            # Some models say nothing when they are done. dsh takes that for the provider's fault,
            # and each retry is paid for.
            member_transitions.mark_free(snapshot.tx, member)
            _after_whole_turn(snapshot, member, event)
        elif _NO_CREDIT.search(event.error or "") and not _has_been_served(snapshot):
            # Later in a run this is retried as an outage, since the person may top the account up.
            _end_run(snapshot, member, event, "Add credit to its account")
        elif event.outcome in ("error", "max-tokens") and not member.failures:
            _after_failed_turn(snapshot, member, event)
    if event.jobs and not snapshot.owes_work(member):
        # A background job could change the copy during the checks, and its end would start a turn.
        stopping.order(snapshot.tx, member)


def _after_whole_turn(snapshot: Snapshot, member: Member, event: TurnEnded) -> None:
    last_mail = queue.find(snapshot.tx, member.summons) if member.summons else None
    if last_mail and last_mail.status in UNREAD and last_mail.id not in event.read:
        return  # The turn was about something earlier, and that mail starts another.
    waiting = notes.unread(snapshot.tx, snapshot.task_of(member), member.session)
    if any(each.wakes and each.id not in event.read for each in waiting):
        return  # The person's note has come too late for this turn, and starts another.
    if member.duty == "task":
        reports.hand_in(snapshot, member, event.last_words)
    elif member.duty == "plan":
        _take_plan(snapshot, member, event.last_words or "")
    else:
        words = event.last_words or "(nothing)"
        reminder = for_run_agents.verdict_missing(snapshot.task_of(member))
        _remind(snapshot, member, reminder, f"It ended its turn, and said: {words}")


def _take_plan(snapshot: Snapshot, member: Member, words: str) -> None:
    """Complete the planner's task if its last words are a plan that a run can read."""
    fenced = _ALL_IN_A_FENCE.fullmatch(words.strip())
    text = fenced[2] if fenced else words
    try:
        plans.parse(text, "The plan")
    except Refusal as refusal:
        reminder = for_run_agents.plan_unreadable(refusal.message)
        _remind(snapshot, member, reminder, f"It wrote no plan that can be run, and said: {words}")
    else:
        task = snapshot.task_of(member)
        transitions.report(snapshot.tx, snapshot.team, member.actor, task, "completed", text)


def _after_failed_turn(snapshot: Snapshot, member: Member, event: TurnEnded) -> None:
    error = one_line(event.error or "Its reply was too long.", 600)
    code = event.error_code or ""
    if code in _CODES_FOR_ALL or _STATUSES_FOR_ALL.match(code) or _STATUSES_FOR_ALL.match(error):
        _end_run(snapshot, member, event, "Correct its key")
    else:
        reminder = for_run_agents.turn_failed(error)
        _remind(snapshot, member, reminder, f"Its turns kept ending in an error: {error}")


def _has_been_served(snapshot: Snapshot) -> bool:
    """Return whether the provider has answered any request since the launch."""
    assert snapshot.run
    spent = totals.total(snapshot.tx, since=snapshot.run.launched_at, team=snapshot.team.id)
    return spent.tokens > spent["estimated"]


def _end_run(snapshot: Snapshot, member: Member, event: TurnEnded, remedy: str) -> None:
    assert member.rights
    problem = (
        f"The provider refuses {member.rights.route}: {one_line(event.error or '', 600)}\n"
        f"{remedy}, or choose another model with --model."
    )
    runs.note_problem(snapshot.tx, member.team, problem)


def _remind(snapshot: Snapshot, member: Member, reminder: str, why_it_failed: str) -> None:
    """Tell an agent to go on or, if it has been told often enough, fail its task."""
    if member.reminders >= REMINDERS:
        reports.give_up(snapshot, member, why_it_failed)
    else:
        member_transitions.set_reminders(snapshot.tx, member, member.reminders + 1)
        summons.send(snapshot, member, reminder)
