"""Finds out which files a tool may read on behalf of its caller.

Switchboard's tools run outside the sandbox, so one that takes a path must not show more than the
caller's own file tools would.
"""

from dsh_switchboard.host.agents import View
from dsh_switchboard.services.hub import Call


async def view_of(call: Call) -> View:
    """Return the caller's view of the files.

    A caller outside dsh has no sandbox of ours, and is denied only Switchboard's home and dsh's.
    """
    if call.role in ("session", "subagent"):
        return await call.host.agents.view(call.session_id)
    return View.without(call.settings.home, call.settings.dsh_home)
