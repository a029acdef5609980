"""Reads and writes the table of the plugins that sessions have loaded into dsh."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy import ColumnElement, select

from dsh_switchboard.core.process import Process
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.plugins import plugins


@dataclass(frozen=True)
class Place:
    """One profile of one dsh home on one machine, which is what a plugin is loaded into."""

    machine: str
    home: str
    profile: str
    """The name of the set of plugins that dsh runs, such as `web`."""

    @classmethod
    def of(cls, process: Process) -> "Place":
        return cls(process.machine, str(process.home), process.profile or "default")

    @property
    def copies(self) -> Path:
        """The folder that holds the copies of this profile's plugins."""
        return Path(self.home, "profiles", self.profile, "switchboard-plugins")


@dataclass(frozen=True)
class Plugin(Place):
    """A plugin that is loaded at every start of dsh in one place."""

    name: str
    dir: str
    """The directory that it was loaded from."""
    at: int = 0
    """When the row was last written."""
    content: str | None = None
    """The hash of the files that the person allowed, or None if they have allowed none yet."""
    copy: str | None = None
    """The name of the folder, in `copies`, that holds the copy which runs."""
    problem: str | None = None
    """Why it failed to load the last time, if it did."""

    @property
    def entry_id(self) -> str:
        """The id under which dsh's loader runs the plugin."""
        return "switchboard-" + self.name.removeprefix("@").replace("/", "+")

    @property
    def status(self) -> Literal["loaded", "failed", "awaiting-approval"]:
        if not self.content:
            return "awaiting-approval"
        return "failed" if self.problem else "loaded"


def _at(place: Place) -> list[ColumnElement[bool]]:
    return [plugins.c[name] == getattr(place, name) for name in ("machine", "home", "profile")]


def listed(tx: Transaction, place: Place | None = None) -> list[Plugin]:
    query = select(plugins).where(*(_at(place) if place else ())).order_by(plugins.c.name)
    return [Plugin(**row) for row in tx.execute(query).mappings()]


def put(tx: Transaction, plugin: Plugin) -> None:
    remove(tx, plugin)
    tx.execute(plugins.insert(), vars(plugin) | {"at": tx.now})


def remove(tx: Transaction, plugin: Plugin) -> None:
    tx.execute(plugins.delete().where(*_at(plugin), plugins.c.name == plugin.name))
    tx.notify("plugins")
