"""Loading and unloading plugin code in the running host."""

from typing import Any, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, has_effect, open_to


class LoaderEntry(Data):
    id: str
    name: str | None = None
    disabled: bool


class DynamicPlugin(Data):
    plugin_id: str
    agent_id: SessionId


class Plugins(Protocol):
    @has_effect
    async def load(self, entry_id: str, url: str) -> None:
        """Run this module under that id. If it fails, whatever ran there before runs on."""

    @open_to("any-process")
    @has_effect
    async def unload(self, entry_id: str) -> None: ...

    async def entries(self) -> list[LoaderEntry]: ...

    async def dynamic(self) -> list[DynamicPlugin]:
        """The running plugins that dsh's own dynamic runner started."""

    @has_effect
    async def stop_dynamic(self, plugin: DynamicPlugin) -> dict[str, Any]: ...
