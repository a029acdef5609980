"""Asks the person before an agent widens its power or its spending.

This is the only such check, because dsh does not check what a plugin does. A tool calls
`authorization.authorize`. The `approvals` module stores the requests and their answers.
"""

from dsh_switchboard.services.approvals.approvals import Need

__all__ = ["Need"]
