"""`switchboard team`: the commands that list, show, steer and end teams."""

from typing import Annotated

import typer

from dsh_switchboard.core.money import NANOS_PER_DOLLAR, dollars
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Limit,
    Row,
    as_person,
    as_text,
    print_json,
    print_listing,
    read,
    say,
    show,
    table_of,
)

commands = typer.Typer()
team = typer.Typer(no_args_is_help=True, help="List, steer, hand over and end teams.")
commands.add_typer(team, name="team")

TeamName = Annotated[str, typer.Argument(callback=as_text, metavar="TEAM", help="A name or an id.")]
MemberId = Annotated[str, typer.Argument(callback=as_text, metavar="MEMBER", help="A member's id.")]

_SHORT_HASH = 10
_MOST_DIGITS = 15


def _in_words(row: Row) -> Row:
    """Return a team's row with its captain, tasks and tokens as text for a table."""
    tasks = ", ".join(f"{count:,} {status}" for status, count in sorted(row["counts"].items()))
    tokens = f"{row['tokens']['spent']:,}"
    if limit := row["tokens"]["budget"]:
        tokens += f" of {limit:,}"
    if limit := row["tokens"].get("budgetUsd"):
        spent = row["tokens"]["spentUsd"]
        tokens += f", {dollars(spent * NANOS_PER_DOLLAR)} of {dollars(limit * NANOS_PER_DOLLAR)}"
    return {**row, "captain": row["captainName"] or "(a run)", "tasks": tasks, "tokens": tokens}


@team.command("list")
def list_teams(
    ended_too: Annotated[bool, typer.Option("--all", help="Ended ones too.")] = False,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the live teams, newest first."""
    from dsh_switchboard.admin.teams import reading

    rows = read(lambda tx: reading.listed(tx, limit + 1, ended_too=ended_too))
    columns = ("id", "name", "state", "project", "captain", "tasks", "tokens")
    listed = rows if as_json else list(map(_in_words, rows))
    print_listing(listed, columns, as_json, "No teams.", limit)
    if as_json:
        return
    for row in rows[:limit]:
        if row["notice"]:  # This is a sentence that explains the team's state.
            say(f"{row['id']}: {row['notice']}")


@team.command("show")
def show_team(name: TeamName, as_json: AsJson = False) -> None:
    """Show a team's members and tasks, and why each open task waits."""
    from dsh_switchboard.admin.teams import reading
    from dsh_switchboard.admin.teams.corrections import as_typed

    found = read(lambda tx: reading.team_details(tx, name))
    if as_json:
        print_json([found])
        return
    words = _in_words(found)
    leader = f"Led by {words['captain']}" if found["captain"] else "It is a run, with no captain"
    say(f"Team {found['name']} ({found['id']}), {found['state']}. {leader}.")
    about = {
        "Goal": found["goal"],
        "Branch": found["branch"],
        "Setup": found["setup"],
        "Copies left": found["trouble"],
    }
    if found["notice"]:
        say(found["notice"])
    for label, value in about.items():
        if value:
            say(f"{label}: {value}")
    for check in found["checks"]:
        say(f"Check: {as_typed(check)}")
    say(f"Tasks: {words['tasks'] or 'none'}. Tokens: {words['tokens']}.")
    # A member's tokens come by model, and the table shows their sum.
    members = [each | {"tokens": f"{sum(each['tokens'].values()):,}"} for each in found["members"]]
    if members:
        show("", table_of(members, ("id", "role", "state", "tokens", "sessionId", "lastWords")))
    if found["tasks"]:
        rows = [each | {"commit": (each["commit"] or "")[:_SHORT_HASH]} for each in found["tasks"]]
        columns = ["id", "title", "status", "assignee", "commit", "why"]
        if not found["branch"]:
            columns.remove("commit")
        show("", table_of(rows, columns))
    if more := sum(found["counts"].values()) - len(found["tasks"]):
        say(f"And {more:,} more. `switchboard task show` shows any one.")


@team.command()
def end(
    name: TeamName,
    push: Annotated[bool, typer.Option("--push", help="Then push its branch.")] = False,
    pr: Annotated[bool, typer.Option("--pr", help="Then push, and open a pull request.")] = False,
) -> None:
    """Stop a team's members and cancel its open tasks. Its record stays.

    --push and --pr also work for a team or a run that has ended already.
    """
    if push or pr:
        from dsh_switchboard.entrypoints.cli import publishing

        raise typer.Exit(publishing.end_team(name, with_pull_request=pr))
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.end(call, name)))


@team.command("hand-over")
def hand_over(
    name: TeamName,
    session: Annotated[
        str, typer.Argument(callback=as_text, metavar="SESSION", help="An id, a title or a domain.")
    ],
) -> None:
    """Make another session the captain."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.hand_over(call, name, session)))


@team.command()
def remove(name: TeamName, member: MemberId) -> None:
    """Stop a member, and free its tasks and its place."""
    from dsh_switchboard.admin.teams import controls

    say(as_person(lambda call: controls.remove(call, name, member)))


def _tokens(text: str) -> int:
    """Parse a number of tokens. Commas are allowed, since that is how we print one."""
    digits = text.strip().replace(",", "").replace("_", "")
    if not (digits.isdecimal() and len(digits) <= _MOST_DIGITS and int(digits) > 0):
        raise typer.BadParameter("It is a whole number of tokens, such as 2000000 or 2,000,000.")
    return int(digits)


@team.command()
def budget(
    name: TeamName,
    tokens: Annotated[
        int | None, typer.Argument(parser=_tokens, metavar="[TOKENS]", help="Such as 2,000,000.")
    ] = None,
    usd: Annotated[
        str | None, typer.Option(callback=as_text, help="Dollars instead, such as 2.50.")
    ] = None,
) -> None:
    """Set what a team's members may spend in all, from its start."""
    from dsh_switchboard.admin.caps import limit_of
    from dsh_switchboard.admin.teams import controls

    if tokens and usd is None:
        say(as_person(lambda call: controls.set_budget(call, name, tokens)))
    elif usd and tokens is None:
        say(as_person(lambda call: controls.set_budget(call, name, limit_of("usd", usd), "usd")))
    else:
        raise typer.BadParameter("Give either TOKENS or --usd.")


@team.command()
def correct(
    name: TeamName,
    check: Annotated[
        list[str] | None,
        typer.Option(help="A command that must pass. Can be repeated. Replaces all the checks."),
    ] = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Remove all the checks.")] = False,
    task: Annotated[
        str | None, typer.Option(callback=as_text, help="Change this task's own checks instead.")
    ] = None,
    setup: Annotated[
        str | None, typer.Option(callback=as_text, help="What installs a copy. '' for nothing.")
    ] = None,
) -> None:
    """Replace a live team's checks or its setup."""
    from dsh_switchboard.admin.teams import corrections

    if check and no_check:
        raise typer.BadParameter("Give either --check or --no-check.")
    checks = [] if no_check else check
    if checks is None and (task is not None or setup is None):
        raise typer.BadParameter("Give --check or --no-check, or --setup without --task.")
    say(as_person(lambda call: corrections.correct(call, name, checks, task, setup)))
