"""Slash commands: what a person can do inside dsh with no model call."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from dsh_switchboard.admin import controls, overview
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.domains.pausing import SCOPES
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import projects

# Keyboards turn two hyphens into a dash, and straight quotes into curly ones.
_WORD = re.compile(
    r"""(?:--|—)(?P<flag>[A-Za-z]+)=?|"([^"]*)"|“([^”]*)”|'([^']*)'(?!\S)|(\S+)""",
)


@dataclass(frozen=True)
class Command:
    """A slash command. `run` gets the person's call, the session it was typed in, and the text."""

    name: str
    description: str
    hint: str
    run: Callable[[Call, SessionId, str], Awaitable[str]]


@dataclass
class _Typed:
    words: list[str] = field(default_factory=list)
    note: list[str] = field(default_factory=list)
    scope: list[str] = field(default_factory=list)
    halt: bool = False


def _parse(text: str) -> _Typed:
    """Like a command line, except that a title or a note needs no quotes round its spaces."""
    typed = _Typed()
    into = typed.words
    for match in _WORD.finditer(text):
        flag, word = fold(match["flag"] or ""), next(filter(None, match.groups()[1:]), "")
        if flag in ("note", "scope"):
            into = getattr(typed, flag)
        elif flag == "halt" or (into is typed.words and fold(match[0]) == "halt"):
            typed.halt, into = True, typed.words
        elif flag:
            message = f"There is no option --{flag}. There are --halt, --note and --scope."
            raise Refusal("invalid-argument", message)
        elif word:
            into.append(word)
            into = typed.words if into is typed.scope else into
    return typed


async def _set_state(call: Call, here: SessionId, text: str, state: str) -> str:
    typed = _parse(text)
    words, scope = typed.words, fold("".join(typed.scope)) or None
    if not scope and words and fold(words[0]) in SCOPES and not await _is_title(call, words):
        scope = fold(words.pop(0))
    target = " ".join(words) or None
    if target is None and scope in (None, "session"):
        scope, target = "session", here
    elif target is None and scope == "project":
        target = await call.store.read(projects.of, call.settings, call.cwd)
    note = " ".join(typed.note) or None
    return await controls.set_state(call, state, target, scope, halt=typed.halt, note=note)


async def _is_title(call: Call, words: list[str]) -> bool:
    """A title such as "Project plan" starts with the name of a scope."""
    with suppress(SwitchboardError):
        return len(words) > 1 and bool(await call.store.read(controls.titled, " ".join(words)))
    return False


async def _status(call: Call, here: SessionId, text: str) -> str:
    standing = await call.store.read(overview.as_text)
    problem = call.hub.config.problem
    return f"The old prices stay. {problem}\n\n{standing}" if problem else standing


COMMANDS = (
    Command(
        "pause",
        "Hold mail to this session, or to what you name. --halt also stops its work",
        "[scope] [domain, session, project or all] [--halt] [--note TEXT]",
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
