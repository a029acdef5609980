"""The course of `switchboard run` and `switchboard plan` in a terminal: show, ask, watch, report.

Each function returns the command's exit status.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.forges import report as forge_report
from dsh_switchboard.admin.forges.access import Access
from dsh_switchboard.admin.runs import (
    detaching,
    folders,
    issues,
    launching,
    planner,
    preview,
    readiness,
    request,
    result,
    starting,
)
from dsh_switchboard.admin.runs.order import Order, board_file
from dsh_switchboard.admin.runs.preparing import Preparation
from dsh_switchboard.admin.runs.request import Flags
from dsh_switchboard.admin.runs.starting import Start
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.core.settings import Settings, load_settings
from dsh_switchboard.entrypoints.cli import publishing
from dsh_switchboard.entrypoints.cli.run_view import View
from dsh_switchboard.entrypoints.cli.shared import as_json_text, as_person, read
from dsh_switchboard.features.teams import runs
from dsh_switchboard.services.plans import Plan
from dsh_switchboard.services.plans import issues as issue_plans

_TERMINAL = "CONIN$" if sys.platform == "win32" else "/dev/tty"


@dataclass(frozen=True, kw_only=True)
class Manner:
    """The options that say how a run is started and shown, and not what it does."""

    yes: bool = False
    dry_run: bool = False
    as_json: bool = False
    fresh: bool = False
    detach: bool = False


@dataclass(frozen=True)
class Outcome:
    status: int
    has_failed_to_publish: bool = False


def _has_terminal() -> bool:
    return any(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


@contextmanager
def _stop_at_signals() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C, a request to end, or the closing of the terminal sets."""
    stop = threading.Event()
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handlers = {number: signal.getsignal(number) for number in numbers}
    for number, handler in handlers.items():
        if not (number.name == "SIGHUP" and handler == signal.SIG_IGN):  # That is `nohup`.
            signal.signal(number, lambda *_arguments: stop.set())
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _agrees(view: View, *, is_input_used: bool = False) -> bool:
    """Ask the person whether to start. If the plan came on standard input, ask the terminal."""
    try:
        if not (sys.stdin.isatty() or (is_input_used and sys.stderr.isatty())):
            raise OSError
        with open(_TERMINAL if is_input_used else 0, "rb", closefd=is_input_used) as keyboard:
            typer.echo("\n" + _("Start? [y/N] "), nl=False, err=True)
            answer = keyboard.readline()
    except OSError:
        raise typer.BadParameter(
            _("There is no terminal to ask in. Give --yes to start.")
        ) from None
    if answer.strip().lower() in (b"y", b"yes"):
        return True
    view.say(_("Nothing was started."))
    return False


def run(work: Plan | issues.Choice, flags: Flags, manner: Manner) -> int:
    view = View(to_stderr=manner.as_json)
    with publishing.without_workflow_commands(view.say):
        try:
            return _run(work, flags, manner, view)
        except SwitchboardError as error:
            if not manner.dry_run:
                publishing.summarise(None, [error.message], view.say)
            raise


def _run(work: Plan | issues.Choice, flags: Flags, manner: Manner, view: View) -> int:
    settings, top = load_settings(), request.checkout_around(Path.cwd())
    flags = replace(flags, key=_key_of(settings, top, work, flags))
    assert flags.key
    folder = folders.of(settings, flags.key)
    with nullcontext(True) if manner.dry_run else folders.lock(folder) as is_ours:
        if not is_ours:
            return _attach(folder, view, flags, manner)
        preparation = Preparation(top, flags)
        if isinstance(work, Plan):
            reading = issues.Reading(work, notes=[], starts_anew=False)
        else:
            reading = _read_issues(preparation, flags.key, work, manner)
        if reading.notes:
            view.say("\n".join([*reading.notes, ""]))
        if not reading.plan.tasks:
            return _no_issues(view, manner, reading.notes)
        order = request.order_to_run(settings, top, reading.plan, flags)
        fresh = manner.fresh or reading.starts_anew
        start = as_person(lambda call: starting.decide(call.hub, order, fresh=fresh))
        if not manner.dry_run:
            _require_startable(settings, start, flags)
        start, access = _with_target(preparation, start)
        if manner.dry_run:
            _show(settings, view, start, access)
            _require_startable(settings, start, flags)
            return 0
        is_input_used = isinstance(work, Plan) and work.path is None
        if start.has_nothing_to_do:
            if access and access.unpublished:
                view.say("\n".join(preview.of_access(access.in_words())))
                if not (manner.yes or _agrees(view, is_input_used=is_input_used)):
                    return 1
            return _nothing_to_do(view, manner, start)
        if not manner.yes and _has_terminal():
            readiness.require_key_and_identity(settings, start.order)
        _show(settings, view, start, access)
        if not (manner.yes or _agrees(view, is_input_used=is_input_used)):
            return 1
        view.say("")
        if not manner.detach:
            return carry_out(start.order, view, manner, waits_for_person=_has_terminal()).status
    return _detach(folder, start.order, view, manner)


