"""What a halt stops.

A halt is a pause that also stops work. It stops every session in its scope, with all of their
subagents, before the next step, model request or tool call. A request or a tool that has begun
finishes first. The halt also suspends those sessions' background jobs (`background_jobs`).

As a pause, it also holds mail, wakes and new sessions (`pauses`). Claude Code and Codex are stopped
by their hooks (`services.peers.holding`).

Two things are spared. The session that set the halt goes on, so that it can lift it. A prompt that
the person sends after the halt gets one turn, which the shim's gate grants.
"""

from dsh_switchboard.core.ids import PERSON, SessionId, short_id
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host.holds import Halt
from dsh_switchboard.services.holds.pauses import Pause, Pauses
from dsh_switchboard.services.sessions.roster import Session


def stopping(pauses: Pauses, lineage: list[Session]) -> list[Pause]:
    """Return the halts that stop a session. `lineage` is that session, then its ancestors."""
    if not pauses.halts:
        return []
    covering = {
        (pause.scope, pause.key)
        for session in lineage
        for pause in pauses.on_session_or_its_domains(session)
    }
    set_by_others = (halt for halt in pauses.halts if halt.halted_by != lineage[0].id)
    return [halt for halt in set_by_others if (halt.scope, halt.key) in covering]


def order_for(halt: Pause, sessions: list[SessionId]) -> Halt:
    """Build the order that tells the shim's gate where to stop these sessions, and what to say."""
    by = "you" if halt.halted_by == PERSON else short_id(str(halt.halted_by))
    note = f" ({one_line(halt.note, 200)})" if halt.note else ""
    target = "all" if halt.scope == "global" else halt.subject
    return Halt(
        id=halt.halt_id,
        notice=(
            f"Held by the halt on {halt.subject}, set by {by}{note}. "
            f"It goes on after /resume {target}."
        ),
        points=["step", "request", "tool"],
        sessions=sessions,
        everyone=halt.scope == "global",
    )
