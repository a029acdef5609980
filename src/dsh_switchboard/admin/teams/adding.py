"""The tasks that the person adds to a team or a run: a new one, or a done one's follow-up."""

from dataclasses import replace
from itertools import count

from dsh_switchboard.admin.runs import going_on
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import as_title
from dsh_switchboard.features.teams import runs, tasks
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.notices import outbox, phrases
from dsh_switchboard.features.teams.run_rules import new_tasks
from dsh_switchboard.features.teams.tasks import Task, Texts, history, notes
from dsh_switchboard.services import audit, named_files

_TITLE_CHARACTERS = 100


def add(snapshot: Snapshot, words: str) -> Task:
    """Add a task whose title is the first line of these words."""
    title = _title_in(words)
    return _add(snapshot, words, Texts("" if words == title else words), follows=None)


def follow_up(snapshot: Snapshot, done: Task, note: str) -> Task:
    """Add a task that changes a completed one's work as a note asks, under the same checks."""
    before = tasks.texts(snapshot.tx, done)
    opening = f"The person has read the work on {done.id}, and sends it back with this note:"
    if _is_taken_off(snapshot, done):
        opening = (
            f"The person has taken the commit of {done.id} off the branch, so its work is not in "
            "your copy. Do that task anew, with this note:"
        )
    description = f"{opening}\n{note}\n\nThat task was: {done.title}\n{before.description}"
    return _add(
        snapshot, note, replace(before, description=description.rstrip(), output=None), done
    )


def _is_taken_off(snapshot: Snapshot, task: Task) -> bool:
    return task.number in snapshot.contents.taken_off


def _title_in(words: str) -> str:
    return as_title(words.partition("\n")[0], _TITLE_CHARACTERS)


def _add(snapshot: Snapshot, words: str, texts: Texts, follows: Task | None) -> Task:
    tx, team, title = snapshot.tx, snapshot.team, _title_in(words)
    if len(words) > notes.CHARACTERS_AT_MOST:
        most = f"{notes.CHARACTERS_AT_MOST:,}"
        raise Refusal("too-large", _("Shorten that to {count} characters.", count=most))
    if twin := tasks.open_twin(tx, team, new_tasks.fingerprint_of(title, texts)):
        return twin  # This is a double click, or a command that was repeated.
    going_on.open_again(snapshot)
    needed = [follows] if follows else []
    task = new_tasks.add_to_team(tx, team, THE_PERSON, team.next_task, title, texts, needed)
    if snapshot.run:
        runs.add_task(tx, _planned(snapshot, task, words, follows))
    if follows:
        history.add(
            tx,
            follows,
            "redone" if _is_taken_off(snapshot, follows) else "followed-up",
            THE_PERSON,
            words,
        )
    audit.record(tx, PERSON, "added task", f"team {team.label}: {task.id}")
    outbox.mention(tx, team, f"The person has added {phrases.label(task)}.")
    assignments.hand_out(Snapshot(tx, team))
    assignments.bring_online(tx, team)
    return task


def _planned(snapshot: Snapshot, task: Task, words: str, follows: Task | None) -> runs.RunTask:
    """Return a run's record of an added task. Those have the ids A1, A2 and so on."""
    others = runs.tasks_with_dropped(snapshot.tx, task.team)
    taken = {each.plan_id for each in others}
    plan_id = next(id_ for id_ in map("A{}".format, count(1)) if id_ not in taken)
    role = (
        runs.task(snapshot.tx, task.team, follows.number).acting_role if follows else runs.DEVELOPER
    )
    files = named_files.in_text(words)
    return runs.RunTask(
        team=task.team, number=task.number, kind="added", plan_id=plan_id, role=role, files=files
    )