def _key_of(settings: Settings, top: Path, work: Plan | issues.Choice, flags: Flags) -> str:
    if isinstance(work, Plan):
        return request.key_of(settings, top, work, flags)
    return issue_plans.key_of(settings.machine_name, str(top), work.numbers, work.label)


def _read_issues(
    preparation: Preparation, key: str, choice: issues.Choice, manner: Manner
) -> issues.Reading:
    before = None if manner.fresh else read(lambda tx: issues.history(tx, key))
    return preparation.read_issues(choice, before)


def plan_of_issues(choice: issues.Choice, flags: Flags, manner: Manner) -> Plan:
    top = request.checkout_around(Path.cwd())
    key = _key_of(load_settings(), top, choice, flags)
    return _read_issues(Preparation(top, flags), key, choice, manner).plan


def _with_target(preparation: Preparation, start: Start) -> tuple[Start, Access | None]:
    earlier = start.earlier
    if not preparation.flags.push or (start.has_nothing_to_do and not earlier):
        return start, None
    so_far = read(lambda tx: forge_report.read(tx, earlier.team.id)) if earlier else None
    return preparation.with_target(start, so_far)


def _no_issues(view: View, manner: Manner, notes: list[str]) -> int:
    said = _("There is no issue to do.")
    view.say(said)
    if not manner.dry_run:
        publishing.summarise(None, [*notes, said], view.say)
    return report(view, manner, None, "Issues", "done")


def _nothing_to_do(view: View, manner: Manner, start: Start) -> int:
    if start.earlier and (changes := preview.changes(start.order, start.earlier)):
        view.say("\n".join([*changes, _("To do the whole plan anew, give --fresh.") + "\n"]))
    view.say(_("No task of the plan is left to do."))
    return _conclude(view, manner, start.order, state_with_no_run="done").status


def _require_startable(settings: Settings, start: Start, flags: Flags) -> None:
    if not start.has_nothing_to_do:
        request.require_checks(start.order, flags)
        request.require_clients(start.order)
        request.require_prices(settings, start.order)


def _show(settings: Settings, view: View, start: Start, access: Access | None) -> None:
    where = access.in_words() if access else {}
    view.say(preview.of_run(settings, start, where))
    if (earlier := start.replaced) and earlier.has_branch:
        view.say(
            "\n"
            + _(
                "This is a new run. The earlier run's branch, {name}, stays.",
                name=earlier.branch.name,
            )
        )
        if access and access.target.proposal and earlier.was_done and not earlier.run.pull_request:
            view.say(
                _("`switchboard team end {id} --pr` opens its pull request.", id=earlier.team.id)
            )


def launch(order: Order, view: View, *, waits_for_person: bool) -> bool:
    """Run an order to its end, with the live view, and return whether the person has stopped it.

    The caller holds the run's lock.
    """
    with _stop_at_signals() as stop, view.live():
        as_person(
            lambda call: launching.Launch(call.hub, order, view, stop, waits_for_person).run()
        )
    return stop.is_set()


def carry_out(order: Order, view: View, manner: Manner, *, waits_for_person: bool) -> Outcome:
    """Launch a run, report on it, and publish it if that is ordered. The caller holds its lock."""
    was_stopped = launch(order, view, waits_for_person=waits_for_person)
    return _conclude(view, manner, order, was_stopped=was_stopped)


def _conclude(
    view: View,
    manner: Manner,
    order: Order,
    *,
    was_stopped: bool = False,
    state_with_no_run: str = "stopped",
) -> Outcome:
    if read(lambda tx: runs.of(tx, order.team)) is None:
        publishing.summarise(None, ["No run was started."], view.say)
        return Outcome(report(view, manner, None, order.name, state_with_no_run))
    found = read(lambda tx: result.read(tx, order.team))
    view.report(found, was_fresh=manner.fresh)
    if order.plan and found.state == "waiting" and not found.spent.tokens:
        # The checks have probably failed at the start, and a forgotten commit is a usual cause.
        for line in preview.left_out(order):
            view.say(f"\n{line}")
    notes: list[str] = []

    def note(text: str) -> None:
        view.say(text if notes else f"\n{text}")
        notes.append(text)

    has_failed_to_publish = False
    if order.target and (was_stopped or found.state == "stopped"):
        note(_("Nothing is pushed, since the run was stopped."))
    elif order.target:
        command = order.command
        if found.state != "done":
            flag = "--pr" if order.target.proposal else "--push"
            command += "\n" + _(
                "That also goes on with the run. This ends it instead, and spends nothing:"
            )
            command += f"\n  switchboard team end {order.team} {flag}"
        has_failed_to_publish = not publishing.publish(order.target, order.team, command, note)
        found = replace(found, pull_request=read(lambda tx: runs.get(tx, order.team)).pull_request)
    publishing.summarise(order.team, notes, view.say)
    if manner.as_json:
        typer.echo(as_json_text(result.as_object(found)))
    is_unpublished = has_failed_to_publish or (was_stopped and order.target is not None)
    return Outcome(0 if found.state == "done" and not is_unpublished else 1, has_failed_to_publish)


