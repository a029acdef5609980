"""Secrets that are known by their place, such as an assignment or a URL, or by a plain prefix.

Every repetition here is bounded, so the time is linear in the length of the text.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator

# Not \b, which sees no boundary between a Chinese character and a key.
_START = r"(?<![A-Za-z0-9])"
# Looser than the providers' rules, so that a key is caught when cut short or without its pair.
_PREFIXED = {
    "private key": re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY"),
    "AWS key": re.compile(_START + r"(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE|X{8})[A-Z0-9]{16}"),
    "GitHub token": re.compile(_START + r"(?:gh[pousr]|github_pat)_(?![xX]{8})[A-Za-z0-9]{20}"),
    "Slack token": re.compile(_START + r"xox[abeprs]-[0-9][A-Za-z0-9-]{9}"),
    "JWT": re.compile(_START + r"eyJ[\w-]{8,500}\.eyJ[\w-]{8}"),
}

_NAME = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|auth|signature|(?<![a-z])sig"
    r"|(?:api|access|account|secret|private|signing|encryption|master|license|app|auth)[_ -]?key"
    r"|(?<=[_?&-])key|secret_key_base|密码|密钥|秘钥|口令|令牌)"
)
_VALUE = (
    r"""(?:"(?P<double>[!#-~]{8,200})|'(?P<single>[!-&(-~]{8,200})"""
    # With no quotes, it ends where the next field of a query or a connection string begins.
    r"""|[`*]{0,2}(?P<bare>(?:(?!["'`]|[&;,]\w{1,40}=)[!-~]){8,200}))"""
)
_ASSIGNS = r"""["'\]`*]{0,2}[ \t]{0,20}(?::=|=>|[:=]|是|为|is )[ \t]{0,20}"""
_PLACED = {
    "sk- key": re.compile(_START + r"sk-(?P<bare>[A-Za-z0-9_-]{20,200})"),
    "assigned credential": re.compile(f"(?i:{_NAME}){_ASSIGNS}{_VALUE}"),
    "credential in a header": re.compile(rf"(?:(?i:bearer)|Basic|: [Tt]oken) {{1,3}}{_VALUE}"),
    "credential in a command": re.compile(
        rf"(?:--(?:password|token|secret|api-key) |sshpass -p ?|mysql[^\n]{{0,80}}? -p"
        rf"|(?:curl[^\n]{{0,200}}? (?:-u|--user) )[\w.@-]{{1,60}}:|(?i:identified by )"
        rf"|PASSWORD (?=')){_VALUE}"
    ),
}
_IN_URL = re.compile(r"://[^\s/:@]{0,100}:([^\s/@]{6,200})@")

_PLACEHOLDER = re.compile(
    r"^(?:[<{\[]|\$[{(]|\$[A-Za-z_][A-Za-z_:]{2}\w*$|%\w+%|%\()|\*{3}|\.{3}|[xX]{5}"
    r"|^https?://|^\?P<|\{\w*\}"
    r"|(?i:example|your|redacted|placeholder|change_?me|dummy)"
    r"|^(?i:(?:my|db)?[_-]?(?:password|passwd|secret|token))$"
)
_CODE = re.compile(r"([A-Za-z_][\w.:?>-]{0,80})[(\[<]")
_ATTRIBUTE = re.compile(r"[a-z_]+[0-9]{0,2}(?:\.[A-Za-z_]+[0-9]{0,2})+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_NAME_OR_PATH = re.compile(r"[\w./:~@=,+\\-]+")
_VOWEL = re.compile("[aeiouyAEIOUY]")
_BITS_PER_CHARACTER = 2.5
_LETTERS_ALONE = 16
"""How long a value with no digit or symbol must be, so that "token: expired" stays a lesson."""


def kind_in(text: str) -> str | None:
    return next(_kinds(text), None)


def _kinds(text: str) -> Iterator[str]:
    yield from (kind for kind, pattern in _PREFIXED.items() if pattern.search(text))
    if any(not _PLACEHOLDER.search(match[1]) for match in _IN_URL.finditer(text)):
        yield "password in a URL"
    for kind, pattern in _PLACED.items():
        for match in pattern.finditer(text):
            if _is_secret(match[str(match.lastgroup)], quoted=match.lastgroup != "bare"):
                yield kind


def _is_code(value: str) -> bool:
    """A call, an index, a generic type or an attribute."""
    call = _CODE.match(value)
    if call is None:
        return bool(_ATTRIBUTE.fullmatch(value))
    return bool(re.search("[a-z]{4}", call[1])) or _reads_as_words(call[1])


def _is_secret(value: str, *, quoted: bool) -> bool:
    if not quoted:
        value = value.lstrip("(").rstrip(".,;:)]}*")
        if _is_code(value):
            return False
    if len(value) < 8 or _PLACEHOLDER.search(value) or not re.search("[A-Za-z]", value):
        return False
    if _NAME_OR_PATH.fullmatch(value) and _is_name(value):
        return False
    return _entropy(value) >= _BITS_PER_CHARACTER or len(value) >= 2 * _LETTERS_ALONE


def _is_name(value: str) -> bool:
    """Such as `shop-tls-v2`, `settings.S3_TOKEN` or `/run/db`, and not `hunter2hunter`."""
    if value.isalpha():
        return (len(value) < _LETTERS_ALONE and value.islower()) or _reads_as_words(value)
    has_parts = not value.isalnum() or bool(re.search("[a-z0-9][A-Z][a-z]", value))
    return has_parts and _reads_as_words(value)


def _reads_as_words(value: str) -> bool:
    """A random string falls into short or unspeakable pieces where its case or kind changes."""
    pieces = _PIECE.findall(value)
    parts = re.findall("[A-Za-z0-9]+", value)
    if all(len(part) <= 3 or (part.isdigit() and len(part) <= 8) for part in parts):
        return True
    words = sum(len(piece) for piece in pieces if _is_word(piece))
    short = sum(len(part) for part in parts if len(part) <= 4 and not _is_word(part))
    changes = len(pieces) - len(parts)
    size = sum(map(len, parts))
    return words > 0 and words + short >= 0.7 * size and changes <= size / 5


def _is_word(piece: str) -> bool:
    speakable = _VOWEL.search(piece) and all(len(run) <= 4 for run in _VOWEL.split(piece))
    return bool(speakable) and 3 <= len(piece) <= 15


def _entropy(value: str) -> float:
    shares = (count / len(value) for count in Counter(value).values())
    return -sum(share * math.log2(share) for share in shares)
