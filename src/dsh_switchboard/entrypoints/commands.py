"""Slash commands: what a person can do inside dsh with no model call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services.hub import Call


@dataclass(frozen=True)
class Command:
    """A slash command. `run` gets the person's call, the session it was typed in, and the text."""

    name: str
    description: str
    hint: str
    run: Callable[[Call, SessionId, str], Awaitable[str]]


COMMANDS: tuple[Command, ...] = ()
