"""The rules for a peer's name, whether the person chooses it or Switchboard makes it up."""

import re

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PEER_PREFIX, PERSON, SWITCHBOARD
from dsh_switchboard.core.text import fold, shorten

_LONGEST = 64
# A made-up name has two parts of this length at most, which leaves room for a number after them.
_PART_LONGEST = 28
_PLAIN = re.compile(r"\w[\w.-]*")
# A peer can be addressed by its bare name. A name that looks like the person, Switchboard or a
# session's id would therefore catch mail that is meant for somebody else.
_RESERVED = re.compile(
    rf"(the[._-]?)?({PERSON}|{SWITCHBOARD}|user)|(session-|sess-|{PEER_PREFIX}).*|[0-9a-f-]{{4,}}"
)


def chosen(text: str) -> str:
    """Check a name that the person asked for, and return it in lower case without `peer-`."""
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
    """Make a name from the client and the project, such as `codex-shop`.

    A client can call itself anything, so the result is checked against the reserved names too.
    """
    client_part = _part(fold(client or "").removesuffix("-mcp-client")) or "mcp"
    project_part = _part(project or "")
    name = f"{client_part}-{project_part}" if project_part else client_part
    return f"mcp-{name}" if _RESERVED.fullmatch(name) else name


def _part(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:_PART_LONGEST].strip("-")
