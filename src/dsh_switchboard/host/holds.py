"""The interface to the gate, the part of the shim that stops held sessions.

Python sends `Orders`, which say who is held and how much each cap and budget has left. The gate
parks those sessions until later orders free them, and answers each time with a `Report`.
`services.holds` is the Python side, and `shim/holds.mjs` the other.
"""

from typing import Any, Literal, Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data, Event

Point = Literal["step", "request", "tool"]
"""A point before which the gate can park a session: a step, a model request or a tool call."""
Finishing = Literal["request", "tool"]
"""What a held session had already begun, and must finish before it is parked."""

JOB_VARIABLE = "SWITCHBOARD_COMMAND_ID"
"""The environment variable in which the shim gives each shell command its `Job.id`."""


class Order(Data):
    """One hold, as the gate applies it.

    A turn may pass the order if it has a prompt that the person sent while the order was in force,
    unless the order is a cap.
    """

    id: str
    notice: str
    """The text that a held session's chat shows. Its model does not see it."""
    points: list[Point]
    """The points at which the order parks a session."""
    sessions: list[SessionId]


class Halt(Order):
    """The order for a halt. It also holds any session that is not yet in `Orders.known`."""

    everyone: bool
    """Whether the halt is on everything, and so also holds requests that belong to no session."""


class Allowance(Order):
    """The order for a cap or a budget.

    The gate counts what its sessions and their subagents spend, and holds them once nothing is
    left. Under an allowance that has a limit, each session's tools make one model request at a
    time.
    """

    left: int | None
    """What is left, not counting the charges after `Orders.saved`. None means no limit."""
    unit: Literal["tokens", "usd"] = "tokens"
    """The unit of `left`. `usd` means billionths of a dollar.

    Under `usd`, a request to a model with no known price is held, since it could not be counted.
    """
    everyone: bool = False
    """Whether it covers every session, whatever `sessions` says."""
    is_cap: bool = False
    """Whether it is a cap.

    No prompt passes a cap. A cap also holds any session that is not yet in `Orders.known`.
    """
    cap_id: str | None = None
    """The cap's id. The allowance also covers each turn into which mail has carried this id."""
    carried_notice: str = ""
    """The notice to show instead when the cap holds only a turn that it was carried into."""


class Price(Data):
    """A model's price for each kind of token, in dollars for a million."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class Tokens(Data):
    """The tokens of one model request, by kind."""

    input: int = 0
    """The input tokens that were neither read from the cache nor written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class Orders(Data):
    """All that the gate must enforce. Each set of orders replaces the last."""

    halts: list[Halt] = []
    known: list[SessionId] = []
    """The sessions that Python considered. A newer one is held while any halt or cap exists."""
    allowances: list[Allowance] = []
    prices: dict[str, Price | str] = {}
    """The price of each route. For a route with no price, the notice to show in a held session."""
    saved: int = 0
    """The serial of the last entry of the gate's journal that the store has."""
    unsaved: list[dict[str, Any]] = []
    """Halts that could not be written to the store. The shim keeps them for the next sidecar."""


class Stopped(Data):
    """A held session whose turn is open."""

    session_id: SessionId
    finishing: Finishing | None = None
    goal: bool = False
    """Whether the session has a goal: an aim for which dsh keeps starting new turns."""
    awaited: bool = False
    """Whether its parent's tool call waits for its result. If dsh exits, that call is lost."""
    unpriced: str | None = None
    """The route of its request, if that is held for having no price."""
    caps: list[str] = []
    """The ids of the caps that mail carried into the turn."""


class Charge(Data):
    """One model request that has ended, as the gate counted it."""

    serial: int
    """The entry's number in the gate's journal."""
    lineage: list[SessionId]
    """The session that made the request, then its ancestors."""
    route: str
    """The model, as `provider/model`."""
    purpose: str = "step"
    """What the request was for: a turn's `step`, or another use such as `session-title`."""
    tokens: Tokens
    estimated: bool = False
    """Whether the tokens are an estimate, because the provider reported none."""
    at: int | None = None
    """When the request ended, by this machine's clock."""
    caps: list[str] = []
    """The ids of the caps that mail carried into its turn."""


class CutOff(Data):
    """A held turn that gave way to a prompt or to mail, and so will not go on by itself."""

    serial: int
    """The entry's number in the gate's journal."""
    session_id: SessionId
    caps: list[str] = []
    """The ids of the caps that mail had carried into the turn."""


class Job(Data):
    """A background command or a terminal that a halt covers. No tool call is waiting for it."""

    id: str
    session_id: SessionId
    label: str
    pid: int | None = None
    """The pid of the job's first process, if that is still running and is known."""
    has_ended: bool = False
    """Whether the command is over. It may still have left processes behind."""


class JobOutcome(Data):
    """What a halt did to a job that was running."""

    session_id: SessionId
    label: str
    is_suspended: bool
    """Whether its processes were suspended. If not, the job goes on running."""


class Report(Data):
    """The gate's answer to a set of orders.

    `charges` and `cut_off` are the gate's *journal*: numbered entries that must not be lost. Each
    is repeated in every report, until `Orders.saved` says that the store has it.
    """

    stopped: list[Stopped] = []
    jobs: list[Job] = []
    charges: list[Charge] = []
    cut_off: list[CutOff] = []
    routes: list[str] = []
    """The routes whose prices the gate has needed."""


class Holds(Protocol):
    """The calls that Python can make on the gate."""

    async def apply(self, orders: Orders) -> Report:
        """Replace the orders. From then on, nothing that they hold starts."""

    async def orders(self) -> Orders:
        """Return the orders in force, so that a new sidecar can go on from the last one's."""

    async def turn_caps(self) -> dict[SessionId, list[str]]:
        """Return the carried caps of each session's latest turn, where there are any."""

    async def put_turn_under(self, session_id: SessionId, caps: list[str]) -> None:
        """Replace the open turn's carried caps, when a tool's result gives it other work."""


class TurnCapsChanged(Event):
    """The session's turn is now under these carried caps, as well as the session's own caps."""

    session_id: SessionId
    caps: list[str]


class HoldsChanged(Event):
    """The gate has something new to report. It says so once between two calls of `apply`."""
