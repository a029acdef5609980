"""What the person is shown before a run spends anything: all that they are asked to agree to."""

from collections.abc import Mapping
from pathlib import Path

from rich.cells import cell_len

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.runs import estimate, request
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.admin.runs.plan_changes import Comparison
from dsh_switchboard.admin.runs.records import Earlier
from dsh_switchboard.admin.runs.starting import Start
from dsh_switchboard.core import language
from dsh_switchboard.core.agents import TITLES
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import in_words
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import one_line, sentence, some_of
from dsh_switchboard.features.teams.runs import Role
from dsh_switchboard.features.teams.tasks import TAKEN
from dsh_switchboard.services import project_file
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.money import prices
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.services.plans import PlanTask, issues
from dsh_switchboard.services.workspaces import hook_files, signing, uncommitted
from dsh_switchboard.services.workspaces.git_config import GitConfig
from dsh_switchboard.services.workspaces.reading_git import read_only_git

_TITLE_CHARACTERS = 100
_LABEL_WIDTHS = {"en": 8, "zh": 10}
"""The terminal's cells for a label, of which a Chinese character takes two."""


def _labelled(label: str, values: list[str]) -> list[str]:
    """Return lines with a label before the first. A command keeps its line breaks."""
    lines = [line for value in values for line in value.split("\n")]
    width = _LABEL_WIDTHS[language.current()]
    first = f"{label}:" + " " * max(width - cell_len(label) - 1, 1)
    labels = [first, *[" " * width] * (len(lines) - 1)]
    return [each + line for each, line in zip(labels, lines, strict=True)]


def of_run(settings: Settings, start: Start, access: Mapping[str, str] = {}) -> str:
    """Describe an order with a plan. `access` says where the branch would be published."""
    order, earlier = start.order, start.earlier
    assert order.plan
    comparison = earlier.comparison if earlier else Comparison(None, None, order.plan)
    ticked = sum(task.done for task in order.plan.tasks)
    added = earlier.added if earlier else {}
    count = len(comparison.to_do) + len(added)
    opening = _("{name}: {tasks} to do", name=order.name, tasks=estimate.tasks_in_words(count))
    if earlier:
        opening += _(
            ", {count} done", count=sum(old.is_completed for old in comparison.known.values())
        )
    if ticked:
        opening += _(", {count} skipped as the plan marks them", count=ticked)
    width = max((cell_len(task.id) for task in comparison.to_do), default=0)
    begun = {id_ for id_, old in comparison.known.items() if old.task.status in TAKEN}
    begun -= {new.id for _old, new in comparison.changed}
    listed = [line for task in comparison.to_do for line in _task(task, width, task.id in begun)]
    if issues.is_key(order.key):
        listed = [line for task in comparison.to_do for line in _issue(task)][1:]
    listed += [f"  {id_}  {one_line(it.title, _TITLE_CHARACTERS)}" for id_, it in added.items()]
    review = _("each task, and then the whole branch") if order.rules.review else _("none")
    spent = earlier.spent if earlier else Amount()
    likely = estimate.in_words(start.samples, order.limit, count, spent)
    terms = [
        *_labelled(_("Branch"), [_branch(order, earlier), *left_out(order)]),
        *_labelled(_("Setup"), [order.setup or _("none")]),
        *_labelled(_("Checks"), order.checks or [_("none")]),
        *_labelled(_("Guard"), _guard(order.guard)),
        *_commits(Path(order.directory)),
        *of_access(access),
        *_labelled(_("Review"), [review]),
        *_labelled(
            _("Agents"),
            [_("up to {count} at once, a fresh one for each task", count=order.rules.agents)],
        ),
        *_labelled(_("Window"), [_window(order)]),
        *models_and_cap(settings, order, earlier),
        *(_labelled(_("Estimate"), [sentence(likely[0])]) if likely else []),
        *likely[1:],
    ]
    changed = changes(order, earlier) if earlier else []
    parts = ([sentence(opening), order.plan.rule], listed, changed, terms)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _window(order: Order) -> str:
    size = order.window
    return (
        _("up to {count} runs of the checks at once", count=size)
        if size > 1
        else _("one run of the checks at a time")
    )


