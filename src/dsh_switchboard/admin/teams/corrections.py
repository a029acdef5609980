"""The person's command that corrects the checks or the setup of a live team."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from dsh_switchboard.admin.teams import task_rules
from dsh_switchboard.core.arguments import Arguments, Note, parse_arguments
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, some_of
from dsh_switchboard.features.teams import corrections, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.limits import CHECKS_LIMIT
from dsh_switchboard.services.checks.new_checks import NewCheck, Origin
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.commands import author_with
from dsh_switchboard.store import Transaction

# In the shell a brace opens a group of commands, but never before a quoted word and a colon.
_JSON_OBJECT = re.compile(r'\s*\{\s*"\w+"\s*:')


class _Setup(Arguments):
    setup: Note | None = None


def as_typed(check: Mapping[str, Any]) -> str:
    """Return a check's arguments in the form that `--check` takes: a bare command, or else JSON."""
    is_bare = check["type"] == "command" and len(check) == 2
    return str(check["target"]) if is_bare else compact_json(check)


def _from_typed(text: str) -> NewCheck:
    raw: object = {"type": "command", "target": text}
    if _JSON_OBJECT.match(text):
        try:
            raw = json.loads(text)
        except (ValueError, RecursionError) as error:
            message = _("That check is not valid JSON: {error}", error=error)
            raise Refusal("invalid-argument", message) from None
    check: NewCheck = parse_arguments(NewCheck, raw)
    return check


async def correct(
    call: Call, name: str, typed: Sequence[str] | None, task_id: str | None, setup: str | None
) -> str:
    """Replace a team's or one task's checks, or the team's setup, and say what has changed.

    None leaves the checks or the setup as they are. An empty list or text removes them.
    """
    if len(typed or ()) > CHECKS_LIMIT:
        raise Refusal("too-large", _("Give {count} checks at most.", count=CHECKS_LIMIT))
    wanted = [_from_typed(each) for each in typed or ()]
    script = parse_arguments(_Setup, {"setup": setup}).setup

    def look(tx: Transaction) -> tuple[str, str | None, Author]:
        snapshot = Snapshot(tx, teams.live_named(tx, name))
        task = _task_named(snapshot, task_id)
        return snapshot.team.id, _directory_of(snapshot), _rights_of_checks(snapshot, task)

    team_id, directory, rights = await call.store.read(look)

    async def author_of(_scripts: list[str]) -> Author:
        return rights

    checks = (await Origin.of(wanted, directory, author_of)).stamp(wanted)

    def write(tx: Transaction) -> str:
        team = teams.live_named(tx, team_id)
        lines = []
        if setup is not None:
            lines += _set_setup(tx, team, script)
        if typed is not None:
            task = _task_named(Snapshot(tx, team), task_id)
            lines += _set_checks(tx, team, task, checks)
        if not lines:
            return _("The team {label} has that already, so nothing changes.", label=team.label)
        if failed := [each.id for each in tasks.in_status(tx, team, ["failed"], tasks.LIMIT)]:
            retry = f"switchboard task retry {team.id} {failed[0]}"
            lines.append(
                _(
                    "Failed so far: {ids}. Retry each with `{retry}`.",
                    ids=some_of(failed),
                    retry=retry,
                )
            )
        return "\n".join([_("Corrected the team {label}.", label=team.label), *lines])

    return await call.store.write(write)


def _task_named(snapshot: Snapshot, name: str | None) -> Task | None:
    if name is None:
        return None
    task = task_rules.task_named(snapshot.tx, snapshot.team, name)
    task_rules.require_in_plan(snapshot, task)
    return task


def _set_setup(tx: Transaction, team: Team, script: str | None) -> list[str]:
    before = corrections.require_branch(tx, team).setup
    if not corrections.set_setup(tx, team, THE_PERSON, script):
        return []
    return _before_and_after(_("Setup"), [before] if before else [], [script] if script else [])


def _set_checks(tx: Transaction, team: Team, task: Task | None, checks: list[Check]) -> list[str]:
    if task:
        heading, before = _("Checks of {id}", id=task.id), tasks.texts(tx, task).checks
        has_changed = corrections.set_task_checks(tx, team, THE_PERSON, task, checks)
    else:
        heading, before = _("Checks"), team.checks
        has_changed = corrections.set_checks(tx, team, THE_PERSON, checks)
    old, new = ([as_typed(each.arguments()) for each in side] for side in (before, checks))
    return _before_and_after(heading, old, new) if has_changed else []


def _before_and_after(heading: str, before: list[str], after: list[str]) -> list[str]:
    removed = [f"- {each}" for each in before if each not in after]
    present = [f"{' ' if each in before else '+'} {each}" for each in after]
    return [f"{heading}:", *removed, *present]


def _directory_of(snapshot: Snapshot) -> str | None:
    if snapshot.branch:
        return snapshot.branch.repository.top
    session = snapshot.captains_session
    return session.cwd if session else snapshot.team.directory


def _rights_of_checks(snapshot: Snapshot, task: Task | None) -> Author:
    """Return the rights for the person's commands: those of the checks that they replace.

    A check runs code that agents wrote, so the person's own rights would be too wide. If there is
    no command to go by, a check gets the sandbox, and may write only where members can.
    """
    own = tasks.texts(snapshot.tx, task).checks if task else []
    for checks in (own, snapshot.team.checks):
        if authors := [each.origin for each in checks if isinstance(each.origin, Author)]:
            # The checks of one list were written together, and so have the same rights.
            return authors[0]
    sandboxes = {member.rights.sandbox for member in snapshot.workers if member.rights}
    may_write = snapshot.branch is not None or bool(sandboxes - {"read-only"})
    return author_with("workspace-write" if may_write else "read-only", _directory_of(snapshot))
