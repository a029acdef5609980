"""The identity of a process that uses the store: a dsh, an MCP server or a command."""

from dataclasses import dataclass, field

from dsh_switchboard.core.ids import ProcessId


@dataclass
class Process:
    id: ProcessId
    machine: str
    pid: int
    """Of dsh itself, which goes on running sessions while its sidecar is down."""
    home: str | None = None
    """The dsh home. None outside dsh."""
    profile: str | None = None
    version: str | None = None
    services: list[str] = field(default_factory=list)
    pid_space: str | None = None
    born: int | None = None

    @property
    def name(self) -> str:
        return f"{'dsh' if self.home else 'MCP server'} process {self.pid} on {self.machine}"
