"""Whether a peer may edit a file, given who owns which files."""

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.domains import edit_rules
from dsh_switchboard.store import Transaction


def trespass(
    tx: Transaction, settings: Settings, peer: SessionId | None, paths: list[str]
) -> str | None:
    """Return the refusal for the first of these paths that another session owns."""
    in_force = edit_rules.for_machine(tx, settings)
    for _, name, claim in filter(None, (edit_rules.locate(in_force, each) for each in paths)):
        if claim and claim.owner != peer:
            return f"Not changed: {name} {claim.refusal}"
    return None
