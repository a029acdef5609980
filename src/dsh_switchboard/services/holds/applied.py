"""What one process remembers of the holds that it has given its host."""

from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.host.holds import Job, JobOutcome, Orders, Stopped
from dsh_switchboard.services.holds.pauses import Pause
from dsh_switchboard.store import Transaction

TOPIC = "holds-applied"
"""Published in this process alone when its host's holds change, since mail may have waited."""


@dataclass
class Applied:
    release: Callable[[Transaction], None]
    """Mails or wakes the sessions whose hold has ended. It is mail's, and `app` supplies it."""
    orders: Orders | None = None
    unsaved: list[Pause] = field(default_factory=list)
    """Halts that hold in this process, and that the store has yet to take."""
    failure: SwitchboardError | None = None
    """Why the store did not take them."""
    confirmed: tuple[list[str], list[Stopped], list[JobOutcome]] | None = None
    """The halts, the stopped sessions and the jobs that the store last heard of."""
    jobs_seen: tuple[list[str], list[Job]] | None = None
    """The halts and the jobs for which processes were last stopped and continued."""
    job_outcomes: list[JobOutcome] = field(default_factory=list)
    routes: set[str] = field(default_factory=set)
    """Those whose price the host needs."""
    pushing: anyio.Lock = field(default_factory=anyio.Lock)
    saving: anyio.Lock = field(default_factory=anyio.Lock)
    """Apart from `pushing`, so that a store which is stuck cannot delay a halt."""
