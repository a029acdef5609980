"""Finds secrets in a project's files, which name passwords and tokens far more often than prose.

The places to look in are those of `patterns`. What stands there must be a literal value here, and
not an expression, a label, or the stock password of a local service.
"""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from dsh_switchboard.services.secrets import patterns, providers, values

Reading = Literal["settings", "code", "samples"]
"""How a file is read. In code a password needs quotes, and in settings it does not. Samples, such
as tests and manuals, are full of made-up passwords, so only a provider's own format counts there.
"""

# A key's first line proves nothing, since code that reads keys has it too. This finds the end of
# the base64 after it, as lines or in a string. The start of that is the same in many keys.
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40,}")
_KEY_BODY_STARTS_WITHIN = 200
_KEY_CHARACTERS_READ = 400
_TOKEN = re.compile(r"[\w.:/+=-]{1,2000}", re.ASCII)
_IN_QUOTES = re.compile(r"""(["'`])((?:(?!\1)[!-~]){8,2000})\1""")
_UP_TO_SPACE = re.compile(r"[!-~]{12,64}(?![!-~])")
# A value with no quotes ends where a string does, or the next field of a query, or an element.
_BARE = re.compile(r"""(?:(?!["'`]|\\n|[&;,]\w{1,40}=|</\w)[!-~]){1,2000}""")
_BARE_IN_CODE = re.compile(r"[\w+/-]{1,2000}={0,2}(?P<goes_on>[(\[]|[<.]\w)?", re.ASCII)
_SHORTEST_BARE_IN_CODE = 16
_LONGEST_LINE_OF_CODE = 500
_PROVIDERS_FINDS_KEPT = 1000

_SAMPLE = re.compile(r"(?i:x{6}|example|your[_-]|placeholder|redacted|dummy)|(\w)\1{7}")
_NOT_A_VALUE = re.compile(
    # These are templates in several languages, and escapes that stand for other scripts' letters.
    r"[#$][{(][A-Za-z_][\w.]{2,60}(?:[}):(\[]|$)|\{\{.{1,200}\}\}|\{\{$|\{[a-z_.]{3,40}[}(\[]"
    r"|\\u[0-9a-fA-F]{4}"
    # These are a version, the hash of a password or of a package, and a variable or its address.
    r"|^[~^<>=v]{0,2}[0-9]+\.[0-9]+\.[0-9x]|^\$(?:2[aby]|argon2i?d?)\$|^sha(?:256|384|512)[:-]"
    r"|^[$&*!@]\{?[A-Za-z_]+[})]?,?$"
)
# A label has no digit, and is made of words: `(Test-)Token`, `Zugangsschluessel`.
_LABEL = re.compile(r"(?:[\W_]|[A-Z][a-z]{2,}|(?<![a-z])[a-z]{2,}|(?<![A-Za-z])[A-Z]+(?![a-z]))")
# This matches the letters of a stock password. People do choose `Admin@2024` for a real one.
_STOCK = re.compile(
    "(?:admin|root|(?i:pass(?:word|wd)?|secret|token|key|api|jwt|user|guest|postgres|mysql|redis"
    "|minio|test(?:ing)?|demo|dev(?:elopment)?|local|ci|fake|mock|sample|default|my|db|app))+"
)
# This matches a host that only this machine or its containers can reach: `localhost`, or `db`.
_LOCAL_HOST = re.compile(r"127\.0\.0\.1|host\.docker\.internal|[\w$-]{1,60}(?![\w.-])|\$?\{")
# These rules of the providers' scanner find what is public, or what is judged here instead.
_IGNORED_RULES = re.compile(r"client-id|pub(?:lic|lishable)?-|^curl-|^jwt|^private-key")
_KINDS_OF_PLACES = {kind for kind, _place in patterns.PLACES}


@dataclass(frozen=True)
class Find:
    line: int
    kind: str
    value: str = field(repr=False)
    """A part of that line by which the secret can be recognised elsewhere. Never show it."""


def finds_in(texts: Sequence[str], readings: Sequence[Reading]) -> list[list[Find]]:
    """Return the secrets in each text, by line. This can block for seconds."""
    finds = [_own_finds(text, reading) for text, reading in zip(texts, readings, strict=True)]
    doubtful = [index for index, text in enumerate(texts) if providers.may_match(text)]
    scanned = providers.finds_in([texts[index] for index in doubtful])
    for index, found in zip(doubtful, scanned, strict=True):
        lines = texts[index].split("\n")
        real = [it for it in found if not (_IGNORED_RULES.search(it[0]) or _is_sample(it[2]))]
        for kind, line, value in real[:_PROVIDERS_FINDS_KEPT]:
            # A value that was decoded from base64 is not in the text.
            written = value if value in lines[line - 1] else lines[line - 1][:2000].strip()
            finds[index].append(Find(line, kind, written))
    # Within a line, a provider's format comes first, since it says more than a value's place does.
    return [sorted(each, key=lambda it: (it.line, it.kind in _KINDS_OF_PLACES)) for each in finds]


