"""Keeps an agent's or a stranger's words from acting on GitHub or GitLab.

A forge obeys some plain text, in a commit's message as in a pull request: it notifies whoever is
mentioned, closes the issue after a word such as "fixes", and skips CI when it is told to.
"""

import re

_ZERO_WIDTH_SPACE = "\u200b"
# An at sign that follows a letter or a digit is part of an address, and mentions nobody.
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
_KEYWORD = r"(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
# This matches the start of `#12`, `owner/name#12`, `GH-12`, a tracker's `ABC-12`, or an address.
_REFERENCE = r"[\w./-]{0,200}#\d|\[issue:|(?-i:[A-Z][A-Z0-9_]{1,20}|gh)-\d|<?https?://"
_CLOSING = re.compile(
    rf"(?<![A-Za-z0-9]){_KEYWORD}(?=[\s:*_]{{0,20}}(?:issues?\s{{1,20}})?\[?(?:{_REFERENCE}))",
    re.IGNORECASE,
)
_SKIPS_CI = re.compile(
    r"\[(?=(?:skip[ _-]ci|ci[ _-]skip|no ci|skip actions|actions skip)\])|^s(?=kip-checks:)",
    re.IGNORECASE | re.MULTILINE,
)


def inert(text: str) -> str:
    """Return text that reads the same, and mentions nobody, closes no issue and skips no CI."""
    text = _CLOSING.sub(lambda word: word[0][0] + _ZERO_WIDTH_SPACE + word[0][1:], text)
    for pattern in (_MENTION, _SKIPS_CI):
        text = pattern.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return text
