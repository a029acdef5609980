"""`switchboard task`: the commands that show one task of a team, and steer it."""

from datetime import datetime
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, fold, one_line
from dsh_switchboard.entrypoints.cli.authority import is_agents_command
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Row,
    as_person,
    as_text,
    print_json,
    say,
    with_store,
)
from dsh_switchboard.entrypoints.cli.teams import MemberId, TeamName

if TYPE_CHECKING:
    from dsh_switchboard.store import Transaction

commands = typer.Typer()
task = typer.Typer(
    no_args_is_help=True, help="Show, steer and overrule the tasks of a run or a team."
)
commands.add_typer(task, name="task")

TaskId = Annotated[
    str, typer.Argument(callback=as_text, metavar="TASK", help="Its id in the plan, or such as t3.")
]
Note = Annotated[str | None, typer.Option(callback=as_text, help="For its next holder.")]
KeptNote = Annotated[str | None, typer.Option(callback=as_text, help="To keep with the task.")]

_LINES_SHOWN = 20
_LINE_CHARACTERS = 200


def _result(result: Row) -> str:
    """Return the result of one check as text, with the check's output indented below."""
    # The catalogue's "passed" is a member passing on a task, so the verdict has texts of its own.
    merged = _(" once merged") if "merged" in result else ""  # It ran on the team's branch.
    about = {"merged": merged, "evidence": result["evidence"]}
    if result["verified"]:
        verdict = _("passed{merged}: {evidence}", **about)
    else:
        verdict = _("failed{merged}: {evidence}", **about)
    return f"{verdict}\n{indent(result.get('output', ''), '  ')}".rstrip()


def _heading_of(line: Row) -> str:
    """Return the start of a line of a transcript, such as `14:02:11  t1-developer calls:`."""
    from dsh_switchboard.admin.teams import watching

    at = datetime.fromisoformat(line["at"]).astimezone()
    return f"{at:%H:%M:%S}  {line['agent']} {watching.verb_of(line['kind'])}:"


def _say_what_is_not_here(seen: Row) -> None:
    for agent in seen["agents"]:
        if agent["linesDropped"]:
            say(
                _(
                    "The first {count} lines of {name} are no longer kept.",
                    count=f"{agent['linesDropped']:,}",
                    name=agent["name"],
                )
            )
    for machine in seen["otherMachines"]:
        say(
            _(
                "What its agents on {machine} said and did can be read only on that machine.",
                machine=machine,
            )
        )


def _say_last_lines(found: Row) -> None:
    if found["transcript"]:
        say("\n" + _("What its agents said and did:"))
        for line in found["transcript"]:
            say(f"  {_heading_of(line)} {one_line(line['text'], _LINE_CHARACTERS)}")
        total = len(found["transcript"]) + found["linesLeftOut"]
        command = f"switchboard task log {found['teamId']} {found['id']}"
        say(
            "  "
            + _(
                "Read {lines} with: {command}",
                lines=_("all {total} lines", total=f"{total:,}") if total > 1 else _("it whole"),
                command=command,
            )
        )
    if found["agents"]:
        say("\n" + _("Conversations:"))
    # A member that has moved to a new captain has two sessions, and one conversation.
    for agent in {it["openCommand"] or it["id"]: it for it in found["agents"]}.values():
        if agent["openCommand"]:
            say(
                "  "
                + _(
                    "{name}, to open once it is done: {command}",
                    name=agent["name"],
                    command=agent["openCommand"],
                )
            )
        else:
            say(
                "  "
                + _("{name}, to read: {command}", name=agent["name"], command=agent["logCommand"])
            )
    _say_what_is_not_here(found)


