"""The host's facet for loading and unloading other plugins while dsh runs."""

from typing import Any, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event, has_effect, open_to


class LoaderEntry(Data):
    """A plugin that dsh's loader knows, whether from its configuration or from `Plugins.load`."""

    id: str
    name: str | None = None
    disabled: bool


class DynamicPlugin(Data):
    """A plugin that a session's model started through dsh's own tools, and not through ours."""

    plugin_id: str
    agent_id: SessionId
    """The session that started the plugin."""


class ToolsShadowed(Event):
    """Reports which of Switchboard's tools are hidden by another plugin's tool of the same name.

    The shim sends this at the start, and again whenever either field grows.
    """

    names: list[str]
    offered: int = 0
    """The largest number of tools that any session has been offered."""


class Plugins(Protocol):
    @has_effect
    async def load(self, entry_id: str, rows: list[dict[str, Any]]) -> None:
        """Start the plugins in `rows`, in place of those loaded under the same id.

        A row is dsh's configuration of one plugin: its module's `name`, an `id` and a `config`. If
        one of them fails to start, the plugins that ran under that id before are put back.
        """

    @open_to("any-process")
    @has_effect
    async def unload(self, entry_id: str) -> None: ...

    async def entries(self) -> list[LoaderEntry]: ...

    async def dynamic(self) -> list[DynamicPlugin]:
        """Return the running plugins that models have started through dsh's own tools."""

    @has_effect
    async def stop_dynamic(self, plugin: DynamicPlugin) -> dict[str, Any]: ...
