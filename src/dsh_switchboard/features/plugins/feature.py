"""The tools and event handlers of plugins, as `app` runs them.

This is not in `__init__.py`, so that a command can list the plugins without loading the tools.
"""

from dsh_switchboard.features.plugins import shadowing, tools
from dsh_switchboard.host.plugins import ToolsShadowed
from dsh_switchboard.host.sessions import HostStarted
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "plugins",
    [
        tools.dev_inject_plugin,
        tools.dev_uninject_plugin,
        tools.dev_reload_package,
        tools.dev_injected_list,
        tools.dev_plugin_status,
        tools.dev_stop_dyn_plugin,
    ],
    handlers={HostStarted: tools.restore, ToolsShadowed: shadowing.note},
)
