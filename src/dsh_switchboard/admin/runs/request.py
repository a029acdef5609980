"""Turning what the person has typed, their plan and the project's settings into an order."""

import os
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from dsh_switchboard.admin.runs.models import Models
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.admin.runs.roles import Casting
from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import new_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import CONFIG_NAME, Settings
from dsh_switchboard.core.text import digest, one_line, some_of, trim
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.run_rules import new_tasks
from dsh_switchboard.features.teams.runs import DEVELOPER, REVIEWER, Limit, Role, Rules
from dsh_switchboard.host.models import Route
from dsh_switchboard.services import project_file
from dsh_switchboard.services.checks.limits import problem_with_commands
from dsh_switchboard.services.domains import patterns
from dsh_switchboard.services.landing import window
from dsh_switchboard.services.landing.guard_rules import GuardRules, holdout_at
from dsh_switchboard.services.money import prices
from dsh_switchboard.services.plans import Plan, PlanTask
from dsh_switchboard.services.project_file import ProjectFile
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import repository
from dsh_switchboard.services.workspaces.reading_git import read_only_git

AGENTS = 4
"""The number of agents that work at once, unless the person has chosen another."""
_NAME_CHARACTERS = 64


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The options of the command, which win over `switchboard.toml`."""

    limit: Limit | None
    checks: list[str] = field(default_factory=list)
    no_check: bool = False
    setup: str | None = None
    protect: list[str] = field(default_factory=list)
    holdout: str | None = None
    allow_failing: bool = False
    agents: int | None = None
    agent: Agent | None = None
    window: int | None = None
    models: list[str] = field(default_factory=list)
    review: bool = False
    name: str | None = None
    base: str | None = None
    push: bool = False
    pull_request: bool = False
    key: str | None = None
    """The key of a run of issues, which does not depend on what they say."""
    patches: list[Path] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """The words after `switchboard`, as they are to be typed in order to go on with the run."""


def checkout_around(directory: Path) -> Path:
    """Return the top of the git checkout that a directory is in, or refuse."""
    top = Path(projects.checkout_root(str(directory.resolve())))
    if not os.path.lexists(top / ".git"):
        message = _(
            "{directory} is not in a git repository. Go to the one that is to be worked on.",
            directory=directory,
        )
        raise Refusal("not-a-repository", message)
    return top


def has_commit(top: Path, name: str) -> bool:
    asked = f"{one_line(name, 1000)}^{{commit}}\n"
    return read_only_git(top, "cat-file", "--batch-check=%(objecttype)", feed=asked) == "commit\n"


def base_of(top: Path, flags: Flags) -> str:
    """Return the name of the commit to start from, or refuse if there is no such commit."""
    base = trim(flags.base or "") or "HEAD"
    if not has_commit(top, base):
        raise repository.no_commit(base)
    return base


def _name_of(top: Path, plan: Plan, flags: Flags) -> str:
    name = trim(flags.name or "") or plan.title
    if not name and plan.path:
        # Other tools give every plan one of these names, so a folder's name says more.
        name = {"tasks.md": plan.path.parent.name, "tasks.json": top.name}.get(
            plan.path.name, plan.path.stem
        )
    return one_line(name or "", _NAME_CHARACTERS) or "Plan"


def key_of(settings: Settings, top: Path, plan: Plan, flags: Flags) -> str:
    """Return the key of a run. A plan that has no path is known by its name, or else its text."""
    known_by = [str(plan.path)] if plan.path else ["-", flags.name or plan.title or plan.text]
    return digest(settings.machine_name, str(top), known_by)[:16]


def order_to_run(settings: Settings, top: Path, plan: Plan, flags: Flags) -> Order:
    """Return the order for a new run of a plan. A run that goes on keeps its own team and name."""
    base = base_of(top, flags)
    project = project_file.read(top)
    models = Models.find(settings, flags.patches)
    to_do = [task for task in plan.tasks if not task.done]
    review = flags.review or REVIEWER in project.roles
    names = {DEVELOPER, *project.roles, *([REVIEWER] if review else [])}
    _require_known_roles(plan, to_do, names)
    checks = [] if flags.no_check else flags.checks or [*project.checks, *plan.checks]
    checks = list(dict.fromkeys(map(trim, checks)))
    problem = _("a command is blank") if "" in checks else problem_with_commands(checks)
    if problem:
        raise Refusal(
            "invalid-argument", _("The checks cannot be used: {problem}.", problem=problem)
        )
    setup = project.setup if flags.setup is None else trim(flags.setup)
    in_use = _names_in_use(to_do, review=review)
    casting = Casting(project, models, in_use, agent=flags.agent, model=flags.models)
    roles = {name: casting.role(name) for name in sorted(names)}
    guard = _guard(settings, top, plan, project, flags)
    if any(route.agent != "dsh" for role in roles.values() for route in role.all_routes):
        guard = guard.with_client_settings()
    return Order(
        key=flags.key or key_of(settings, top, plan, flags),
        team=teams.new_team_id(),
        name=_name_of(top, plan, flags),
        directory=str(top),
        command=f"cd {shlex.quote(str(Path.cwd()))} && {shlex.join(['switchboard', *flags.words])}",
        plan=replace(plan, tasks=[new_tasks.fitted(task) for task in plan.tasks]),
        base=base,
        setup=setup or None,
        checks=checks,
        window=flags.window or project.window or window.of_machine(),
        guard=guard,
        rules=Rules(roles=roles, agents=flags.agents or project.agents or AGENTS, review=review),
        unusable=casting.unusable,
        limit=flags.limit,
        patches=[path.resolve() for path in flags.patches],
    )


def _guard(
    settings: Settings, top: Path, plan: Plan, project: ProjectFile, flags: Flags
) -> GuardRules:
    """Return the guard's rules. `--protect` adds to the file's paths, and never lifts one."""
    protect = [*project.protect, *map(_pattern, flags.protect)]
    holdout = project.holdout
    if flags.holdout is not None:  # The flag's path starts from where it was typed.
        holdout = trim(flags.holdout) and str(Path.cwd() / os.path.expanduser(trim(flags.holdout)))  # noqa: PTH111
    rules = GuardRules(
        protect=list(dict.fromkeys(protect)),
        holdout=holdout_at(holdout, top, settings),
        allow_failing=flags.allow_failing,
    )
    return rules.for_checkout(top, [top / project_file.NAME, *filter(None, [plan.path])])


def _pattern(written: str) -> str:
    try:
        return patterns.cleaned(trim(written))
    except ValueError as error:
        raise Refusal(
            "invalid-argument", _("--protect cannot be used: {error}.", error=error)
        ) from None


def order_to_plan(settings: Settings, top: Path, goal: str, flags: Flags) -> Order:
    """Return the order for one agent to write a plan. Such a run is never continued."""
    models = Models.find(settings, flags.patches)
    project = project_file.read(top)
    casting = Casting(project, models, [DEVELOPER], agent=flags.agent, model=flags.models)
    developer = casting.role(DEVELOPER).model_copy(update={"prompt": "", "dearer": []})
    return Order(
        key=new_id("plan"),
        team=teams.new_team_id(),
        name=one_line(f"Plan: {goal}", _NAME_CHARACTERS),
        directory=str(top),
        command=shlex.join(["switchboard", *flags.words]),
        goal=goal,
        guard=GuardRules(holdout=holdout_at(project.holdout, top, settings)),
        rules=Rules(roles={DEVELOPER: developer}, agents=1),
        unusable=casting.unusable,
        limit=flags.limit,
        patches=[path.resolve() for path in flags.patches],
    )


def _require_known_roles(plan: Plan, to_do: list[PlanTask], names: set[str]) -> None:
    for task in to_do:
        if task.role and task.role not in names:
            line = _(", line {line}", line=task.line) if task.line else ""
            raise Refusal(
                "bad-plan",
                _(
                    "{plan}{line}: task {id} names the role {role}, which {file} does not have. "
                    "The roles are: {names}.",
                    plan=plan.path or _("The plan"),
                    line=line,
                    id=task.id,
                    role=repr(one_line(task.role, 60)),
                    file=project_file.NAME,
                    names=some_of(sorted(names)),
                ),
            )


def _names_in_use(tasks: list[PlanTask], *, review: bool) -> list[str]:
    names = {task.role or DEVELOPER for task in tasks if not task.done}
    if review:
        names |= {REVIEWER, DEVELOPER}  # A developer closes the gaps that the last review finds.
    return sorted(names or {DEVELOPER})


def roles_in_use(order: Order) -> dict[str, Role]:
    """Return each role that a task or a review of the order has, by name."""
    names = _names_in_use(order.plan.tasks if order.plan else [], review=order.rules.review)
    return {name: order.rules.roles[name] for name in names}


def _routes_in_use(order: Order) -> list[Route]:
    return [route for role in roles_in_use(order).values() for route in role.all_routes]


def require_clients(order: Order) -> None:
    """Refuse if a role with work lists a client that cannot be used, even as a fallback."""
    for route in map(str, _routes_in_use(order)):
        if route in order.unusable:
            raise Refusal(*order.unusable[route])


def require_checks(order: Order, flags: Flags) -> None:
    tasks = order.plan.tasks if order.plan else []
    has_checks = order.checks or any(task.checks for task in tasks if not task.done)
    if order.guard.holdout and not has_checks:
        message = _(
            "No check would run the held-back tests. Give --check, or --holdout '' for none."
        )
        raise Refusal("no-check", message)
    if not (flags.no_check or has_checks):
        raise Refusal(
            "no-check",
            _(
                "Nothing would check the agents' work. Give --check with your tests' command, or "
                "let `switchboard init` write {file}. To run unchecked, give --no-check.",
                file=project_file.NAME,
            ),
        )


def require_prices(settings: Settings, order: Order) -> None:
    """Refuse a cap in dollars if a model has no price, since its requests could not be counted."""
    if order.limit is None or order.limit.unit != "usd":
        return
    for route in map(str, _routes_in_use(order)):
        if prices.of(settings, route) is None:
            raise Refusal(
                "no-price",
                _(
                    "{route} has no known price, so a cap in dollars cannot count it. Add {entry} "
                    "to {path}, with input and output in dollars for a million tokens. Or give "
                    "--tokens instead of --usd.",
                    route=route,
                    entry=prices.how_to_give(route),
                    path=settings.home / CONFIG_NAME,
                ),
            )
