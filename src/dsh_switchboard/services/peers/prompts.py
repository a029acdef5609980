"""Telling the prompts that Switchboard or a client made from those that the person typed."""

import re

_NOTICE = re.compile(r"Switchboard has \d+ unread messages?\. mailbox_check reads mail\.")
# Claude Code and Codex open the prompts that they make themselves with one of these tags.
_MADE_BY_A_CLIENT = re.compile(
    r"\s*<(task-notification|teammate-message|cross-session-message|channel|tick"
    r"|subagent_notification|hook_prompt)[\s>]"
)


def notice_of(count: int) -> str:
    """Never another agent's words, since a client takes a hook's text and a wake as the user's."""
    return f"Switchboard has {count} unread message{'s' * (count > 1)}. mailbox_check reads mail."


def is_notice(prompt: str) -> bool:
    return _NOTICE.search(prompt[:500]) is not None


def is_automatic(prompt: str) -> bool:
    """Return whether the text alone shows that the person did not type it."""
    return is_notice(prompt) or _MADE_BY_A_CLIENT.match(prompt) is not None
