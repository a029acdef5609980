"""The secret gate. A match is reported by its kind alone, and never repeated or logged."""

import re
import unicodedata
from collections.abc import Iterable

from dsh_switchboard.core.errors import Refusal

# Not \b, which sees no boundary between a Chinese character and a key.
_START = r"(?<![A-Za-z0-9])"
_NAME = r"(?:password|passwd|secret|token|api[_ -]?key|access[_-]?key|密码|密钥|口令)"
_PATTERNS = {
    "private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY",
    "sk- key": _START + r"sk-[A-Za-z0-9_-]{20}",
    "AWS key": _START + r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    "GitHub token": _START + r"(?:gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{20})",
    "Slack token": _START + r"xox[abeprs]-[A-Za-z0-9-]{10}",
    "password in a URL": r"://[^\s/:@]{1,100}:(?![$<{*])[^\s/@]{6,200}@",
    # A value with a digit, or a long one, so that "token: expired" stays a lesson.
    "assigned credential": (
        rf"(?i:{_NAME})[\"']?\s{{0,3}}[:=]\s{{0,3}}[\"']?(?![$<{{])"
        r"(?:(?=[!-~]{0,60}[0-9])(?=[!-~]{0,60}[A-Za-z])[!-~]{8}|[A-Za-z0-9+/]{24})"
    ),
}
_COMPILED = {name: re.compile(pattern) for name, pattern in _PATTERNS.items()}


def kind_in(text: str) -> str | None:
    plain = unicodedata.normalize("NFKC", text)
    return next((name for name, pattern in _COMPILED.items() if pattern.search(plain)), None)


def refuse_any(texts: Iterable[str | None]) -> None:
    for text in texts:
        if text and (kind := kind_in(text)):
            message = f"The text seems to hold a secret ({kind}). Take it out and try again."
            raise Refusal("secret", message, accepted=False, gate="secret")
