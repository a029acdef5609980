"""Tells the person what a halt has stopped, and what it could not stop."""

from collections import defaultdict
from collections.abc import Iterator

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import OutcomeUnknown
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line, printable
from dsh_switchboard.services.holds.confirmation import Effect
from dsh_switchboard.services.sessions.roster import Session

_NAMES_SHOWN = 10


def describe(subject: str, effect: Effect) -> str:
    """Return the lines that report a halt's effect.

    If a process has not confirmed the halt, raise `OutcomeUnknown` with those lines instead.
    """
    if effect.halt is None:  # Someone has resumed while we waited for the confirmations.
        return _("The halt on {subject} was lifted again at once.", subject=subject)
    count = len(effect.stopped)
    lines = [
        _("1 session is stopped.")
        if count == 1
        else _("{count} sessions are stopped.", count=f"{count:,}")
    ]
    for kind in ("request", "tool"):
        busy = [session for session, finishing in effect.finishing if finishing == kind]
        if busy:
            lines.append(
                _(
                    "{count} still finishing a {kind}: {names}.",
                    count=f"{len(busy):,}",
                    kind=_(kind),
                    names=_names(busy),
                )
            )
    lines += _of_jobs(effect)
    by_client: defaultdict[str | None, list[Session]] = defaultdict(list)
    for peer in effect.peers:
        by_client[peer.client].append(peer)
    if peers := by_client["claude-code"]:
        lines.append(_("These stop at their next tool call: {peers}.", peers=_names(peers)))
    # A hook can end Claude Code's turn, but in Codex it can only refuse tools.
    if peers := by_client["codex"]:
        text = _(
            "These are only disarmed. Their tools are refused, but their turns go on: {peers}.",
            peers=_names(peers),
        )
        lines.append(text)
    if peers := effect.unseen_peers:
        text = _(
            "Any background job of these, which are elsewhere, runs on: {peers}.",
            peers=_names(peers),
        )
        lines.append(text)
    if peers := by_client[None]:  # These have no hooks.
        text = _("MCP clients are not stopped; only their mail is: {peers}.", peers=_names(peers))
        lines.append(text)
    if not effect.unconfirmed:
        return "\n".join([_("Halted {subject}.", subject=subject), *lines])
    names = ", ".join(process.name for process in effect.unconfirmed)
    warning = _(
        "The halt on {subject} is saved, but {names} has not confirmed it, and may "
        "still be at work. ",
        subject=subject,
        names=names,
    )
    are_all_on_silent_machines = effect.out_of_reach == effect.unconfirmed
    if are_all_on_silent_machines:
        warning += _("It is out of reach. If it runs, it stops once it is back. Elsewhere:")
    else:
        warning += with_advice(
            _("dsh restarts a frozen sidecar within half a minute."),
            _("Check with `switchboard doctor`, or end that process."),
        )
        warning += " " + _("Elsewhere:")
    raise OutcomeUnknown("halt-unconfirmed", printable("\n".join([warning, *lines])))


def _of_jobs(effect: Effect) -> Iterator[str]:
    """Yield the count of suspended background jobs, and a line for each job that runs on."""
    if count := sum(job.is_suspended for _session, job in effect.jobs):
        yield (
            _("1 background job is suspended.")
            if count == 1
            else _("{count} background jobs are suspended.", count=f"{count:,}")
        )
    for session, job in effect.jobs:
        if not job.is_suspended:
            yield _(
                "This job of {name} could not be suspended, and runs on: {job}",
                name=one_line(session.name, 60),
                job=one_line(job.label, 120),
            )


def _names(sessions: list[Session]) -> str:
    names = ", ".join(one_line(session.name, 60) for session in sessions[:_NAMES_SHOWN])
    return names + (" " + _("and others") if len(sessions) > _NAMES_SHOWN else "")