def _task(task: PlanTask, width: int, is_begun: bool) -> list[str]:
    remarks = [_("after {ids}", ids=some_of(task.dependencies, 8))] if task.dependencies else []
    if is_begun:  # It goes on, even if the plan now has a new task before it.
        remarks = [_("begun")]
    if task.role:
        remarks.append(_("role {role}", role=task.role))
    if task.tests_may_change:
        remarks.append(_("tests may change"))
    padding = " " * (width - cell_len(task.id))
    line = f"  {padding}{task.id}  {one_line(task.title, _TITLE_CHARACTERS)}"
    if remarks:
        line += f"  ({'; '.join(remarks)})"
    checks = (_("check: {command}", command=command) for command in task.checks)
    return [line, *(f"  {'':>{width}}    {check}" for check in checks)]


def _issue(task: PlanTask) -> list[str]:
    """Return all of an issue that its agent gets, after an empty line."""
    return [
        "",
        f"  {task.id}  {task.title}",
        *(f"    {each}" for each in task.description.split("\n")),
    ]


def of_access(access: Mapping[str, str]) -> list[str]:
    return [line for label, text in access.items() for line in _labelled(label, [text])]


def _guard(rules: GuardRules) -> list[str]:
    lines = [_("no task may change {paths}", paths=", ".join(rules.all_protected))]
    if rules.holdout:
        lines.append(_("the held-back tests in {holdout} must pass", holdout=rules.holdout))
    if rules.allow_failing:
        lines.append(_("tests that fail at the start may go on failing"))
    return lines


def left_out(order: Order) -> list[str]:
    """Name what the person has not committed, apart from the files that a run reads as they are."""
    assert order.plan
    if order.base != "HEAD":
        return []
    top = Path(order.directory)
    read_anyway = {top / project_file.NAME, order.plan.path, *order.plan.siblings}
    try:
        found = uncommitted.paths(top)
    except Refusal:
        return []  # In a huge checkout git can take too long, and a run does not need the answer.
    names = [one_line(name, 60) for name in found if top / name not in read_anyway]
    if not names:
        return []
    return [_("Not committed, so no agent or check sees it: {paths}", paths=some_of(names, 5))]


def _branch(order: Order, earlier: Earlier | None) -> str:
    base = None if order.base == "HEAD" else order.base
    if earlier is None:
        start = base or _("the last commit")
        return _(
            "a new one, from {start} in {directory}, without uncommitted changes",
            start=start,
            directory=order.directory,
        )
    name, upstream = earlier.branch.name, earlier.branch.upstream
    if earlier.can_move_start:
        return _(
            "{name}, which has nothing yet, and now starts from {base}",
            name=name,
            base=base or _("your last commit"),
        )
    if not earlier.new_commits:
        return _("goes on with {name}", name=name)
    will_merge = upstream.ref and upstream.open_merge is None
    at_end = (
        _(" Those on {name} are merged in at the end.", name=upstream.name) if will_merge else ""
    )
    return _(
        "goes on with {name}, which lacks {count} of your commits.{at_end}\nIf the agents need "
        "those, first merge them into that branch, or give --fresh.",
        name=name,
        count=earlier.new_commits,
        at_end=at_end,
    )


def _commits(top: Path) -> list[str]:
    """Say which of the person's hooks are run, and how commits are signed, if either applies."""
    config = GitConfig.read(top)
    git_dir = top / read_only_git(top, "rev-parse", "--git-common-dir").removesuffix("\n")
    names = hook_files.installed(config, top, git_dir.resolve()).names
    signer = signing.configured(config, top)
    return [
        *(_labelled(_("Hooks"), [", ".join(names)]) if names else []),
        *(_labelled(_("Signed"), [_("with {key}", key=signer.in_words)]) if signer else []),
    ]


def _agents_of(role: Role) -> str:
    first, *others = (TITLES[route.agent] for route in role.routes)
    return (
        _("{first}, and at a usage limit {others}", first=first, others=_(", then ").join(others))
        if others
        else first
    )


