"""Reports on the tools that each recent dsh offers, for `doctor`.

If another plugin has a tool with the name of one of ours, it shadows ours, and sessions do not get
it.
"""

from collections.abc import Iterator
from pathlib import Path

from dsh_switchboard.features.plugins import shadowing
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.store import Transaction


def shadowed_tools(tx: Transaction, home: Path) -> Iterator[tuple[str, str]]:
    """Yield a finding and its fix for each recent dsh in which some of our tools are shadowed."""
    for host in processes.latest_hosts(tx):
        if names := shadowing.noted(home, host).names:
            where = f"the {host.profile} profile of {host.home}" if host.profile else host.home
            yield (
                f"In {where}, another plugin or a mode shadows {', '.join(names)}.",
                "Remove or disable the plugin that offers them, and restart dsh.",
            )


def most_tools_offered(tx: Transaction, home: Path) -> int:
    """Return the largest number of tools that any recent dsh has offered to a session."""
    return max((shadowing.noted(home, it).offered for it in processes.latest_hosts(tx)), default=0)
