"""Keeps an agent's or a stranger's words from acting on GitHub or GitLab.

A forge obeys some plain text, in a commit's message as in a pull request: it notifies whoever is
mentioned, closes the issue after a word such as "fixes", and skips CI when it is told to. A pull
request is also Markdown, and GitLab takes a line of it that starts with a slash as a command.
"""

import re

_ZERO_WIDTH_SPACE = "\u200b"
# An at sign that follows a letter or a digit is part of an address, and mentions nobody.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
_KEYWORD = r"(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
# This matches the start of `#12`, `owner/name#12`, `GH-12`, a tracker's `ABC-12`, or an address.
_REFERENCE = (
    r"[\w./-]{0,600}+#\d|\[?(?:issue|work_item):|(?:(?-i:[A-Z][A-Z0-9_]{1,20})|gh)-\d|<?https?://"
)
_CLOSING = re.compile(
    rf"(?<![A-Za-z0-9]){_KEYWORD}(?=[\s:*_]*+(?:issues?\s++)?\[?(?:{_REFERENCE}))",
    re.IGNORECASE,
)
_SKIPS_CI = re.compile(
    r"\[(?=(?:skip[ _-]ci|ci[ _-]skip|no ci|skip actions|actions skip)\])|^s(?=kip-checks:)",
    re.IGNORECASE | re.MULTILINE,
)

# Each of these ends at the place where a zero-width space keeps a forge from making a link: in an
# address, an e-mail address, or a reference such as `#12`, `GH-12` or GitLab's `!12` and `~label`.
_LINK = re.compile(
    r":(?=//)|www(?=\.)|@(?!\u200b)|[#!&$](?=\d)|[~%](?=[\w\"])|\bG[HL](?=-\d)", re.IGNORECASE
)
# An underscore between letters is no emphasis, and is left as it is for the sake of tests' names.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#{}]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"^(?=[-+=/:]|\d+[.)])")
_COMMAND = re.compile(r"^[^\S\n]*+(?=/)", re.MULTILINE)
_MAKES_A_DRAFT = re.compile(r"^(?=[\[(]?(?:draft|wip)\b)", re.IGNORECASE)


def inert(text: str) -> str:
    """Return text that reads the same, and mentions nobody, closes no issue and skips no CI."""
    text = _CLOSING.sub(lambda word: word[0][0] + _ZERO_WIDTH_SPACE + word[0][1:], text)
    for pattern in (_MENTION, _SKIPS_CI):
        text = pattern.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return text


def _without_links(text: str) -> str:
    return _LINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", inert(" ".join(text.split())))


def title(text: str) -> str:
    """Return inert text for a pull request's title, where it makes no link and no draft."""
    return _MAKES_A_DRAFT.sub(_ZERO_WIDTH_SPACE, _without_links(text))


def inline(text: str) -> str:
    """Return inert text as one line of Markdown with no markup, which fits in a table's cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", _without_links(text))
    return _STARTS_A_BLOCK.sub(_ZERO_WIDTH_SPACE, escaped)


def block(text: str) -> str:
    """Return inert text as a block of code, which none of its lines can end."""
    text = inert("\n".join(text.splitlines()))
    text = re.sub(r"`(?=``)|<(?=!--)", rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return "```text\n" + _COMMAND.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text) + "\n```"