@task.command("show")
def show_task(team: TeamName, task_id: TaskId, as_json: AsJson = False) -> None:
    """Show a task's description, output, failure and history, and what its agents last did."""
    from dsh_switchboard.admin.teams import reading, watching

    is_person = not is_agents_command.get()  # No agent may read another's transcript.

    def look(tx: "Transaction", home: Path) -> Row:
        seen = watching.of_task(tx, home, team, task_id, _LINES_SHOWN) if is_person else {}
        return reading.task_details(tx, team, task_id) | seen

    found = with_store(lambda settings, store: store.read(look, settings.home))
    if as_json:
        print_json([found])
        return
    why = f": {found['why']}" if found.get("why") else ""
    say(f"{found['id']} {found['title']}")
    who = found["assignee"]
    if not who and found["status"] == "pending":
        who = _("anyone")
    for_whom = _(", for {who}", who=who) if who else ""
    say(
        _(
            "Its status is {status}{for_whom}{why}.",
            status=_(found["status"]),
            for_whom=for_whom,
            why=why,
        )
    )
    is_failed = found["status"] == "failed"
    sections = {
        _("Changed tests"): found["aboutChangedTests"],
        _("Depends on"): ", ".join(found["dependencies"]),
        _("Description"): found["description"],
        _("Checks"): "\n".join(
            each["target"] if each["type"] == "command" else compact_json(each)
            for each in found["checks"]
        ),
        _("Reviewer"): found.get("reviewer"),
        _("On the branch"): "\n".join(
            _("{commit} on {branch}", commit=each, branch=found["branch"])
            for each in found["commits"]
        ),
        _("Results of its checks"): "\n".join(map(_result, found["results"])),
        _("Evidence"): found["evidence"],
        _("Failure") if is_failed else _("Output"): found["output"],
    }
    for heading, text in sections.items():
        if text:
            say(f"\n{heading}:\n{indent(text, '  ')}")
    say("\n" + _("History:"))
    for entry in found["history"]:
        names_a_holder = entry["event"] in ("claimed", "retried", "replanned") and entry["assignee"]
        holder = _(", for {who}", who=entry["assignee"]) if names_a_holder else ""
        say(
            "  "
            + _(
                "{at}  {event} by {by}{holder}",
                at=entry["at"],
                event=_(entry["event"]),
                by=entry["by"],
                holder=holder,
            )
        )
        # The task's output has been printed above, and is not repeated.
        if entry["text"] and entry["text"] != found["output"]:
            say(indent(entry["text"], "    "))
    if is_person:
        _say_last_lines(found)


@task.command()
def log(
    team: TeamName,
    task_id: TaskId,
    agent: Annotated[
        str | None, typer.Option(callback=as_text, help="Only this agent: its name or session.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print all that a task's agents have said and done."""
    from dsh_switchboard.admin.teams import watching

    seen = with_store(
        lambda settings, store: store.read(watching.of_task, settings.home, team, task_id, None)
    )
    lines = seen["transcript"]
    if agent:
        chosen = [
            each for each in seen["agents"] if fold(agent) in (fold(each["name"]), each["id"])
        ]
        if not chosen:
            names = ", ".join(dict.fromkeys(each["name"] for each in seen["agents"])) or _("none")
            message = _(
                "{agent} has no lines on that task. Its agents: {names}.",
                agent=one_line(agent, 80),
                names=names,
            )
            raise Refusal("unknown-member", message)
        lines = [line for line in lines if any(line["session"] == each["id"] for each in chosen)]
    if as_json:
        print_json(lines)
        return
    _say_what_is_not_here(seen)
    for line in lines:
        say(f"{_heading_of(line)}\n{indent(line['text'], '  ')}")
    if not lines and not seen["otherMachines"]:
        say(_("No agent that Switchboard started has said anything about that task."))


@task.command()
def add(
    team: TeamName,
    text: Annotated[
        str, typer.Argument(callback=as_text, help="Its title, and any further lines.")
    ],
) -> None:
    """Add a task to a team or a run."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.add(call, team, text)))


@task.command("note")
def add_note(
    team: TeamName,
    task_id: TaskId,
    text: Annotated[str, typer.Argument(callback=as_text, help="Your note.")],
) -> None:
    """Add a note to a task, for its agent at work, its reviewer and every later agent."""
    from dsh_switchboard.admin.teams import notes

    say(as_person(lambda call: notes.add(call, team, task_id, text)))


@task.command()
def retry(team: TeamName, task_id: TaskId, note: Note = None) -> None:
    """Hand a failed or cancelled task out again."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.retry(call, team, task_id, note)))


@task.command()
def assign(team: TeamName, task_id: TaskId, member: MemberId, note: Note = None) -> None:
    """Give a task to a member, or in a run to a role. It starts once its holder has stopped."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.assign(call, team, task_id, member, note)))


@task.command()
def answer(
    team: TeamName,
    task_id: TaskId,
    text: Annotated[str, typer.Argument(callback=as_text, help="Your answer.")],
) -> None:
    """Answer the question that a run's agent has asked about its task."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.answer(call, team, task_id, text)))


@task.command()
def cancel(team: TeamName, task_id: TaskId, note: KeptNote = None) -> None:
    """Cancel a task, and stop its holder."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.cancel(call, team, task_id, note)))


@task.command()
def accept(team: TeamName, task_id: TaskId, note: KeptNote = None) -> None:
    """Overrule a review or a check. The merge queue's checks must still pass."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.accept(call, team, task_id, note)))


@task.command()
def reject(team: TeamName, task_id: TaskId, note: Note = None) -> None:
    """Send a task's work back. If it has landed, a new task changes it as your note says."""
    from dsh_switchboard.admin.teams import task_controls

    say(as_person(lambda call: task_controls.reject(call, team, task_id, note)))
