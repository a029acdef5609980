"""The course of `switchboard run` and `switchboard plan` in a terminal: show, ask, watch, report.

Each function returns the command's exit status.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import typer

from dsh_switchboard.admin import cost
from dsh_switchboard.admin.runs import (
    detaching,
    folders,
    launching,
    planner,
    preview,
    request,
    result,
    starting,
)
from dsh_switchboard.admin.runs.order import Order, board_file
from dsh_switchboard.admin.runs.request import Flags
from dsh_switchboard.admin.runs.starting import Start
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.settings import Settings, load_settings
from dsh_switchboard.entrypoints.cli.run_view import View
from dsh_switchboard.entrypoints.cli.shared import as_json_text, as_person, read
from dsh_switchboard.features.teams import runs
from dsh_switchboard.services.plans import Plan

_TERMINAL = "CONIN$" if sys.platform == "win32" else "/dev/tty"


@dataclass(frozen=True, kw_only=True)
class Manner:
    """The options that say how a run is started and shown, and not what it does."""

    yes: bool = False
    dry_run: bool = False
    as_json: bool = False
    fresh: bool = False
    detach: bool = False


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
            signal.signal(number, lambda *_: stop.set())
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
            typer.echo("\nStart? [y/N] ", nl=False, err=True)
            answer = keyboard.readline()
    except OSError:
        raise typer.BadParameter("There is no terminal to ask in. Give --yes to start.") from None
    if answer.strip().lower() in (b"y", b"yes"):
        return True
    view.say("Nothing was started.")
    return False


def run(plan: Plan, flags: Flags, manner: Manner) -> int:
    settings, view = load_settings(), View(to_stderr=manner.as_json)
    top = request.checkout_around(Path.cwd())
    if manner.dry_run:
        start = _decide(settings, top, plan, flags, manner)
        _show(settings, view, start)
        _require_startable(settings, start, flags)
        return 0
    folder = folders.of(settings, request.key_of(settings, top, plan, flags))
    with folders.lock(folder) as is_ours:
        if not is_ours:
            return _attach(folder, view, manner)
        start = _decide(settings, top, plan, flags, manner)
        if start.has_nothing_to_do:
            if start.earlier and (changes := preview.changes(start.order, start.earlier)):
                view.say("\n".join([*changes, "To do the whole plan anew, give --fresh.\n"]))
            view.say("No task of the plan is left to do.")
            team_id = start.earlier.team.id if start.earlier else None
            return report(view, manner, team_id, start.order.name, "done")
        _require_startable(settings, start, flags)
        _show(settings, view, start)
        if not (manner.yes or _agrees(view, is_input_used=plan.path is None)):
            return 1
        view.say("")
        if not manner.detach:
            launch(start.order, view, waits_for_person=_has_terminal())
            return report(view, manner, start.order.team, start.order.name)
    return _detach(folder, start.order, view, manner)


def _decide(settings: Settings, top: Path, plan: Plan, flags: Flags, manner: Manner) -> Start:
    order = request.order_to_run(settings, top, plan, flags)
    return as_person(lambda call: starting.decide(call.hub, order, fresh=manner.fresh))


def _require_startable(settings: Settings, start: Start, flags: Flags) -> None:
    if not start.has_nothing_to_do:
        request.require_checks(start.order, flags)
        request.require_prices(settings, start.order)


def _show(settings: Settings, view: View, start: Start) -> None:
    view.say(preview.of_run(settings, start.order, start.earlier))
    if start.replaced:
        view.say(
            f"\nThis starts over. The earlier run's branch, {start.replaced.branch.name}, stays."
        )


def launch(order: Order, view: View, *, waits_for_person: bool) -> None:
    """Run an order to its end, with the live view. The caller holds the run's lock."""
    with _stop_at_signals() as stop, view.live():
        as_person(
            lambda call: launching.Launch(call.hub, order, view, stop, waits_for_person).run()
        )


def report(
    view: View, manner: Manner, team_id: str | None, name: str, state_with_no_run: str = "stopped"
) -> int:
    if team_id is None or read(lambda tx: runs.of(tx, team_id)) is None:
        if state_with_no_run == "stopped":
            view.say("The run has not started.")
        state, as_object = state_with_no_run, result.object_of_nothing(name, state_with_no_run)
    else:
        found = read(lambda tx: result.read(tx, team_id))
        view.report(found, was_fresh=manner.fresh)
        state, as_object = found.state, result.as_object(found)
    if manner.as_json:
        typer.echo(as_json_text(as_object))
    return 0 if state == "done" else 1


def _attach(folder: Path, view: View, manner: Manner) -> int:
    if manner.fresh:
        raise Refusal("already-running", "This plan is being run. Stop that first, to start over.")
    if manner.detach:
        raise Refusal(
            "already-running", "This plan is being run already. Leave out --detach to watch."
        )
    view.say(
        "This plan is being run already, so this only watches. Its options change nothing, and "
        "Ctrl-C leaves the run running.\n"
    )
    with _stop_at_signals() as stop, view.live():
        team_id = as_person(lambda call: launching.attach(call.hub, folder, view, stop))
    if stop.is_set():
        view.say("The run goes on.")
        return 1
    return report(view, manner, team_id, name="")


def _detach(folder: Path, order: Order, view: View, manner: Manner) -> int:
    view.say("Starting it in the background…")
    detached = as_person(lambda call: detaching.start(call.hub, folder, order))
    if detached is None:  # It has come to its end already.
        return report(view, manner, order.team, order.name)
    view.say(f"{order.name} is running, as process {detached.pid}.")
    view.show_board(detached.board_url, board_file(folder))
    left_out = "--detach and --fresh" if manner.fresh else "--detach"
    view.say(
        f"Log: {detached.log}\n"
        f"The same command, without {left_out}, watches it. `kill {detached.pid}` stops it."
    )
    if manner.as_json:
        running = read(lambda tx: result.read(tx, order.team, is_running=True))
        typer.echo(as_json_text(result.as_object(running)))
    return 0


def plan(goal: str, flags: Flags, *, yes: bool) -> int:
    settings, view = load_settings(), View(to_stderr=False)
    order = request.order_to_plan(settings, request.checkout_around(Path.cwd()), goal, flags)
    request.require_prices(settings, order)
    view.say(f"A read-only agent studies {order.directory}, and writes a plan.\n")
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
        f"Wrote {path.name}, for {cost.in_words(written.spent)}. Edit it, and then run it:\n"
        f"  switchboard run {path.name} --usd 10"
    )
    return 0
