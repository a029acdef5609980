"""What Switchboard asks of dsh, one protocol for each facet.

The shim implements each facet in the file of the same name, and holds no policy. A method whose
service the host lacks raises `Refusal("api-unavailable")`; other host errors keep their codes.
An error with no code is `host-error`, and for a method that `has_effect` an `OutcomeUnknown`.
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
