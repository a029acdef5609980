"""`switchboard run` and `switchboard plan`: their options. `run_flow` does what they say."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core import agent_names
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import sentence, trim
from dsh_switchboard.entrypoints.cli import completion
from dsh_switchboard.entrypoints.cli.authority import speaking_to_the_caller
from dsh_switchboard.entrypoints.cli.shared import as_text, as_texts, print_json
from dsh_switchboard.services.checks.limits import WINDOW_LIMIT

if TYPE_CHECKING:
    from dsh_switchboard.core.agents import Agent
    from dsh_switchboard.features.teams.runs import Limit
    from dsh_switchboard.services.plans import Plan

commands = typer.Typer()

Usd = Annotated[
    str | None,
    typer.Option(
        callback=as_text, metavar="DOLLARS", help="The most to spend. This or --tokens is required."
    ),
]
Tokens = Annotated[
    str | None, typer.Option(callback=as_text, metavar="N", help="The most to spend, in tokens.")
]
AgentName = Annotated[
    str | None,
    typer.Option(
        callback=as_text,
        autocompletion=completion.agents,
        metavar="NAME",
        help=f"What does the work: {agent_names.CHOICES}.",
    ),
]
Model = Annotated[
    str | None,
    typer.Option(callback=as_text, help="Such as deepseek/deepseek-flash. Default: the agent's."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Start without asking.")]
Patch = Annotated[
    list[Path] | None,
    typer.Option(
        exists=True, dir_okay=False, metavar="FILE", help="A dsh patch file to apply. Repeatable."
    ),
]

# These say how one launch begins, and repeating them would not go on with the run.
_NOT_TO_REPEAT = ("--fresh", "--dry-run")
_MOST_AGENTS = 16


def _limit(usd: str | None, tokens: str | None, *, is_required: bool = True) -> "Limit | None":
    if usd is not None and tokens is not None:
        raise typer.BadParameter(_("Give --usd or --tokens, and not both."))
    if usd is None and tokens is None:
        if is_required:
            raise typer.BadParameter(_("Give a cap, such as --usd 10 or --tokens 2,000,000."))
        return None
    from dsh_switchboard.admin import caps
    from dsh_switchboard.features.teams.runs import Limit

    if usd is not None:
        limit = Limit(unit="usd", amount=caps.limit_of("usd", usd))
    else:
        limit = Limit(unit="tokens", amount=caps.limit_of("tokens", tokens or ""))
    if limit.amount == 0:
        raise typer.BadParameter(_("With a cap of 0, no agent could start."))
    return limit


def _agent(written: str | None) -> "Agent | None":
    if written is None:
        return None
    if agent := agent_names.find(written):
        return agent
    said = sentence(agent_names.unknown(written))
    if trim(written).isdecimal():
        said += _(
            " For that many at once, give `switchboard run` --agents {count}.", count=trim(written)
        )
    elif "," in written:
        said += _(" A role's `agent` in switchboard.toml can list several.")
    raise typer.BadParameter(said, param_hint="--agent")


def _models(written: list[str]) -> list[str]:
    try:
        return agent_names.listed_models(written)
    except ValueError as error:
        raise typer.BadParameter(sentence(str(error)), param_hint="--model") from None


def _number_of_agents(written: str) -> int:
    if agent := agent_names.find(written):
        with speaking_to_the_caller():
            raise typer.BadParameter(
                _("That is how many work at once. Did you mean --agent {agent}?", agent=agent)
            )
    with suppress(ValueError):
        if 1 <= int(written) <= _MOST_AGENTS:
            return int(written)
    with speaking_to_the_caller():
        raise typer.BadParameter(_("Give a number from 1 to {limit}.", limit=_MOST_AGENTS))


def _read_plan(source: str, *, split: bool, parallel: bool) -> "Plan":
    from dsh_switchboard.services import plans

    if source != "-":
        return plans.read(Path(source), split=split, parallel=parallel)
    text = sys.stdin.buffer.read(plans.SIZE_LIMIT + 1)
    return plans.parse(text, _("Standard input"), split=split, parallel=parallel)


def _print_tasks(plan: "Plan") -> None:
    keys = ("id", "title", "description", "dependencies", "done")
    print_json([{key: getattr(task, key) for key in keys} for task in plan.tasks])


def _words() -> list[str]:
    return [as_text(word) or "" for word in sys.argv[1:] if word not in _NOT_TO_REPEAT]


@commands.command()
def run(
    plan: Annotated[
        str | None,
        typer.Argument(metavar="PLAN", help="A plan's file or folder, or - for standard input."),
    ] = None,
    issue: Annotated[
        list[str] | None,
        typer.Option(
            callback=as_texts, metavar="N", help="An issue to do, in place of a plan. Repeatable."
        ),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            callback=as_text, metavar="LABEL", help="Do the open issues that have this label."
        ),
    ] = None,
    usd: Usd = None,
    tokens: Tokens = None,
    check: Annotated[
        list[str] | None,
        typer.Option(
            callback=as_texts,
            metavar="CMD",
            help="A command that every task must pass. Repeatable.",
        ),
    ] = None,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Run no checks but a task's own.")
    ] = False,
    setup: Annotated[
        str | None,
        typer.Option(
            callback=as_text, metavar="CMD", help="The command that installs what a copy needs."
        ),
    ] = None,
    protect: Annotated[
        list[str] | None,
        typer.Option(
            callback=as_texts,
            metavar="PATTERN",
            help="Paths that no task may change, as in .gitignore. Repeatable.",
        ),
    ] = None,
    holdout: Annotated[
        str | None,
        typer.Option(
            callback=as_text,
            metavar="DIR",
            help="Tests that must pass, and that no agent can read.",
        ),
    ] = None,
    allow_failing: Annotated[
        bool,
        typer.Option("--allow-failing", help="Let the tests that fail at the start go on failing."),
    ] = False,
    agents: Annotated[
        int | None,
        typer.Option(
            parser=_number_of_agents,
            metavar="N",
            help=f"How many agents at once, up to {_MOST_AGENTS}. Default: 4.",
        ),
    ] = None,
    window: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=WINDOW_LIMIT,
            metavar="N",
            help="How many runs of the checks at once. Default: what the machine has room for.",
        ),
    ] = None,
    agent: AgentName = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            callback=as_texts,
            metavar="MODEL",
            help="Such as deepseek/deepseek-flash. Repeat it for dearer ones to try after a "
            "failure. Default: the agent's.",
        ),
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Have each task reviewed, and then the whole branch.")
    ] = False,
    parallel: Annotated[
        bool, typer.Option("--parallel", help="Drop the order in which the tasks are written.")
    ] = False,
    split: Annotated[
        bool, typer.Option("--split", help="Make a task of each checkbox, whatever the headings.")
    ] = False,
    name: Annotated[
        str | None,
        typer.Option(callback=as_text, metavar="NAME", help="Names the run and its branch."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            callback=as_text, metavar="REF", help="Start from this, and not from your last commit."
        ),
    ] = None,
    push: Annotated[bool, typer.Option("--push", help="Push the branch at the end.")] = False,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push the branch, and open or update a pull request.")
    ] = False,
    yes: Yes = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be done.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start over on a new branch, and keep the old one.")
    ] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Go on without the terminal.")] = False,
    patch: Patch = None,
) -> None:
    """Have agents carry out a plan or issues, on a checked branch and under a cap.

    The same command goes on with a run that has stopped, and watches one that is running.
    """
    if check and no_check:
        raise typer.BadParameter(_("Give --check or --no-check, and not both."))
    limit = _limit(usd, tokens, is_required=not dry_run)
    chosen_agent, models = _agent(agent), _models(model or [])
    if (plan is None) == (not issue and label is None):
        raise typer.BadParameter(_("Give either a plan, or --issue or --label."))
    if label is not None and not trim(label):
        raise typer.BadParameter(_("Give a label's name."))
    read = None if plan is None else _read_plan(plan, split=split, parallel=parallel)
    if read and dry_run and as_json:
        _print_tasks(read)
        return
    from dsh_switchboard.admin.runs.request import Flags
    from dsh_switchboard.entrypoints.cli import run_flow

    flags = Flags(
        limit=limit,
        checks=check or [],
        no_check=no_check,
        setup=setup,
        protect=protect or [],
        holdout=holdout,
        allow_failing=allow_failing,
        agents=agents,
        agent=chosen_agent,
        window=window,
        models=models,
        review=review,
        name=name,
        base=base,
        push=push or pr,
        pull_request=pr,
        patches=patch or [],
        words=_words(),
    )
    manner = run_flow.Manner(yes=yes, dry_run=dry_run, as_json=as_json, fresh=fresh, detach=detach)
    if read:
        raise typer.Exit(run_flow.run(read, flags, manner))
    from dsh_switchboard.admin.runs import issues

    choice = issues.Choice([issues.named(each) for each in issue or []], label and trim(label))
    if dry_run and as_json:
        _print_tasks(run_flow.plan_of_issues(choice, flags, manner))
        return
    raise typer.Exit(run_flow.run(choice, flags, manner))


@commands.command()
def plan(
    goal: Annotated[str, typer.Argument(callback=as_text, help='Such as "Add coupons".')],
    usd: Usd = None,
    tokens: Tokens = None,
    agent: AgentName = None,
    model: Model = None,
    yes: Yes = False,
    patch: Patch = None,
) -> None:
    """Have a read-only agent study the repository, and write a plan for you to edit and run."""
    limit, chosen_agent = _limit(usd, tokens), _agent(agent)
    if not goal.strip():
        raise typer.BadParameter(_("Give a goal."))
    from dsh_switchboard.admin.runs.request import Flags
    from dsh_switchboard.entrypoints.cli import run_flow

    flags = Flags(
        limit=limit,
        agent=chosen_agent,
        models=_models([model or ""]),
        patches=patch or [],
        words=_words(),
    )
    raise typer.Exit(run_flow.plan(goal.strip(), flags, yes=yes))
