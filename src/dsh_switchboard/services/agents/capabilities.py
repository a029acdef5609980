"""What can be counted on from an agent, so that callers need not ask which kind it is."""

from dataclasses import dataclass

from dsh_switchboard.services.sessions.roster import Session


@dataclass(frozen=True)
class Capabilities:
    reports_turns: bool = True
    """Whether Switchboard hears when its turns begin and end. A peer with no hooks does not say."""
    fetches_mail: bool = False
    """Whether it must call a tool to get its mail, as a peer must. dsh puts mail into a turn."""


def of(session: Session | None) -> Capabilities:
    """Return a session's capabilities. None stands for a dsh session that has yet to be started."""
    if session is None:
        return Capabilities()
    return Capabilities(reports_turns=not session.lacks_hooks, fetches_mail=session.role == "peer")
