"""What a peer may be called."""

import re

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PEER_PREFIX, PERSON, SWITCHBOARD
from dsh_switchboard.core.text import fold, shorten

_LONGEST = 64
_PART_LONGEST = 28
_PLAIN = re.compile(r"\w[\w.-]*")
# A bare name is an address too, so one like these would catch mail meant for somebody else.
_RESERVED = re.compile(
    rf"(the[._-]?)?({PERSON}|{SWITCHBOARD}|user)|(session-|sess-|{PEER_PREFIX}).*|[0-9a-f-]{{4,}}"
)


def chosen(text: str) -> str:
    """The name that a user asked for. Giving the peer's whole id means the same."""
    name = fold(text).removeprefix(PEER_PREFIX)
    shown = repr(shorten(text, _LONGEST))
    if len(name) > _LONGEST or not _PLAIN.fullmatch(name):
        raise Refusal(
            "invalid-argument",
            f"{shown} cannot be a name. Use up to {_LONGEST} letters, digits, dots, hyphens and "
            "underscores, starting with a letter or digit.",
        )
    if _RESERVED.fullmatch(name):
        raise Refusal(
            "invalid-argument",
            f"{shown} could be taken for the person, Switchboard or a session's id. "
            "Choose another name.",
        )
    return name


def derived(client: str | None, project: str | None) -> str:
    """Such as `codex-shop`. The client says what it is called, so that gets no more trust."""
    parts = (_part(fold(client or "").removesuffix("-mcp-client")) or "mcp", _part(project or ""))
    name = "-".join(filter(None, parts))
    return f"mcp-{name}" if _RESERVED.fullmatch(name) else name


def _part(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:_PART_LONGEST].strip("-")