def _own_finds(text: str, reading: Reading) -> list[Find]:
    found = [*_by_format(text, reading), *_by_place(text, reading)]
    if reading != "samples":
        found += _in_urls(text)
    finds, line, counted = [], 1, 0
    for position, kind, value in sorted(found):
        line += text.count("\n", counted, position)
        counted = position
        finds.append(Find(line, kind, value))
    return finds


# Each of the next functions yields the position, the kind and the value of a secret.
_Found = Iterator[tuple[int, str, str]]


def _by_format(text: str, reading: Reading) -> _Found:
    for kind, pattern in patterns.PREFIXED.items():
        position = 0
        while match := pattern.search(text, position):
            position = match.end()
            if kind == "private key":
                value = _end_of_key(text[position : position + _KEY_CHARACTERS_READ])
            else:
                token = _TOKEN.match(text, match.start())
                assert token  # Each format starts with one of its characters.
                value, position = "" if _is_sample(token[0]) else token[0], token.end()
            if value and (kind != "JWT" or _is_real_jwt(value, reading)):
                yield match.start(), kind, value


def _end_of_key(after_heading: str) -> str:
    body = after_heading.partition("-----END")[0].replace("\\n", "\n")
    runs = list(_KEY_BODY.finditer(body))
    return runs[-1][0] if runs and runs[0].start() < _KEY_BODY_STARTS_WITHIN else ""


def _is_sample(token: str) -> bool:
    """Say whether a token in a provider's format was made up, as `ghp_0000…` is."""
    # Only the end is looked at, since a long real token can have any letters in it by chance.
    return bool(_SAMPLE.search(token[-60:])) or values.is_name(token[-32:])


def _is_real_jwt(token: str, reading: Reading) -> bool:
    """Say whether a token is signed and, if it is among samples, whether a service issued it."""
    _header, payload, signature, *_rest = [*token.split("."), "", ""]
    if reading != "samples":
        return bool(signature)
    try:
        claims = base64.urlsafe_b64decode(payload + "==").decode(errors="replace")
    except ValueError:
        return False
    issuer = re.search(r'"iss":\s*"([^"]+)"', claims)
    return bool(signature and issuer and not re.search("(?i)test|example|localhost", issuer[1]))


def _in_urls(text: str) -> _Found:
    for match in patterns.IN_URL.finditer(text):
        password = match[1] or match[2]
        is_local = _LOCAL_HOST.match(text, match.end())
        if _is_secret(password, password=not is_local) or not (
            is_local or _stands_for_one(password)
        ):
            yield match.start(), "password in a URL", password


def _by_place(text: str, reading: Reading) -> _Found:
    for kind, place in patterns.PLACES:
        is_format = kind == "sk- key"
        if reading == "samples" and not is_format:
            continue
        position = 0
        while match := place.search(text, position):
            value, position = _value_at(text, match.end(), is_code=is_format or reading == "code")
            is_for_password = bool(match.groupdict().get("password"))
            if _is_secret(value, password=is_for_password) and not (
                is_format and _is_sample(value)
            ):
                yield match.end(), kind, value


def _value_at(text: str, position: int, *, is_code: bool) -> tuple[str, int]:
    """Return the literal value that starts at a position, or "", and the end of what was read."""
    if (quote := text[position : position + 1]) in "\"'`":
        before = text[max(position - _LONGEST_LINE_OF_CODE, 0) : position].rpartition("\n")[2]
        # The quote may end a string, as in `"Bearer " + token`. In minified code nobody can tell.
        is_doubtful = len(before) == _LONGEST_LINE_OF_CODE
        ends_string = is_code if is_doubtful else before.count(quote) % 2
        if ends_string:
            return "", position
        if quoted := _IN_QUOTES.match(text, position):
            return quoted[2], quoted.end()
    # A generated password may have quotes in it, even at its start.
    run = _UP_TO_SPACE.match(text, position)
    if run and not is_code and values.looks_generated(run[0]):
        return run[0], run.end()
    bare = (_BARE_IN_CODE if is_code else _BARE).match(text, position)
    if bare is None:
        return "", position
    value = bare[0]
    if is_code:  # Only a long, random run is taken for a part of a string, and not for a variable.
        is_long = len(value) >= _SHORTEST_BARE_IN_CODE and not bare["goes_on"]
        is_value = is_long and bool(re.search("[0-9]", value)) and not values.is_name(value)
    else:
        is_value = values.is_secret(value, quoted=False, password=True)
    return value if is_value else "", bare.end()


def _is_secret(value: str, *, password: bool) -> bool:
    if _NOT_A_VALUE.search(value):
        return False
    if values.looks_generated(value):
        return True
    # Lower-case letters alone are left to `values`, since some services generate such passwords.
    is_label = not _LABEL.sub("", value) and not (value.isalpha() and value.islower())
    if is_label or _stands_for_one(value):
        return False
    return values.is_secret(value, quoted=True, password=password)


def _stands_for_one(value: str) -> bool:
    """Say whether a value is a placeholder, or a stock password such as `admin123`."""
    is_stock = _STOCK.fullmatch(re.sub("[^A-Za-z]", "", value))
    return bool(is_stock or values.is_placeholder(value) or _NOT_A_VALUE.search(value))