def _run_by(order: Order) -> list[str]:
    """Say which agents run each role, unless dsh runs them all."""
    roles_by_agents: dict[str, list[str]] = {}
    for name, role in request.roles_in_use(order).items():
        roles_by_agents.setdefault(_agents_of(role), []).append(name)
    if list(roles_by_agents) == [TITLES["dsh"]]:
        return []
    lines = [
        f"{agents} ({', '.join(roles)})" if order.plan else agents
        for agents, roles in roles_by_agents.items()
    ]
    return _labelled(_("Run by"), lines)


def _joined(uses: list[str]) -> str:
    return ("; " if any("," in each for each in uses) else ", ").join(uses)


def models_and_cap(settings: Settings, order: Order, earlier: Earlier | None = None) -> list[str]:
    roles_by_route: dict[str, list[str]] = {}
    for name, role in request.roles_in_use(order).items():
        uses: dict[str, str] = {}
        for index, step in enumerate(role.steps):
            use = (
                name
                if index == 0
                else _("{name}, from attempt {number}", name=name, number=index + 1)
            )
            for route in step.routes:
                uses.setdefault(str(route), use)
        for route_name, use in uses.items():
            roles_by_route.setdefault(route_name, []).append(use)
    models = []
    for name, roles in roles_by_route.items():
        price = prices.of(settings, name)
        rate = _("no known price")
        if price:
            rate = _(
                "${input} in and ${output} out, for a million tokens",
                input=f"{price.input:g}",
                output=f"{price.output:g}",
            )
        models.append(f"{name} ({_joined(roles)}): {rate}" if order.plan else f"{name}: {rate}")
    cap = _("none yet. A run needs --usd or --tokens.")
    if order.limit:
        cap = in_words(order.limit.amount, order.limit.unit)
    if order.limit and earlier:
        is_in_dollars = order.limit.unit == "usd"
        spent = cost.in_words(earlier.spent) if is_in_dollars else f"{earlier.spent.tokens:,}"
        cap += _(", of which {spent} is spent", spent=spent)
    return [*_run_by(order), *_labelled(_("Models"), models), *_labelled(_("Cap"), [cap])]


def changes(order: Order, earlier: Earlier) -> list[str]:
    """Return a line for each way in which the order differs from the run's last launch."""
    comparison = earlier.comparison

    def named(id_: str, title: str) -> str:
        return f"{id_} {one_line(title, _TITLE_CHARACTERS)}"

    lines = [_("added: {task}", task=named(new.id, new.title)) for new in comparison.added]
    for old in comparison.dropped:
        lines.append(
            _("ticked or removed: {task}", task=named(old.planned.plan_id, old.task.title))
        )
    for old, new in comparison.changed:
        what = _("changed, but is done and stays so") if old.is_completed else _("changed")
        lines.append(_("{label}: {value}", label=what, value=named(new.id, new.title)))
    if reordered := [task.id for task in comparison.reordered]:
        lines.append(_("in another order: {ids}", ids=some_of(reordered)))
    if earlier.has_other_prose:
        lines.append(_("changed: the plan's prose"))
    old_checks = [each.target for each in earlier.team.checks]
    lines += [
        _("check removed: {check}", check=each) for each in old_checks if each not in order.checks
    ]
    lines += [
        _("check added: {check}", check=each) for each in order.checks if each not in old_checks
    ]
    if earlier.branch.setup != order.setup:
        lines.append(_("the setup was: {setup}", setup=earlier.branch.setup or _("none")))
    for name, role in request.roles_in_use(order).items():
        if (before := _agents_of(earlier.run.rules.role(name))) != _agents_of(role):
            lines.append(_("the role {name} was run by: {before}", name=name, before=before))
    if earlier.branch.guard != order.guard:
        lines.append(_("the guard was: {guard}", guard="; ".join(_guard(earlier.branch.guard))))
    return [_("Since the last time:"), *(f"  {line}" for line in lines)] if lines else []
