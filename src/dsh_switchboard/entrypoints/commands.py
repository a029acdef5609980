"""The slash commands that the person types in dsh's chat: /pause, /resume and /switchboard.

They make no model request, so they work while sessions are halted.
"""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from dsh_switchboard.admin import controls, overview
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.domains.pausing import SCOPES
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.sessions import projects

# This matches an option, a quoted text or a plain word. It accepts a dash for two hyphens, and
# curly quotes, since some keyboards substitute those.
_WORD = re.compile(
    r"""(?:--|—)(?P<flag>[A-Za-z]+)=?|"([^"]*)"|“([^”]*)”|'([^']*)'(?!\S)|(\S+)""",
)


@dataclass(frozen=True)
class Command:
    """A slash command. `run` gets the person's call, the session it was typed in, and the text."""

    name: str
    description: str
    hint: str
    """The summary of its arguments that dsh shows while the person types."""
    run: Callable[[Call, SessionId, str], Awaitable[str]]


@dataclass
class _Parsed:
    """The text after a slash command, split into the target's words and each option's."""

    words: list[str] = field(default_factory=list)
    note: list[str] = field(default_factory=list)
    scope: list[str] = field(default_factory=list)
    halt: bool = False


def _parse(text: str) -> _Parsed:
    """Parse the text like a command line, except that a title or a note needs no quotes."""
    parsed = _Parsed()
    into = parsed.words  # The list that the next plain word goes into.
    for match in _WORD.finditer(text):
        flag = fold(match["flag"] or "")
        # After the flag, `_WORD` has a group for each kind of quotes and one for a plain word.
        word = next(filter(None, match.groups()[1:]), "")
        is_bare_halt = into is parsed.words and fold(match[0]) == "halt"  # As in `/pause all halt`.
        if flag == "note":
            into = parsed.note
        elif flag == "scope":
            into = parsed.scope
        elif flag == "halt" or is_bare_halt:
            parsed.halt = True
            into = parsed.words
        elif flag:
            message = _(
                "There is no option --{flag}. There are --halt, --note and --scope.", flag=flag
            )
            raise Refusal("invalid-argument", message)
        elif word:
            into.append(word)
            if into is parsed.scope:  # A scope is one word, while a note runs on.
                into = parsed.words
    return parsed


async def _set_state(call: Call, here: SessionId, text: str, state: str) -> str:
    """Run /pause or /resume, which the person typed in the session `here`.

    With no target, it applies to that session or, given the scope `project`, to its project.
    """
    parsed = _parse(text)
    words = parsed.words
    scope = fold("".join(parsed.scope)) or None
    # The scope can also be the first word, as in `/pause project shop`.
    if not scope and words and fold(words[0]) in SCOPES and not await _is_title(call, words):
        scope = fold(words.pop(0))
    target = " ".join(words) or None
    if target is None and scope in (None, "session"):
        scope, target = "session", here
    elif target is None and scope == "project":
        target = await call.store.read(projects.of, call.settings, call.cwd)
    note = " ".join(parsed.note) or None
    return await controls.set_state(call, state, target, scope, halt=parsed.halt, note=note)


async def _is_title(call: Call, words: list[str]) -> bool:
    """Return whether the words are a session's title or a team's name.

    A title such as "Project plan" starts with the name of a scope, and must not be read as one.
    """
    with suppress(SwitchboardError):
        return len(words) > 1 and await call.store.read(controls.is_title, " ".join(words))
    return False


async def _status(call: Call, here: SessionId, text: str) -> str:
    status = await call.store.read(overview.as_text)
    # config.toml is read again for its prices whenever it changes. This is why that last failed.
    problem = call.hub.config.problem
    if problem:
        return _("The old prices stay. {problem}", problem=problem) + f"\n\n{status}"
    return status


COMMANDS = (
    Command(
        "pause",
        "Hold mail to this session, or to what you name. --halt also stops its work",
        "[scope] [domain, session, team, project or all] [--halt] [--note TEXT]",
        partial(_set_state, state="paused"),
    ),
    Command(
        "resume",
        "Lift the pause on this session, or on what you name",
        "[scope] [domain, session, team, project or all]",
        partial(_set_state, state="active"),
    ),
    Command("switchboard", "Show approvals, pauses, sessions and teams", "", _status),
)
