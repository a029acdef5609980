"""The tools that load a local plugin into the running dsh, and again after each restart."""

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
