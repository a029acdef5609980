"""The state that `enforcing` keeps in memory about the holds that it has sent to its dsh."""

from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.host.holds import Job, JobOutcome, Orders, Stopped
from dsh_switchboard.services.holds.pauses import Pause
from dsh_switchboard.store import Transaction

TOPIC = "holds-applied"
"""The topic that says, in this process alone, that its holds have changed.

Mail delivery subscribes to it, in order to send what a hold had kept back.
"""


@dataclass
class Applied:
    """What one process has sent to the shim's gate, and what it has saved of the gate's reports."""

    release: Callable[[Transaction], None]
    """The function that restarts the sessions whose holds have ended.

    It is `mail.carry_on.release`, which `app` supplies since this package cannot import mail.
    """
    orders: Orders | None = None
    """The orders that were last sent."""
    unsaved: list[Pause] = field(default_factory=list)
    """Halts that are in force in this process, but could not be written to the store yet."""
    failure: SwitchboardError | None = None
    """The error with which a write to the store last failed."""
    confirmed: tuple[list[str], list[Stopped], list[JobOutcome]] | None = None
    """The halts' ids, the stopped sessions and the jobs' outcomes, as they were last saved."""
    jobs_seen: tuple[list[str], list[Job]] | None = None
    """The halts' ids and the jobs, as they were when jobs were last suspended or continued."""
    job_outcomes: list[JobOutcome] = field(default_factory=list)
    """Whether each of those jobs could be suspended."""
    routes: set[str] = field(default_factory=set)
    """The routes whose prices the gate has asked for."""
    pushing: anyio.Lock = field(default_factory=anyio.Lock)
    """The lock for reading and sending orders, so that old ones never follow newer ones."""
    saving: anyio.Lock = field(default_factory=anyio.Lock)
    """The lock for saving a report. It is not `pushing`, so a stuck store cannot delay a halt."""
