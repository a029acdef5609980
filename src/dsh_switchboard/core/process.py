"""Describes a process that uses the store: a dsh, an MCP server or a command.

The hub holds the description of its own process. `services.sessions.processes` stores them all.
"""

from dataclasses import dataclass, field

from dsh_switchboard.core.ids import ProcessId


@dataclass
class Process:
    """A dsh together with its sidecar, an MCP server or a command."""

    id: ProcessId
    machine: str
    pid: int
    """The operating system's id for the process.

    For a dsh it is that of dsh itself, which goes on running sessions while its sidecar is down.
    """
    home: str | None = None
    """The dsh home directory, or None if the process is not a dsh."""
    profile: str | None = None
    """The name of the dsh profile that it runs."""
    version: str | None = None
    """dsh's version."""
    services: list[str] = field(default_factory=list)
    """The names of the parts of dsh (its "services") that Switchboard uses and this dsh has."""
    pid_space: str | None = None
    """The machine or container in which `pid` is valid. See `services.sessions.pids.space`."""
    born: int | None = None
    """A stamp that tells this process from a later one with the same `pid`."""

    @property
    def name(self) -> str:
        return f"{'dsh' if self.home else 'MCP server'} process {self.pid} on {self.machine}"
