"""Telling beforehand which further runs the guard will ask for, so that they go side by side.

This only saves time. A run that it leaves out is made when the guard asks for it.
"""

from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.landing.changes import Change
from dsh_switchboard.services.landing.guard import old_tests
from dsh_switchboard.services.landing.guard.clean_runs import Request
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.landing.guard.holdout import Holdout
from dsh_switchboard.services.landing.guard.judging_side import JudgingSide


def likely_requests(
    change: Change, side: JudgingSide, before: list[Run], holdout: Holdout | None
) -> list[Request]:
    """Return the runs besides the candidate's own. `before` are the last known on the branch."""
    own = change.own_commands
    head, candidate = Version(side.head), Version(side.candidate)
    requests = []
    for_held_back = candidate
    for version in side.with_old_tests():
        if own or version != head:
            requests += old_tests.requests_for(side, version, own, change.branch_commands)
        for_held_back = side.for_checks(version, change.commands)
    if holdout and change.commands:
        requests.append(Request(for_held_back, change.commands, holdout))
    may_add_tests = side.changes("test") or side.added_tests
    if may_add_tests and side.with_old_code() != candidate:
        counted = [run.check for run in before if run.tests] or own
        requests.append(on_old_code(side, change, counted))
    return requests


def on_old_code(side: JudgingSide, change: Change, counted: list[Check]) -> Request:
    """Ask for the checks that run tests, with those before them, which may build something."""
    checks = change.commands
    last = max((index for index, each in enumerate(checks) if each in counted), default=-1)
    return Request(side.with_old_code(), checks[: last + 1], is_meant_to_fail=True)
