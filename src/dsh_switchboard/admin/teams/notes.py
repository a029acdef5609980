"""The person's note on a task, for the command line and the board."""

from dsh_switchboard.admin.teams import task_rules
from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import trim
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, note_mail
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import phrases
from dsh_switchboard.features.teams.tasks import Task, history, notes
from dsh_switchboard.services import audit
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

# The same words within this time are a double click or a repeated command, and not a new note.
_REPEAT_MS = MINUTE_MS


async def add(call: Call, name: str, task_id: str, text: str | None) -> str:
    """Make a note part of a task, and say who will read it."""
    note = trim(text or "")
    if not note:
        raise Refusal("invalid-argument", _("Type a note first."))

    def write(tx: Transaction) -> str:
        team = teams.named(tx, name)
        return put(Snapshot(tx, team), task_rules.task_named(tx, team, task_id), note)

    return await call.store.write(write)


def put(snapshot: Snapshot, task: Task, note: str) -> str:
    tx, team = snapshot.tx, snapshot.team
    if _is_repeat(tx, task, note):
        return _("{id} has that note already.", id=task.id)
    task_rules.to_note(snapshot, task)
    keep(tx, task, note)
    audit.record(tx, PERSON, "noted", f"team {team.label}: {task.id}")
    reader = note_mail.reader_of(snapshot, task)
    who_reads = _who_reads(snapshot, task, reader)
    if reader:
        note_mail.send(snapshot, task, reader, phrases.new_note(task, note))
        assignments.bring_online(tx, team)
    return _("The note is now part of {id}.", id=task.id) + " " + who_reads


def keep(tx: Transaction, task: Task, text: str | None) -> None:
    """Put a note into a task's history, if there is one, and tell nobody."""
    note = trim(text or "")
    if note and not _is_repeat(tx, task, note):
        _require_room(tx, task, note)
        history.add(tx, task, "noted", THE_PERSON, note)
        tx.notify(teams.topic_of(task.team))


def _is_repeat(tx: Transaction, task: Task, note: str) -> bool:
    last = history.latest(tx, task, "noted")
    return last is not None and last.text == note and tx.now - last.at < _REPEAT_MS


def _require_room(tx: Transaction, task: Task, note: str) -> None:
    room = notes.CHARACTERS_AT_MOST - sum(map(len, notes.of(tx, task)))
    if len(note) > room:
        message = _(
            "The notes on {id} have room for {room} more characters. Shorten this one.",
            id=task.id,
            room=f"{room:,}",
        )
        raise Refusal("too-large", message)


def _who_reads(snapshot: Snapshot, task: Task, reader: Member | None) -> str:
    if reader:
        cause = member_causes.of(snapshot, reader)
        session = snapshot.sessions.get(reader.session)
        if snapshot.holds.pauses.between(PERSON, session, domain=None):
            return _("{name} is paused, and reads it after the resume.", name=reader.name)
        if cause.code in ("working", "starting", "idle", "waiting"):
            return _("{name} reads it at its next step.", name=reader.name)
        return _(
            "{name} reads it when it goes on. For now, {why}.", name=reader.name, why=cause.text
        )
    if not task.stage:
        return _("It waits for the task's next agent.")
    is_reviewed = snapshot.run.rules.review if snapshot.run else task.reviewer is not None
    if task.stage == "in-review" or (task.stage == "checking" and is_reviewed):
        return _("The work is handed in. Its reviewer reads the note, as does any later agent.")
    command = f"switchboard task reject {task.team} {task.id}"
    return with_advice(
        _("The work is handed in, and may be completed before any agent reads the note."),
        _("To have it acted on, send the work back: `{command}`.", command=command),
    )
