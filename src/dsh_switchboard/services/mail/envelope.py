"""Wraps a message in the header and footer that the recipient's model sees.

Only the header says who a message is from, so text that imitates one is made harmless.
"""

import re

from dsh_switchboard.core.clock import MINUTE_MS, duration
from dsh_switchboard.core.ids import PERSON, SWITCHBOARD
from dsh_switchboard.core.language import speaking
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.mail.message import CLOSING_WORDS, Message

# This matches the spaces or punctuation with which an imitation may separate its words.
_GAP = r"[^\w\[［【]{0,16}"
# This matches the opening bracket of whatever a model could take for our header or footer, or for
# dsh's <system-reminder>.
_MARKER = re.compile(
    rf"[\[［【](?={_GAP}(?:cross{_GAP}session|domain|team|switchboard){_GAP}message)"
    rf"|<(?={_GAP}system{_GAP}reminder)",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"[\[\]［］【】()（）<>]")


def defuse(text: str) -> str:
    """Replace the opening bracket of anything in the text that imitates a header or footer."""
    return _MARKER.sub("⟦", text)


def wrap(message: Message, now: int) -> str:
    """Return the whole text that the recipient reads: header, body, footer and how to reply."""
    header = f"[{message.channel} message from {_sender(message)}"
    if message.sender_project:
        header += f" in project {_label(message.sender_project)}"
    if message.domain:
        header += f" to {_label(message.domain)}"
    if message.answers:
        header += f", in reply to {message.answers}"
    if message.tag == CLOSING_WORDS:
        header += ": the closing words of its turn, which it did not address to you"
    if now - message.created_at >= MINUTE_MS:
        # The person's own command delivers mail too, as when it stops a member.
        with speaking("en"):
            header += f", sent {duration(now - message.created_at)} ago"
    lines = [header + "]", defuse(message.body), f"[{message.channel} message end]"]
    if message.reply_hint:
        lines.append(defuse(message.reply_hint))
    return "\n".join(lines)


def _sender(message: Message) -> str:
    if message.sender == PERSON:
        return "the person"
    if message.sender == SWITCHBOARD:
        return "Switchboard"
    return f"{_label(message.sender_name or 'untitled')} ({message.sender})"


def _label(text: str) -> str:
    """Make a name safe for the header: one short line, with no brackets."""
    return one_line(_BRACKETS.sub(" ", text), 200)
