"""The values that the Tab key offers, beyond the commands and options that the library knows."""

import re
from contextlib import closing
from typing import TYPE_CHECKING

from dsh_switchboard.core.errors import SwitchboardError

if TYPE_CHECKING:
    from dsh_switchboard.features.teams.records import Team

# An agent can name a team, and a shell would split or expand a name with other characters.
_PLAIN_NAME = re.compile(r"\w[\w.-]*")


def agents() -> list[str]:
    from dsh_switchboard.core.agents import AGENTS

    return list(AGENTS)


def _stored_teams() -> list["Team"]:
    """Read the teams, without creating or upgrading the store as opening it would."""
    import anyio

    from dsh_switchboard.core.settings import load_settings
    from dsh_switchboard.features.teams import records
    from dsh_switchboard.store import Store, Transaction, versions
    from dsh_switchboard.store.engine import FILE_NAME, dialect_for

    def if_current(tx: Transaction) -> list["Team"]:
        return records.everything(tx) if versions.of(tx.connection) == versions.CURRENT else []

    settings = load_settings()
    if not (settings.db or (settings.home / FILE_NAME).exists()):
        return []
    with closing(Store(dialect_for(settings), settings.machine_name)) as store:
        return anyio.run(store.read, if_current)


def teams(incomplete: str) -> list[str]:
    """Return the names of the runs and teams. One whose name is not a plain word gives its id."""
    try:
        found = _stored_teams()
    except SwitchboardError:
        return []  # The command itself will say what is wrong.
    names = (team.name if _PLAIN_NAME.fullmatch(team.name) else team.id for team in found)
    # A name is accepted in any letter case, so it is offered in the case that has been typed.
    matching = (name for name in names if name.lower().startswith(incomplete.lower()))
    return sorted({incomplete + name[len(incomplete) :] for name in matching})


def targets(incomplete: str) -> list[str]:
    """Return what can be paused or capped, as far as a person types it by name."""
    return ["all", *teams(incomplete)]
