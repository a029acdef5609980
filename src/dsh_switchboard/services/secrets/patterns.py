"""Finds secrets by a well-known prefix, or by their place, such as an assignment or a URL.

What stands in such a place is often only code or a placeholder, and `values` judges that. Every
repetition in these expressions is bounded, so the time is linear in the length of the text.
"""

import re
from collections.abc import Iterator

from dsh_switchboard.services.secrets import values

# This marks the start of a word. \b would see no boundary between a Chinese character and a key.
_START = r"(?<![A-Za-z0-9])"
# This rules out a sample from a manual, which has `xxxxxx`, `example` or `your` near its start.
_NOT_A_SAMPLE = r"(?![A-Za-z0-9_-]{0,12}(?i:x{6}|example|your))"
# These are looser than the providers' rules, so that a key is caught even if it is cut short, or if
# only one half of an id-and-secret pair is there.
PREFIXED = {
    "private key": re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY"),
    "AWS key": re.compile(_START + r"(?:AKIA|ASIA)(?![A-Z0-9]{9}EXAMPLE|X{8})[A-Z0-9]{16}"),
    "Alibaba Cloud key": re.compile(rf"{_START}LTAI{_NOT_A_SAMPLE}[A-Za-z0-9]{{12}}"),
    "Tencent Cloud key": re.compile(rf"{_START}AKID{_NOT_A_SAMPLE}[A-Za-z0-9]{{13}}"),
    "GitHub token": re.compile(_START + r"(?:gh[pousr]|github_pat)_(?![xX]{8})[A-Za-z0-9]{20}"),
    "Slack token": re.compile(_START + r"xox[abeprs]-[0-9][A-Za-z0-9-]{9}"),
    "Telegram bot token": re.compile(
        rf"(?:bot[0-9]{{6,12}}:|{_START}[0-9]{{8,12}}:(?=AA)){_NOT_A_SAMPLE}[A-Za-z0-9_-]{{30}}"
    ),
    "webhook": re.compile(
        r"(?:/open-apis/bot/(?:v2/)?hook/|/flow/api/trigger-webhook/"
        rf"|discord(?:app)?\.com/api/webhooks/[0-9]{{1,22}}/){_NOT_A_SAMPLE}[A-Za-z0-9_-]{{30}}"
    ),
    "JWT": re.compile(_START + r"eyJ[\w-]{8,500}\.eyJ[\w-]{8}"),
}

