"""Loading and unloading plugin code in the running host."""

from typing import Any, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event, has_effect, open_to


class LoaderEntry(Data):
    id: str
    name: str | None = None
    disabled: bool


class DynamicPlugin(Data):
    plugin_id: str
    agent_id: SessionId


class ToolsShadowed(Event):
    """All our tools whose names lead to another plugin's. Sent at start, and when more are seen."""

    names: list[str]
    offered: int = 0
    """The most tools that any session has been offered."""


class Plugins(Protocol):
    @has_effect
    async def load(self, entry_id: str, rows: list[dict[str, Any]]) -> None:
        """Run these loader rows under that id. If one fails, what ran there before runs on."""

    @open_to("any-process")
    @has_effect
    async def unload(self, entry_id: str) -> None: ...

    async def entries(self) -> list[LoaderEntry]: ...

    async def dynamic(self) -> list[DynamicPlugin]:
        """The running plugins that dsh's own dynamic runner started."""

    @has_effect
    async def stop_dynamic(self, plugin: DynamicPlugin) -> dict[str, Any]: ...
