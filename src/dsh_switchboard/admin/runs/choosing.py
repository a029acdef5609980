"""Which run the person means by `switchboard board` and `switchboard report --html`."""

from pathlib import Path

from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.store import Transaction


def team_meant(tx: Transaction, name: str | None, directory: Path) -> str | None:
    """Return the id of the team or run that is named, or else of the latest run, if there is one.

    The runs of the checkout that has `directory` come before any others.
    """
    if name:
        return teams.named(tx, name).id
    top = projects.checkout_root(str(directory.resolve()))
    return next(iter(runs.newest(tx, 1, top) or runs.newest(tx, 1)), None)