def report(
    view: View, manner: Manner, team_id: str | None, name: str, state_with_no_run: str = "stopped"
) -> int:
    """Report on a run that another process has carried out, or on there being none."""
    if team_id is None or read(lambda tx: runs.of(tx, team_id)) is None:
        if state_with_no_run == "stopped":
            view.say(_("The run has not started."))
        state, as_object = state_with_no_run, result.object_of_nothing(name, state_with_no_run)
    else:
        found = read(lambda tx: result.read(tx, team_id))
        view.report(found, was_fresh=manner.fresh)
        if found.pull_request:
            view.say("\n" + _("Its pull request is {url}", url=found.pull_request))
        state, as_object = found.state, result.as_object(found)
    if manner.as_json:
        typer.echo(as_json_text(as_object))
    return 0 if state == "done" else 1


def _attach(folder: Path, view: View, flags: Flags, manner: Manner) -> int:
    if manner.fresh:
        raise Refusal(
            "already-running", _("This plan is being run. Stop that first, to start over.")
        )
    if manner.detach:
        raise Refusal(
            "already-running", _("This plan is being run already. Leave out --detach to watch.")
        )
    view.say(
        _(
            "This plan is being run already, so this only watches. Its options change nothing, and "
            "Ctrl-C leaves the run running."
        )
        + "\n"
    )
    with _stop_at_signals() as stop, view.live():
        team_id = as_person(lambda call: launching.attach(call.hub, folder, view, stop))
    if stop.is_set():
        view.say(_("The run goes on."))
        return 1
    status = report(view, manner, team_id, name="")
    if flags.push:
        view.say(
            "\n"
            + _("This command has only watched. Give it again to be sure that all is published.")
        )
    return status


def _detach(folder: Path, order: Order, view: View, manner: Manner) -> int:
    view.say(_("Starting it in the background…"))
    detached = as_person(lambda call: detaching.start(call.hub, folder, order))
    if detached is None:  # It has come to its end already.
        return report(view, manner, order.team, order.name)
    view.say(_("{name} is running, as process {pid}.", name=order.name, pid=detached.pid))
    view.show_board(detached.board_url, board_file(folder))
    left_out = _("--detach and --fresh") if manner.fresh else "--detach"
    view.say(
        _(
            "Log: {log}\nThe same command, without {flags}, watches it. `kill {pid}` stops it.",
            log=detached.log,
            flags=left_out,
            pid=detached.pid,
        )
    )
    if manner.as_json:
        running = read(lambda tx: result.read(tx, order.team, is_running=True))
        typer.echo(as_json_text(result.as_object(running)))
    return 0


def plan(goal: str, flags: Flags, *, yes: bool) -> int:
    settings, view = load_settings(), View(to_stderr=False)
    order = request.order_to_plan(settings, request.checkout_around(Path.cwd()), goal, flags)
    request.require_clients(order)
    request.require_prices(settings, order)
    view.say(
        _("A read-only agent studies {directory}, and writes a plan.", directory=order.directory)
        + "\n"
    )
    view.say("\n".join(preview.models_and_cap(settings, order)))
    # The command line has said all but the model, so with no terminal nothing is left to ask.
    if not yes and sys.stdin.isatty() and not _agrees(view):
        return 1
    view.say("")
    with planner.folder_for(settings, order):
        launch(order, view, waits_for_person=_has_terminal())
    written = read(lambda tx: planner.outcome(tx, order))
    try:
        path = planner.save(Path.cwd(), written.text)
    except Refusal:
        view.say(written.text)  # It has been paid for, and must not be lost.
        raise
    view.say(
        _(
            "Wrote {name}, for {spent}. Edit it, and then run it:\n  switchboard run {name} --usd "
            "10",
            name=path.name,
            spent=cost.in_words(written.spent),
        )
    )
    return 0
