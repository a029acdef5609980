"""The values that the Tab key offers, beyond the commands and options that the library knows."""

from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.text import slug

if TYPE_CHECKING:
    from dsh_switchboard.features.teams.records import Team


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


def teams() -> list[str]:
    """Return the runs and teams as their branches name them, or by id if several share that name.

    An agent can name a team, and a shell would split or expand the name as it is written.
    """
    try:
        found = _stored_teams()
    except SwitchboardError:
        return []  # The command itself will say what is wrong.
    uses = Counter(slug(team.name) for team in found)
    return sorted(slug(team.name) if uses[slug(team.name)] == 1 else team.id for team in found)


def targets() -> list[str]:
    """Return what can be paused or capped, as far as a person types it by name."""
    return ["all", *teams()]
