"""Lets the suite run in a coding agent's shell.

There the person's commands work only on a store that the same run has made, and only once the
agent's variables are gone.
"""

import os

from dsh_switchboard.core import agent_shell

for name in os.environ.keys() - agent_shell.without_variables(os.environ).keys():
    del os.environ[name]
