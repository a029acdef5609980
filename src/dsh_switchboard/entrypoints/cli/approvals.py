"""The commands for approvals: `approvals`, `approve`, `deny`, `revoke` and `audit`.

A standing grant is an approval that holds until the person revokes it. A listing reads one row more
than its limit, so that it can say when there are more.
"""

from typing import Annotated, Final

import typer

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Limit,
    Row,
    as_person,
    as_text,
    print_listing,
    read,
    say,
)

commands = typer.Typer()

ApprovalId = Annotated[
    str, typer.Argument(callback=as_text, metavar="ID", help="From `switchboard approvals`.")
]


@commands.command("approvals")
def list_approvals(
    answered: Annotated[bool, typer.Option("--all", help="Answered ones too.")] = False,
    granted: Annotated[bool, typer.Option("--granted", help="Only standing grants.")] = False,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the requests that wait for your answer."""
    from dsh_switchboard.services.approvals import approvals
    from dsh_switchboard.services.sessions import roster
    from dsh_switchboard.store import Transaction

    def look(tx: Transaction) -> list[Row]:
        if granted:
            found = approvals.granted(tx, limit + 1)
        elif answered:
            found = approvals.recent(tx, limit + 1)
        else:
            found = approvals.pending(tx, limit + 1)
        askers = roster.by_ids(tx, (each.session for each in found))
        return [
            {
                "id": each.id,
                "sessionId": each.session,
                "from": askers[each.session].name if each.session in askers else each.session,
                "tool": each.tool,
                "actions": each.actions,
                "summary": each.question,
                "standing": each.lasting,
                "status": each.status,
                "createdAt": iso(each.created_at),
            }
            for each in found
        ]

    columns = ("id", "createdAt", "from", "status", "summary")
    empty = _("No standing grants.") if granted else _("Nothing waits for your answer.")
    print_listing(read(look), columns, as_json, empty, limit)


@commands.command()
def approve(
    approval_id: ApprovalId,
    once: Annotated[bool, typer.Option("--once", help="One use, and no standing grant.")] = False,
) -> None:
    """Say yes to a request."""
    _decide(approval_id, allow=True, once=once)


@commands.command()
def deny(approval_id: ApprovalId) -> None:
    """Say no to a request."""
    _decide(approval_id, allow=False)


def _decide(approval_id: str, *, allow: bool, once: bool = False) -> None:
    from dsh_switchboard.admin.controls import answer

    answered_in: Final = "command line"

    say(as_person(lambda call: call.store.write(answer, approval_id, allow, answered_in, once)))


@commands.command()
def revoke(
    approval_id: Annotated[
        str,
        typer.Argument(callback=as_text, metavar="ID", help="From `approvals --granted`."),
    ],
) -> None:
    """End a standing grant."""
    from dsh_switchboard.services.approvals import approvals

    done = as_person(lambda call: call.store.write(approvals.revoke, approval_id))
    say(_("Revoked: {what}", what=done.in_words))


@commands.command()
def audit(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List approvals, uses of force, pauses and changes of owner, newest first."""
    from dsh_switchboard.services.audit import recent

    rows = [vars(each) | {"at": iso(each.at)} for each in read(lambda tx: recent(tx, limit + 1))]
    print_listing(
        rows, ("at", "actor", "action", "detail"), as_json, _("The audit log is empty."), limit
    )