# The next expressions add up to _NAME, which matches a name under which a secret is usually kept.
_PASSWORD = r"pass(?:word|wd|phrase)|pwd|(?<=_)pass|(?<![a-z])pw|密码|口令"
_KEY = r"(?:api|access|account|secret|private|signing|encryption|master|license|app|auth)[_ -]?key"
# After these words, as in `cache_key`, a key only identifies something and is no secret.
_LOOKUPS = (
    "cache idempotency idempotence dedup dedupe partition shard sort row foreign routing object "
    "lock group message request public pub"
)
# This matches any other `key` that follows a separator, as in `stripe_key` or `?key`.
_OTHER_KEY = "(?<=[_?&-])(?=key)" + "".join(f"(?<!{word}[_-])" for word in _LOOKUPS.split()) + "key"
# A name with one of these endings only describes a secret: compare `API_KEY_ID` and `API_KEY_PROD`.
_METADATA = (
    "id|name|file|path|dir|ur[li]|uuid|arn|ref|type|hash|sha|digest|fingerprint|version|addr"
    "|endpoint|header|prefix|pattern|regex|re(?![a-z])|format|char|expir|time|date|at(?![a-z])"
)
# These match any other ending: after a separator, as in `_PROD`, or in camel case, as in `Prod`.
# _NAME ignores letter case, so the second turns that off again in order to see the capital letter.
_SEPARATED_ENDING = rf"[_-](?!{_METADATA})[a-z0-9]{{1,12}}"
_CAMEL_CASE_ENDING = rf"(?-i:(?!(?i:{_METADATA}))[A-Z][a-z]{{1,11}})"
_ENDINGS = rf"(?:{_SEPARATED_ENDING}|{_CAMEL_CASE_ENDING}){{0,2}}[0-9]{{0,2}}"
# These words mean a secret even with endings, as in `DB_PASSWORD_PROD2`.
_STRONG_WORD = rf"(?:(?P<password>{_PASSWORD})|secret|token|{_KEY})"
# These mean one only at the end of a name, so that `auth_mode` and `pass_count` do not match.
_WEAK_WORD = rf"pass|credentials?|auth|signature|(?<![a-z])sig|{_OTHER_KEY}|密钥|秘钥|令牌"
_NAME = rf"(?i:{_STRONG_WORD}{_ENDINGS}|{_WEAK_WORD})"
_GAP = r"[ \t]{0,20}"
# This matches the type in a declaration, such as `: str` or Go's ` string`.
_TYPE = r"(?:\??: ?[A-Za-z&][\w.\[\]<>|&' ]{0,40}?| string)"
# With a type, as in `: str = "`, only a quoted value counts, since any other is code.
_TYPED_ASSIGNMENT = rf"""{_TYPE} ?= ?(?=["'])"""
# A name may be wrapped, as in `"name":`, `env["name"] =`, or Markdown's `**name**:`.
_CLOSING_MARKS = r"""["'\]`*]{0,2}"""
_ASSIGNS = rf"(?:{_TYPED_ASSIGNMENT}|{_CLOSING_MARKS}{_GAP}(?::=|=>|[:=]|是|为|is ){_GAP})"
# This skips a command's other options, up to the one that gives the password.
_OPTIONS = r"[^\n|;&]{0,200}? "
# Each entry has a kind of secret, and an expression that ends where such a secret would begin.
# The group `password` marks a place in which a person may have put a password made of words.
_PLACES = [
    ("sk- key", _START + r"sk-(?=[A-Za-z0-9_-]{20})"),
    ("assigned credential", _NAME + _ASSIGNS),
    # The next two match an XML element, and a `name` field before a `value` (Kubernetes, .NET).
    ("assigned credential", rf"{_NAME}>\s{{0,40}}(?:<!\[CDATA\[)?(?=\S{{8,200}}\s{{0,40}}</)"),
    ("assigned credential", rf"""{_NAME}["']?,?\s{{1,60}}["']?value["']?{_GAP}[:=]{_GAP}"""),
    ("credential in a header", r"(?:(?i:bearer)|Basic|: [Tt]oken) {1,3}"),
    # This matches a name and a space, as in `ENV DB_PASSWORD `, `setx TOKEN ` or `--db-password `.
    (
        "credential in a command",
        r"(?:(?:ENV|ARG|setx?|setenv) {1,3}(?:[\w.:/-]{0,80}?[_.])?|--(?:[a-z]{1,12}-){0,3})"
        rf"{_NAME} {{1,20}}(?!-)",
    ),
    # This matches programs' own ways to take a password, such as `mysql -p` or `curl -u name:`.
    (
        "credential in a command",
        rf"(?P<password>sshpass -p ?|(?:mysql|mariadb)[^\n]{{0,80}}? -p"
        rf"|(?:(?:docker|podman|registry|az|oc|cf) login|mongo(?:sh|dump|restore)){_OPTIONS}-p ?"
        rf"|redis-cli{_OPTIONS}-a |requirepass |(?i:identified by )|PASSWORD (?=')"
        r"|curl[^\n]{0,200}? (?:-u|--user) [\w.@-]{1,60}:)",
    ),
]
PLACES = [(kind, re.compile(pattern)) for kind, pattern in _PLACES]
# This matches the value in such a place, in double quotes, in single quotes or bare. The ranges
# `[!#-~]` and `[!-&(-~]` are all printable ASCII but for the double quote, or the single one.
_VALUE = re.compile(
    r"""(?:"(?P<double>[!#-~]{8,200})|'(?P<single>[!-&(-~]{8,200})"""
    # A value with no quotes ends where the next field of a query, or a closing tag, begins.
    r"""|[`*]{0,2}(?P<bare>(?:(?!["'`]|[&;,]\w{1,40}=|</\w)[!-~]){8,200}))"""
)
# This matches all up to the next space, since a generated password may itself contain quotes.
_UP_TO_SPACE = re.compile(r"[!-~]{12,64}(?![!-~])")
# This finds the password in `scheme://user:password@host`, or in the `user:password@tcp(host)` of
# Go's MySQL driver.
IN_URL = re.compile(r"://[^\s/:@]{0,100}:([^\s/@]{6,200})@|\w:([^\s:]{6,100})@(?:tcp6?|unix)\(")


def kind_in(text: str) -> str | None:
    """Return the kind of the first secret that these patterns find in the text, or None."""
    return next(_kinds(text), None)


def _kinds(text: str) -> Iterator[str]:
    yield from (kind for kind, pattern in PREFIXED.items() if pattern.search(text))
    passwords = (match[1] or match[2] for match in IN_URL.finditer(text))
    # A generated password can by chance look like a placeholder, so that is ruled out first.
    if any(values.looks_generated(each) or not values.is_placeholder(each) for each in passwords):
        yield "password in a URL"
    yield from (kind for kind, place in PLACES if _holds_a_secret(place, text))


def _holds_a_secret(place: re.Pattern[str], text: str) -> bool:
    """Say whether any match of `place` in the text is followed by a value that looks secret."""
    position = 0
    while found := place.search(text, position):
        position = found.end()
        run = _UP_TO_SPACE.match(text, position)
        if run and values.looks_generated(run[0]):
            return True
        if value := _VALUE.match(text, position):
            quoted = value.lastgroup != "bare"
            password = bool(found.groupdict().get("password"))
            without_quotes = value[str(value.lastgroup)]
            if values.is_secret(without_quotes, quoted=quoted, password=password):
                return True
            position = value.end()
    return False
