"""Reports on the tools that each recent dsh offers, for `doctor`.

If another plugin has a tool with the name of one of ours, it shadows ours: sessions get the other
plugin's tool instead. Each sidecar notes such names, and this module reads the notes.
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
    counts = (shadowing.noted(home, host).offered for host in processes.latest_hosts(tx))
    return max(counts, default=0)
