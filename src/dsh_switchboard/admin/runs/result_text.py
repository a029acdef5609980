"""What a run has come to, in words for the person."""

from collections import defaultdict

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.runs.result import Result, TaskResult, tally_of
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, without_escape_codes
from dsh_switchboard.features.teams.diagnosis import branch_summary, guard_summary

_WORDS_CHARACTERS = 600


def state_in_words(result: Result) -> str:
    """Say how a run stands, as a sentence that lacks its full stop."""
    name = result.team.name
    return {
        "done": _("{name} is done", name=name),
        "failed": _("{name} has failed", name=name),
        "capped": _("{name} has reached a cap", name=name),
        "stopped": _("{name} was stopped", name=name),
        "waiting": _("{name} waits for you", name=name),
        "running": _("{name} is running", name=name),
    }[result.state]


def headline(result: Result) -> str:
    return _(
        "{state}: {done} of {all} tasks, for {cost} and {tokens} tokens.",
        state=state_in_words(result),
        done=sum(each.state.word in ("done", "no change") for each in result.tasks),
        all=len(result.tasks),
        cost=cost.in_words(result.spent),
        tokens=f"{result.spent.tokens:,}",
    )


def model_in_words(result: Result, route: str) -> str:
    spent, tally = result.by_model[route], tally_of(result, route)
    work = _("reviews and other work")
    if tally["tried"]:
        work = _("landed {landed} of the {tried} that it tried", **tally)
    about = {"route": route, "cost": cost.in_words(spent), "tokens": f"{spent.tokens:,}"}
    return _("{route}: {work}, for {cost} and {tokens} tokens.", work=work, **about)


def guards(result: Result) -> list[str]:
    """Say which guards have applied, once any task is done."""
    if all(each.task.status != "completed" for each in result.tasks):
        return []
    found = [each.findings for each in result.tasks if each.findings]
    return guard_summary.guards(result.branch.guard, result.start, found)


def _words(text: str) -> str:
    return one_line(without_escape_codes(text), _WORDS_CHARACTERS)


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([f"{heading}:", *(f"  {line}" for line in lines)])


def changed_tests(result: Result) -> str | None:
    """Return what the report says first: which tasks have changed tests, and who allowed that."""
    changed = [each for each in result.tasks if each.changed_tests]
    lines = [f"{each.row.id} {each.task.title}: {each.changed_tests}" for each in changed]
    return _section(_("Changed tests that were there before"), lines) if lines else None


def _about_failed(each: TaskResult) -> list[str]:
    task = each.task
    lines = [
        f"{each.row.id} {task.title}: {_words(each.output)}",
        f"  switchboard task show {task.team} {task.id}",
    ]
    if tests := each.failure and each.failure.unallowed_tests:
        accept = f"switchboard task accept {task.team} {task.id}"
        lines += [
            "  " + _("It changes tests, which nobody has allowed: {tests}", tests=tests),
            "  "
            + _("To allow that, use `{command}`, and then run the plan again.", command=accept),
        ]
    return lines


def _sections(result: Result) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = defaultdict(list)
    for each in result.tasks:
        name = f"{each.row.id} {each.task.title}"
        if each.state.word == "no change":
            heading = _("Needed no change, so there is no commit")
            sections[heading].append(f"{name}: {_words(each.output)}")
        elif each.findings:
            sections[_("Evidence")].append(f"{name}: {guard_summary.evidence(each.findings)}")
        if each.task.status == "failed":
            sections[_("Failed")] += _about_failed(each)
        if each.task.status == "cancelled" and not result.team.ended_at:
            heading = _("Cancelled. Retry it, or go on without it")
            if each.planned.kind == "task":
                heading = _("Cancelled. Retry it, or take it out of the plan")
            sections[heading] += [name, f"  switchboard task retry {result.team.id} {each.task.id}"]
    found = [each.findings for each in result.tasks if each.findings]
    flaky = guard_summary.flaky_tests(result.start, found)
    sections[_("Flaky tests")] = [guard_summary.names(flaky, most=20)] if flaky else []
    sections[_("Guards")] = guards(result)
    sections[_("Models")] = [model_in_words(result, route) for route in result.by_model]
    return sections


def _way_on(result: Result, *, was_fresh: bool) -> str | None:
    if result.losses and result.team.ended_at:
        return None
    same = _("The same command, without --fresh,") if was_fresh else _("The same command")
    goes_on = _("Nothing is lost. {same} goes on.", same=same)
    return {
        "failed": _(
            "{same} tries the failed tasks again. It can help to reword them first, or to give "
            "another --model.",
            same=same,
        ),
        "capped": _("Nothing is lost. {same} goes on, once the cap is larger.", same=same),
        "stopped": goes_on,
        "waiting": goes_on,
    }.get(result.state)


def paragraphs(result: Result, *, was_fresh: bool = False) -> list[str]:
    """Return what the report says below its table of tasks. It ends with the way to merge."""
    branch = result.branch
    said = [_section(heading, lines) for heading, lines in _sections(result).items() if lines]
    if merged := branch.upstream.merged:
        about = {"upstream": branch.upstream.name, "commit": merged[:10]}
        said.append(_("{upstream} had moved, and is merged in as of {commit}.", **about))
    way_on = _way_on(result, was_fresh=was_fresh)
    said += filter(None, (result.about_upstream, result.why, way_on, *result.losses))
    if result.losses:
        said.append(_("If you have not kept that work in another way, --fresh does the plan anew."))
    if result.is_merged:
        said.append(_("The branch is merged."))
    elif any(each.commit for each in result.tasks) and not result.is_deleted:
        is_whole = result.state == "done"
        heading = _("Merge the branch with:") if is_whole else _("To merge only what has landed:")
        said.append(f"{heading}\n  {branch_summary.merge_command(branch)}")
    elif not result.losses:
        said.append(_("Nothing has landed on {name}.", name=branch.name))
    return said
