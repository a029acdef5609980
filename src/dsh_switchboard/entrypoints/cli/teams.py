"""`switchboard team`: the commands that list, show, steer and end teams."""

from typing import Annotated

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import NANOS_PER_DOLLAR, dollars
from dsh_switchboard.entrypoints.cli import completion
from dsh_switchboard.entrypoints.cli.authority import speaking_to_the_caller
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
team = typer.Typer(no_args_is_help=True, help="List, steer and end runs and teams.")
commands.add_typer(team, name="team")

TeamName = Annotated[
    str,
    typer.Argument(
        callback=as_text,
        autocompletion=completion.teams,
        metavar="TEAM",
        help="A run or a team, by its name or id.",
    ),
]
MemberId = Annotated[str, typer.Argument(callback=as_text, metavar="MEMBER", help="A member's id.")]

_SHORT_HASH = 10
_MOST_DIGITS = 15


def _in_words(row: Row) -> Row:
    """Return a team's row with its captain, tasks and tokens as text for a table."""
    tasks = ", ".join(f"{count:,} {_(status)}" for status, count in sorted(row["counts"].items()))
    tokens = f"{row['tokens']['spent']:,}"
    if limit := row["tokens"]["budget"]:
        tokens += _(" of {limit}", limit=f"{limit:,}")
    if limit := row["tokens"].get("budgetUsd"):
        spent = row["tokens"]["spentUsd"]
        tokens += _(
            ", {spent} of {limit}",
            spent=dollars(spent * NANOS_PER_DOLLAR),
            limit=dollars(limit * NANOS_PER_DOLLAR),
        )
    return {**row, "captain": row["captainName"] or _("(a run)"), "tasks": tasks, "tokens": tokens}


@team.command("list")
def list_teams(
    ended_too: Annotated[bool, typer.Option("--all", help="Ended ones too.")] = False,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the live runs and teams, newest first."""
    from dsh_switchboard.admin.teams import reading

    rows = read(lambda tx: reading.listed(tx, limit + 1, ended_too=ended_too))
    columns = ("id", "name", "state", "project", "captain", "tasks", "tokens")
    listed = rows if as_json else list(map(_in_words, rows))
    print_listing(listed, columns, as_json, _("No teams."), limit)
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
    leader = (
        _("Led by {captain}", captain=words["captain"])
        if found["captain"]
        else _("It is a run, with no captain")
    )
    say(
        _(
            "Team {name} ({id}), {state}. {leader}.",
            name=found["name"],
            id=found["id"],
            state=_(found["state"]),
            leader=leader,
        )
    )
    about = {
        _("Goal"): found["goal"],
        _("Branch"): found["branch"],
        _("Setup"): found["setup"],
        _("Copies left"): found["trouble"],
    }
    if found["notice"]:
        say(found["notice"])
    for label, value in about.items():
        if value:
            say(_("{label}: {value}", label=label, value=value))
    for check in found["checks"]:
        say(_("Check: {check}", check=as_typed(check)))
    say(
        _(
            "Tasks: {tasks}. Tokens: {tokens}.",
            tasks=words["tasks"] or _("none"),
            tokens=words["tokens"],
        )
    )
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
        say(_("And {count} more. `switchboard task show` shows any one.", count=f"{more:,}"))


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
        with speaking_to_the_caller():
            raise typer.BadParameter(
                _("It is a whole number of tokens, such as 2000000 or 2,000,000.")
            )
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
        raise typer.BadParameter(_("Give either TOKENS or --usd."))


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
        raise typer.BadParameter(_("Give either --check or --no-check."))
    checks = [] if no_check else check
    if checks is None and (task is not None or setup is None):
        raise typer.BadParameter(_("Give --check or --no-check, or --setup without --task."))
    say(as_person(lambda call: corrections.correct(call, name, checks, task, setup)))
