"""The gate: Python says who is held, and the host parks those sessions until it says otherwise."""

from typing import Any, Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event

Point = Literal["step", "request", "tool"]
Finishing = Literal["request", "tool"]

JOB_VARIABLE = "SWITCHBOARD_COMMAND_ID"
"""The host gives each shell command this variable, whose value is its `Job.id`."""


class Order(Data):
    """A turn passes an order if it holds a prompt that the person sent while it was in force."""

    id: str
    notice: str
    """Shown in a held session's chat, and not to its model."""
    points: list[Point]
    sessions: list[SessionId]


class Halt(Order):
    """Holds its sessions. It also holds any session that is not `known`, until Python knows it."""

    everyone: bool
    """It also holds model requests that belong to no session."""


class Allowance(Order):
    """Counts what its sessions and their descendants spend, and holds them once none is left.

    Under one that has a limit, each session's tools make one model request at a time.
    """

    left: int | None
    """Before the charges that are not `saved`. None only counts."""
    unit: Literal["tokens", "usd"] = "tokens"
    """With `usd`, `left` is in billionths of a dollar, and a route with no price is held."""
    everyone: bool = False
    is_cap: bool = False
    """No prompt passes it, and a session that is not `known` may be under it."""
    cap_id: str | None = None
    """It also covers each turn into which mail has carried this id."""
    carried_notice: str = ""
    """The notice for such a turn, which gives way to any work that is not under the cap."""


class Price(Data):
    """In dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class Tokens(Data):
    input: int = 0
    """Without those that came from the cache."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class Orders(Data):
    halts: list[Halt] = []
    known: list[SessionId] = []
    allowances: list[Allowance] = []
    prices: dict[str, Price | str] = {}
    """By route: its price, or else the notice for those whom it holds."""
    saved: int = 0
    """The serial of the last entry of the host's journal that the store has."""
    unsaved: list[dict[str, Any]] = []
    """Halts that the store could not take. The host only keeps them, for the next sidecar."""


class Stopped(Data):
    """A held session whose turn is open."""

    session_id: SessionId
    finishing: Finishing | None = None
    goal: bool = False
    awaited: bool = False
    """Its parent's tool call waits for its result, and is lost with it at an exit."""
    unpriced: str | None = None
    """The route of its request, if that is held for having no price."""
    caps: list[str] = []
    """The caps that were carried into the turn."""


class Charge(Data):
    serial: int
    lineage: list[SessionId]
    """The session that made the request, then its ancestors."""
    route: str
    purpose: str = "step"
    tokens: Tokens
    estimated: bool = False
    at: int | None = None
    """When the request ended, by this machine's clock."""
    caps: list[str] = []
    """The caps that were carried into its turn."""


class CutOff(Data):
    """A held turn that gave way to a prompt or to mail, and so will not go on by itself."""

    serial: int
    session_id: SessionId
    caps: list[str] = []


class Job(Data):
    """A command or a terminal that a halt covers, and for which no tool call is waiting."""

    id: str
    session_id: SessionId
    label: str
    pid: int | None = None
    """Its first process, if that runs and is known."""
    has_ended: bool = False
    """The command is over, but may have left processes behind."""


class JobOutcome(Data):
    """What a halt did to a job that was running."""

    session_id: SessionId
    label: str
    is_suspended: bool


class Report(Data):
    stopped: list[Stopped] = []
    jobs: list[Job] = []
    charges: list[Charge] = []
    cut_off: list[CutOff] = []
    """With `charges`, the journal: each entry is reported until an order says that it is saved."""
    routes: list[str] = []
    """Those whose price it has needed."""


class Holds(Protocol):
    async def apply(self, orders: Orders) -> Report:
        """Replace the orders. From then on, nothing that they hold starts."""

    async def orders(self) -> Orders: ...

    async def turn_caps(self) -> dict[SessionId, list[str]]:
        """The caps that were carried into each session's latest turn, where there are any."""

    async def put_turn_under(self, session_id: SessionId, caps: list[str]) -> None:
        """Replace the open turn's carried caps, since a tool's result gives it other work."""


class TurnCapsChanged(Event):
    """The session's turn, from here on, is under these caps as well as the session's own."""

    session_id: SessionId
    caps: list[str]


class HoldsChanged(Event):
    """The next report will differ from the last. Sent once between two calls of `apply`."""
