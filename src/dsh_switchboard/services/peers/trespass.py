"""Keeps a peer from editing files that belong to another session's domain."""

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.domains import edit_rules
from dsh_switchboard.store import Transaction


def trespass(
    tx: Transaction, settings: Settings, lineage: list[SessionId], paths: list[str]
) -> str | None:
    """Return the refusal's text for the first path that another session owns, or else None.

    `lineage` is the session that edits, and its ancestors, whose files it may edit too.
    """
    in_force = edit_rules.for_machine(tx, settings)
    for path in paths:
        located = edit_rules.locate(in_force, path)
        if located is None:
            continue
        _root, name, claim = located
        if claim and claim.owner not in lineage:
            return f"Not changed: {name} {claim.refusal}"
    return None
