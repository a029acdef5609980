"""The tools that load, list and unload plugins, and the handler that reloads them at a start.

The tools say "inject" for loading a local plugin. dsh runs a copy of the plugin's folder, so that a
later edit cannot run unapproved. A dynamic plugin is one that dsh's own tools have started.
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyio import to_thread
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import new_id
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold
from dsh_switchboard.core.tools import TOP_LEVEL, tool
from dsh_switchboard.features.plugins import package, registry
from dsh_switchboard.features.plugins.registry import Place, Plugin
from dsh_switchboard.host.plugins import LoaderEntry
from dsh_switchboard.services import audit
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.sessions import processes, routing
from dsh_switchboard.services.workspaces.views import view_of
from dsh_switchboard.store import Transaction


def _copy_of(plugin: Plugin) -> Path | None:
    """Return the directory of a plugin's copy, or None if it has no valid one.

    The name is checked so that a row in a shared store cannot lead outside this profile.
    """
    if plugin.copy and re.fullmatch(r"c-\w+", plugin.copy):
        return plugin.copies / plugin.copy
    return None


async def _run(hub: Hub, plugin: Plugin) -> None:
    """Load a plugin's copy into dsh, if its files are still those that the person allowed."""
    directory = _copy_of(plugin)
    copy = await to_thread.run_sync(package.read, directory) if directory else None
    if copy is None or copy.content != plugin.content:
        raise Refusal("plugin-changed", "The files are not those that were allowed. Try again.")
    await hub.host.plugins.load(plugin.entry_id, copy.manifest.rows)


async def _delete_copy(plugin: Plugin | None) -> None:
    directory = _copy_of(plugin) if plugin else None
    if directory:
        await to_thread.run_sync(lambda: shutil.rmtree(directory, ignore_errors=True))


async def restore(hub: Hub, event: object) -> None:
    """Load each plugin that the person has allowed in this profile, and record any failure."""
    for plugin in await hub.store.read(registry.listed, Place.of(hub.process)):
        if plugin.status != "awaiting-approval":
            try:
                await _run(hub, plugin)
                problem = None
            except SwitchboardError as error:
                problem = error.message
            if problem != plugin.problem:
                await hub.store.write(registry.put, replace(plugin, problem=problem))


class Loaded(Receipt):
    name: str
    id: str
    dir: str
    note: str = "It runs from a copy. After an edit, call dev_reload_package."


async def _load(call: Call, root: Path, name: str | None = None) -> Loaded:
    """Copy and load the package at `root`, asking the person first if its files are new.

    For a reload, `name` is the name that the package must still have.
    """
    source = await to_thread.run_sync(package.read, root, await view_of(call))
    place = Place.of(call.hub.process)
    if name not in (None, source.name):
        raise Refusal("bad-plugin", f"{root} is now called {source.name}. Inject it instead.")
    known = await call.store.read(registry.listed, place)
    before = next((each for each in known if each.name == source.name), None)
    if before is None or before.content != source.content:

        def describe() -> str:
            return _(
                "run the plugin {name} from {root} inside dsh, with no sandbox ({count} files, "
                "content {hash})",
                name=source.name,
                root=root,
                count=len(source.files),
                hash=source.content[:12],
            )

        await authorize(call, Need("plugin", [source.name, str(root), source.content], describe))
    copy = new_id("c")
    plugin = Plugin(
        **vars(place), name=source.name, dir=str(root), content=source.content, copy=copy
    )
    try:
        await to_thread.run_sync(package.copy, source, place.copies / copy)
        await _run(call.hub, plugin)
    except SwitchboardError:
        await _delete_copy(plugin)
        raise

    def record(tx: Transaction) -> None:
        registry.put(tx, plugin)
        audit.record(tx, call.session_id, "loaded plugin", f"{plugin.name} from {root}")

    await call.store.write(record)
    await _delete_copy(before)
    loaded = Loaded(name=plugin.name, id=plugin.entry_id, dir=plugin.dir)
    if name:
        loaded.note = "The new code runs."
    if unapplied := ", ".join(source.manifest.unapplied):
        loaded.note += f" Its patch's changes to other plugins are not applied: {unapplied}."
    return loaded


class Inject(Arguments):
    dir: Name = Field(description="Holds package.json.")


@tool(TOP_LEVEL)
async def dev_inject_plugin(call: Call, args: Inject) -> Loaded:
    """ "Load this local plugin into dsh", lastingly. Asks the person."""
    return await _load(call, Path(call.cwd or "", args.dir).absolute())


