"""Slash commands: what a person can do inside dsh with no model call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import fold
from dsh_switchboard.entrypoints import controls, overview
from dsh_switchboard.features.domains.pausing import SCOPES
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.presence.roster import project_of

_HALT = ("--halt", "halt")


@dataclass(frozen=True)
class Command:
    """A slash command. `run` gets the person's call, the session it was typed in, and the text."""

    name: str
    description: str
    hint: str
    run: Callable[[Call, SessionId, str], Awaitable[str]]


async def _set_state(call: Call, here: SessionId, text: str, state: str) -> str:
    words = text.split()
    halt = any(fold(word) in _HALT for word in words)
    words = [word for word in words if fold(word) not in _HALT]
    scope = fold(words.pop(0)) if words and fold(words[0]) in SCOPES else None
    target = " ".join(words) or None
    if target is None and scope in (None, "session"):
        scope, target = "session", here
    elif target is None and scope == "project":
        target = project_of(call.settings, call.cwd)
    return await controls.set_state(call, state, target, scope, halt=halt)


async def _status(call: Call, here: SessionId, text: str) -> str:
    return await call.store.read(overview.as_text)


COMMANDS = (
    Command(
        "pause",
        "Hold mail to this session, or to what you name. --halt also stops its work",
        "[scope] [domain, session, project or all] [--halt]",
        partial(_set_state, state="paused"),
    ),
    Command(
        "resume",
        "Lift the pause on this session, or on what you name",
        "[scope] [domain, session, project or all]",
        partial(_set_state, state="active"),
    ),
    Command("switchboard", "Show approvals, pauses, sessions and teams", "", _status),
)
