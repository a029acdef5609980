"""Words the notice of unread mail, and tells automatic prompts from those that the person typed."""

import re

_NOTICE = re.compile(r"Switchboard has \d+ unread messages?\. mailbox_check reads mail\.")
# Claude Code and Codex open the prompts that they make themselves with one of these tags.
_MADE_BY_A_CLIENT = re.compile(
    r"\s*<(task-notification|teammate-message|cross-session-message|channel|tick"
    r"|subagent_notification|hook_prompt)[\s>]"
)


def notice_of(count: int) -> str:
    """Return the text that tells a peer's model of its unread mail.

    It has only a count and never another agent's words, since a client presents a hook's text or a
    wake to its model as coming from the user.
    """
    noun = "messages" if count > 1 else "message"
    return f"Switchboard has {count} unread {noun}. mailbox_check reads mail."


def is_notice(prompt: str) -> bool:
    """Return whether a prompt is our own notice of mail, which a client may have wrapped."""
    return _NOTICE.search(prompt[:500]) is not None


def is_automatic(prompt: str) -> bool:
    """Return whether a prompt's text alone shows that the person did not type it."""
    return is_notice(prompt) or _MADE_BY_A_CLIENT.match(prompt) is not None