class Which(Arguments):
    name: Name


def _only_match(wanted: str, exact: list[str], partial: list[str]) -> str:
    """Return the only exact match, or else the only partial one. Refuse if there is no such one."""
    matches = exact or partial
    if len(matches) == 1:
        return matches[0]
    if matches:
        message = f"{wanted!r} could be any of {', '.join(matches)}."
        raise Refusal("plugin-ambiguous", message, candidates=matches)
    raise Refusal("not-found", f"No such plugin matches {wanted!r}.")


async def _injected(call: Call, name: str) -> Plugin:
    """Return the loaded plugin that has this name, or the only one whose name contains it."""
    known = {
        each.name: each
        for each in await call.store.read(registry.listed, Place.of(call.hub.process))
    }
    wanted = fold(name)
    exact = [each for each in known if each == wanted]
    partial = [each for each in known if wanted in each]
    return known[_only_match(name, exact, partial)]


@tool(TOP_LEVEL)
async def dev_reload_package(call: Call, args: Which) -> Loaded:
    """ "Reload my edited plugin." If that fails, the old version runs on."""
    before = await _injected(call, args.name)
    return await _load(call, Path(before.dir), before.name)


class Unloaded(Receipt):
    name: str


@tool(TOP_LEVEL)
async def dev_uninject_plugin(call: Call, args: Which) -> Unloaded:
    """ "Unload that injected plugin", and forget it."""
    plugin = await _injected(call, args.name)
    await remove(call, plugin)
    return Unloaded(name=plugin.name)


async def remove(call: Call, plugin: Plugin) -> None:
    """Unload a plugin from each dsh that runs it, and then delete its row and its copy."""
    place = Place(plugin.machine, plugin.home, plugin.profile)
    for process in await call.store.read(processes.alive):
        if Place.of(process) == place:
            await routing.host_of(call.hub, process).plugins.unload(plugin.entry_id)

    def forget(tx: Transaction) -> None:
        registry.remove(tx, plugin)
        audit.record(tx, call.session_id, "removed plugin", plugin.name)

    await call.store.write(forget)
    if plugin.machine == call.settings.machine_name:
        await _delete_copy(plugin)


async def _rows(call: Call) -> list[dict[str, str | None]]:
    return [
        {"name": each.name, "dir": each.dir, "status": each.status, "problem": each.problem}
        for each in await call.store.read(registry.listed, Place.of(call.hub.process))
    ]


class Injected(Receipt):
    count: int
    plugins: list[dict[str, str | None]]


@tool(TOP_LEVEL, concurrent=True)
async def dev_injected_list(call: Call, args: Arguments) -> Injected:
    """ "Which plugins were injected?" """
    rows = await _rows(call)
    return Injected(count=len(rows), plugins=rows)


class Everything(Receipt):
    injected: list[dict[str, str | None]]
    loader_entries: list[LoaderEntry]


@tool(TOP_LEVEL, concurrent=True)
async def dev_plugin_status(call: Call, args: Arguments) -> Everything:
    """ "List every plugin of this dsh." About 200 rows."""
    return Everything(injected=await _rows(call), loader_entries=await call.host.plugins.entries())


class Stop(Arguments):
    prefix: Name = Field(description="Of its id.")


class Stopped(Receipt):
    stopped: str
    agent_id: str
    detail: dict[str, Any]


@tool(TOP_LEVEL)
async def dev_stop_dyn_plugin(call: Call, args: Stop) -> Stopped:
    """ "Stop that dynamic plugin", not an injected one."""
    prefix = fold(args.prefix)
    if not re.fullmatch("[a-z0-9]{3,12}(-[0-9]+)?", prefix):
        raise Refusal("invalid-argument", "prefix has 3 to 12 letters or digits, or is a whole id.")
    running = {each.plugin_id: each for each in await call.host.plugins.dynamic()}
    exact = [plugin_id for plugin_id in running if plugin_id == prefix]
    partial = [plugin_id for plugin_id in running if plugin_id.startswith(prefix)]
    plugin = running[_only_match(prefix, exact, partial)]
    detail = await call.host.plugins.stop_dynamic(plugin)
    if not detail.get("ok"):
        raise Refusal("not-stopped", f"dsh did not stop {plugin.plugin_id}.", detail=detail)
    return Stopped(stopped=plugin.plugin_id, agent_id=plugin.agent_id, detail=detail)
