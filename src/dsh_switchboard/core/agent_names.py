"""Reads the name of an agent as people write it, and tells which agent a model is meant for."""

import re
from collections.abc import Sequence

from dsh_switchboard.core.agents import AGENTS, TITLES, Agent, Client
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, one_line, trim

CHOICES = f"{', '.join(AGENTS[:-1])} or {AGENTS[-1]}"

MODELS_LIMIT = 8
_BY_LETTERS: dict[str, Agent] = {each.replace("-", ""): each for each in AGENTS}
# These are the short names that only Claude Code knows, such as `opus` and `sonnet[1m]`.
_CLAUDE_ALIAS = re.compile(r"(opus|opusplan|sonnet|haiku|fable|best)(\[\w+\])?")
_OF_ITS_MAKER: dict[Client, re.Pattern[str]] = {
    "claude-code": re.compile(r"(anthropic|claude) */|claude-"),
    "codex": re.compile(r"openai */|gpt-|codex-|o\d"),
}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", fold(text))


def find(written: str) -> Agent | None:
    """Return the agent with this name, whatever its letter case, spaces and hyphens."""
    letters = _letters(written)
    return "claude-code" if letters == "claude" else _BY_LETTERS.get(letters)


def choices() -> str:
    """Return `CHOICES` in the present language."""
    return ", ".join(AGENTS[:-1]) + _(" or ") + AGENTS[-1]


def unknown(written: str) -> str:
    return _(
        "{written} is not an agent. Give {choices}",
        written=repr(one_line(written, 40)),
        choices=choices(),
    )


def listed_models(written: Sequence[str]) -> list[str]:
    """Return the models of a list without the blank ones, or raise `ValueError`."""
    models = [trim(each) for each in written if trim(each)]
    if joined := next((each for each in models if re.search("[,，]", each)), None):
        raise ValueError(
            _(
                "{written} names several models. Give each by itself",
                written=repr(one_line(joined, 80)),
            )
        )
    if len(models) > MODELS_LIMIT:
        raise ValueError(_("a list can have at most {limit} models", limit=MODELS_LIMIT))
    return models


def client_named_in(model: str) -> Client | None:
    """Return the client that a model names in place of a provider, as `codex/gpt-6.1-sol` does."""
    provider, slash, _name = model.partition("/")
    agent = _BY_LETTERS.get(_letters(provider)) if slash else None
    return None if agent == "dsh" else agent


def _makers_client(model: str) -> Client | None:
    name = fold(model)
    if _CLAUDE_ALIAS.fullmatch(name):
        return "claude-code"
    return next((client for client, start in _OF_ITS_MAKER.items() if start.match(name)), None)


def agent_for(model: str, among: Sequence[Agent], *, is_beside: bool = False) -> Agent | None:
    """Return the one of these agents that a model is meant for, if any.

    dsh takes the models of any provider, and a client those of its maker. A client may also use a
    gateway, so it takes a name that says nothing if the person wrote that beside the client's own,
    which is what `is_beside` says.
    """
    if client := client_named_in(model):
        return client if client in among else None
    if _CLAUDE_ALIAS.fullmatch(fold(model)) and "claude-code" in among:
        return "claude-code"
    makers = _makers_client(model)
    if fitting := [each for each in among if each in ("dsh", makers)]:
        return fitting[0]
    return among[0] if is_beside and makers is None and "/" not in model else None


def mismatch(model: str, among: Sequence[Agent]) -> str:
    """Say that a model is meant for none of these agents, and how to name it if it is."""
    name = one_line(model, 80)
    said = _(
        "{name} is not a model of {agents}",
        name=repr(name),
        agents=_(" or ").join(TITLES[each] for each in among),
    )
    if client_named_in(model):
        return said
    return _(
        "{said}. If {title} does have it, write {agent}/{name}",
        said=said,
        title=TITLES[among[0]],
        agent=among[0],
        name=name,
    )


def for_client(model: str) -> str | None:
    """Return a model's name as its client takes it, with no provider. None means the default."""
    provider, slash, name = model.partition("/")
    has_provider = client_named_in(model) or (slash and _makers_client(f"{trim(provider)}/"))
    name = trim(name if has_provider else model)
    # The makers' own names are in lower case, and a gateway's may not be.
    return (fold(name) if _makers_client(name) and "/" not in name else name) or None
