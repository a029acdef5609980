"""`switchboard task`: the commands that show one task of a team, and steer it."""

from textwrap import indent
from typing import Annotated

import typer

from dsh_switchboard.core.text import compact_json
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Row,
    as_person,
    as_text,
    print_json,
    read,
    say,
)
from dsh_switchboard.entrypoints.cli.teams import MemberId, TeamName

commands = typer.Typer()
task = typer.Typer(no_args_is_help=True, help="Show, steer and overrule a team's tasks.")
commands.add_typer(task, name="task")

TaskId = Annotated[str, typer.Argument(callback=as_text, metavar="TASK", help="Such as t3.")]
Note = Annotated[str | None, typer.Option(callback=as_text, help="For its next holder.")]


def _result(result: Row) -> str:
    """Return the result of one check as text, with the check's output indented below."""
    verdict = "passed" if result["verified"] else "failed"
    if "merged" in result:  # The check ran on the change as merged with the team's branch.
        verdict += " once merged"
    return f"{verdict}: {result['evidence']}\n{indent(result.get('output', ''), '  ')}".rstrip()


@task.command("show")
def show_task(team: TeamName, task_id: TaskId, as_json: AsJson = False) -> None:
    """Show a task's description, output, failure and history, whole."""
    from dsh_switchboard.admin.teams import reading

    found = read(lambda tx: reading.task_details(tx, team, task_id))
    if as_json:
        print_json([found])
        return
    why = f": {found['why']}" if found.get("why") else ""
    say(f"{found['id']} {found['title']}")
    who = found["assignee"]
    if not who and found["status"] == "pending":
        who = "anyone"
    for_whom = f", for {who}" if who else ""
    say(f"It is {found['status']}{for_whom}{why}.")
    is_failed = found["status"] == "failed"
    sections = {
        "Changed tests": found["aboutChangedTests"],
        "Depends on": ", ".join(found["dependencies"]),
        "Description": found["description"],
        "Checks": "\n".join(map(compact_json, found["checks"])),
        "Reviewer": found.get("reviewer"),
        "On the branch": "\n".join(f"{each} on {found['branch']}" for each in found["commits"]),
        "Results of its checks": "\n".join(map(_result, found["results"])),
        "Evidence": found["evidence"],
        "Failure" if is_failed else "Output": found["output"],
    }
    for heading, text in sections.items():
        if text:
            say(f"\n{heading}:\n{indent(text, '  ')}")
    say("\nHistory:")
    for entry in found["history"]:
        names_a_holder = entry["event"] in ("claimed", "retried", "replanned") and entry["assignee"]
        holder = f", for {entry['assignee']}" if names_a_holder else ""
        say(f"  {entry['at']}  {entry['event']} by {entry['by']}{holder}")
        # The task's output has been printed above, and is not repeated.
        if entry["text"] and entry["text"] != found["output"]:
            say(indent(entry["text"], "    "))


@task.command()
def retry(team: TeamName, task_id: TaskId, note: Note = None) -> None:
    """Hand a failed or cancelled task out again."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.retry(call, team, task_id, note)))


@task.command()
def assign(team: TeamName, task_id: TaskId, member: MemberId, note: Note = None) -> None:
    """Give a task to a member, or in a run to a role. It starts once its holder has stopped."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.assign(call, team, task_id, member, note)))


@task.command()
def answer(
    team: TeamName,
    task_id: TaskId,
    text: Annotated[str, typer.Argument(callback=as_text, help="Your answer.")],
) -> None:
    """Answer the question that a run's agent has asked about its task."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.answer(call, team, task_id, text)))


@task.command()
def cancel(team: TeamName, task_id: TaskId) -> None:
    """Cancel a task, and stop its holder."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.cancel(call, team, task_id)))


@task.command()
def accept(team: TeamName, task_id: TaskId) -> None:
    """Overrule a review or a check. The merge queue's checks must still pass."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.accept(call, team, task_id)))


@task.command()
def reject(team: TeamName, task_id: TaskId, note: Note = None) -> None:
    """Send a task that was handed in back to its holder."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.reject(call, team, task_id, note)))
