"""Tools of ours that sessions do not get, because another plugin has their names."""

from collections.abc import Iterator
from pathlib import Path

from dsh_switchboard.features.plugins import shadowing
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction


def shadowed_tools(tx: Transaction, home: Path) -> Iterator[tuple[str, str]]:
    """A finding and its fix, for each recent host that has some."""
    for host in processes.latest_hosts(tx):
        if names := shadowing.noted(home, host).names:
            where = f"the {host.profile} profile of {host.home}" if host.profile else host.home
            yield (
                f"In {where}, another plugin or a mode shadows {', '.join(names)}.",
                "Remove or disable the plugin that offers them, and restart dsh.",
            )


def most_tools_offered(tx: Transaction, home: Path) -> int:
    return max((shadowing.noted(home, it).offered for it in processes.latest_hosts(tx)), default=0)
