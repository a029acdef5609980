"""`switchboard send` and `switchboard mail`: the commands that send mail and list it."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dsh_switchboard.core.language import _
from dsh_switchboard.entrypoints.cli import authority
from dsh_switchboard.entrypoints.cli.shared import (
    AsJson,
    Limit,
    Row,
    as_person,
    as_text,
    decoded,
    print_listing,
    read,
    say,
)

if TYPE_CHECKING:
    from dsh_switchboard.services.hub import Call

commands = typer.Typer()

# This is well over the limit of a message, so a longer input is refused and never silently cut.
_MOST_BYTES_READ = 2**20


@commands.command()
def send(
    to: Annotated[
        str, typer.Argument(callback=as_text, help="A session id, a short id or a domain.")
    ],
    text: Annotated[
        str, typer.Argument(callback=as_text, help="The message, or - to read standard input.")
    ],
    wake: Annotated[
        bool, typer.Option("--wake", help="Start the session if it is offline.")
    ] = False,
) -> None:
    """Send a session a message, marked as coming from you, or from the agent that runs this."""
    from dsh_switchboard.core.arguments import parse_arguments
    from dsh_switchboard.entrypoints.mcp import shell_sender
    from dsh_switchboard.features.mail import Send, Sent, session_send

    body = decoded(sys.stdin.buffer.read(_MOST_BYTES_READ)) if text == "-" else text
    raw = {"targetSessionId": to, "text": body, "wake": wake}
    arguments = parse_arguments(Send, raw)
    is_from_agent = authority.current_agent() is not None

    async def run(call: "Call") -> Sent:
        if not is_from_agent:
            return await session_send.run(call, arguments)
        async with shell_sender.acting(call) as agents_call:
            return await session_send.run(agents_call, arguments)

    sent = as_person(run)
    said = _("{id} queued for {to}") if sent.delivered == "queued" else _("{id} delivered to {to}")
    lines = (said.format(id=sent.message_id, to=sent.target_session_id), sent.note, sent.wake_error)
    say("\n".join(filter(None, lines)))


@commands.command()
def mail(
    session: Annotated[
        str | None, typer.Argument(callback=as_text, help="Only mail to this session.")
    ] = None,
    unread: Annotated[bool, typer.Option("--unread", help="Only mail still on its way.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List recent mail, and what each unread message is waiting for."""
    from dsh_switchboard.features.mail import states
    from dsh_switchboard.services.mail import addresses, queue
    from dsh_switchboard.services.mail.message import UNREAD
    from dsh_switchboard.store import Transaction

    def look(tx: Transaction) -> list[Row]:
        recipient = addresses.resolve(tx, session).session.id if session else None
        messages = queue.recent(tx, limit + 1, UNREAD if unread else None, recipient=recipient)
        return [
            state.model_dump() | {"text": message.body}
            for state, message in zip(states(tx, messages), messages, strict=True)
        ]

    columns = ("id", "sentAt", "from", "to", "status", "waitingFor", "reason", "preview")
    print_listing(read(look), columns, as_json, empty=_("No mail."), limit=limit)
