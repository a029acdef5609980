"""What a task's agents have said and done, for the person's commands and the board."""

from pathlib import Path
from typing import Any

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import without_escape_codes
from dsh_switchboard.features.teams import members, runs, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.tasks import attempts
from dsh_switchboard.host.logs import Line
from dsh_switchboard.services import transcripts
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

Row = dict[str, Any]


def _kind(line: Line) -> str:
    if line.type == "assistant":
        return "call" if line.tool else "words"
    return {"tool": "result", "context": "failure"}.get(line.type, "mail")


def verb_of(kind: str) -> str:
    """Return the words that stand between an agent's name and the text of one of its lines."""
    verbs = {
        "mail": _("reads"),
        "words": _("says"),
        "call": _("calls"),
        "result": _("gets"),
        "failure": _("fails"),
    }
    return verbs[kind]


def of_task(tx: Transaction, home: Path, name: str, task_id: str, last: int | None) -> Row:
    """Return a task's agents, and the `last` lines of them all or, with None, every line."""
    team = teams.named(tx, name)
    task = tasks.get(tx, team, runs.task_id(tx, team.id, task_id))
    names = {key: member.name for key, member in members.of_team(tx, team).items()}
    parts = transcripts.of_task(home, team.id, task.id, last)
    found = [
        (part, number, line)
        for part in parts
        for number, line in enumerate(part.lines, part.total - len(part.lines) + 1)
    ]
    found.sort(key=lambda each: each[2].time)
    shown = found if last is None else found[max(len(found) - last, 0) :]
    holders = roster.by_ids(tx, (each.session or "" for each in attempts.of_task(tx, task)))
    return {
        "agents": [
            {
                "id": part.session,
                "name": names.get(part.member, part.member),
                "lines": part.total,
                "linesDropped": part.dropped,
                "openCommand": part.command,
                "logCommand": f"switchboard task log {team.id} {task.id} --agent {part.session}",
            }
            for part in parts
        ],
        "transcript": [
            {
                "id": f"{part.session}:{number}",
                "at": iso(line.time),
                "agent": names.get(part.member, part.member),
                "session": part.session,
                "kind": _kind(line),
                "tool": line.tool,
                "text": without_escape_codes(line.text),
            }
            for part, number, line in shown
        ],
        "linesLeftOut": sum(part.total - part.dropped for part in parts) - len(shown),
        "otherMachines": sorted({each.machine for each in holders.values()} - {tx.machine}),
    }
