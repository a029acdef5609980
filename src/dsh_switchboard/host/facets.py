"""`Host`, which has all the facets.

It is not in `__init__.py`, so that the records of one facet can be imported without the others.
"""

from dataclasses import dataclass

from dsh_switchboard.host.agents import Agents
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.host.dialogs import Dialogs
from dsh_switchboard.host.edits import Edits
from dsh_switchboard.host.hints import Hints
from dsh_switchboard.host.holds import Holds
from dsh_switchboard.host.logs import Logs
from dsh_switchboard.host.mail import Mail
from dsh_switchboard.host.models import Models
from dsh_switchboard.host.plugins import Plugins
from dsh_switchboard.host.sessions import Sessions
from dsh_switchboard.host.skills import Skills
from dsh_switchboard.host.teams import Teams


@dataclass(frozen=True)
class Host:
    """All the facets of one dsh. `host.mail.deliver(...)` runs `deliver` in `shim/mail.mjs`."""

    sessions: Sessions
    mail: Mail
    logs: Logs
    holds: Holds
    dialogs: Dialogs
    models: Models
    agents: Agents
    commands: Commands
    teams: Teams
    skills: Skills
    hints: Hints
    edits: Edits
    plugins: Plugins
