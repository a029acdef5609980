"""Judges whether the value after something like `password =` is really a secret.

Often it is only code, a name or a placeholder. The heuristics rest on one idea: those are made of
words, and a generated secret is not.
"""

import math
import re
from collections import Counter

_PLACEHOLDER = re.compile(
    r"^(?:[<{\[]|\$[{(]|\$[A-Za-z_][A-Za-z_:]{2}\w*$|%\w+%|%\()|\*{3}|\.{3}|[xX]{5}"
    r"|^https?://|^\?P<|\{\w*\}"
    r"|(?i:example|your|redacted|placeholder|change_?me|dummy)"
    r"|^(?i:(?:my|db)?[_-]?(?:password|passwd|secret|token))$"
)
# This matches the start of code such as `get_token(`, `env[` or `Option<`.
_CALL = re.compile(r"[$@&*!]?([A-Za-z_][\w.:?!>+-]{0,80})[(\[<]")
# This matches code such as `config.token`, `$this->key` or `auth::secret`.
_ATTRIBUTE = re.compile(
    r"[$@&*!]?[a-z_]+(?:[A-Z][a-z]+)*[0-9]{0,2}"
    r"(?:(?:[?!&]?\.|\??->|::)[$#]?[A-Za-z_]+(?:[0-9]{1,2}(?:_[A-Za-z_]*)?)?)+[!?]?"
)
# The digits in technical terms such as `sha256` are no sign that a value is random.
_TERM = re.compile(
    r"(?i)(?<![a-z0-9])(?:o?auth[012]|sha-?(?:1|224|256|384|512)|md5|base(?:32|64)|utf-?(?:8|16)"
    r"|x\.?509|[ehr]s(?:256|384|512)|aes-?(?:128|256)|ed25519|argon2|pbkdf2|pkcs[0-9]{1,2}|krb5"
    r"|(?:http/?|tlsv?|saml)[0-3](?:\.[0-3])?|fido2|boto3|urllib3|psycopg2|k8s)"
)
# A piece is a run of one case or of digits: `getHTTP2Key` has `get`, `HTTP`, `2` and `Key`.
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_NAME_OR_PATH = re.compile(r"[\w./:~@=,+\\-]+")
_VOWEL = re.compile("[aeiouyAEIOUY]")
# These sequences of characters are common in generated passwords, and rare in code and templates.
_JUMBLE = re.compile(r"[a-z][A-Z](?![a-z]{2})|[A-Z]{2}[a-z]|[0-9][A-Za-z]|[#^~]|\w[@%!$]\w")
# Masked values, regular expressions and examples have many symbols too, and are no passwords.
_MASK_OR_REGEX = re.compile(r"\*{3}|0-9|a-z|\(\?:|(?i:example)")
# This matches two digits in a row, or a capitalised word with a symbol and a digit: `Summer_day1`.
_WITH_A_NUMBER = re.compile(r"[0-9]{2}|^[A-Z][a-z].*[_.@+-].*[0-9]")
_BITS_PER_CHARACTER = 2.5
"""The entropy below which a short value is too repetitive to be a secret."""
_SHORTEST = 8
_LETTERS_ALONE = 16
"""The length below which lower-case letters alone are a word, as in "token: expired"."""


def is_secret(value: str, *, quoted: bool, password: bool) -> bool:
    """Say whether a value that stands where a secret could is likely to be one.

    `quoted` says that it was in quotes, so is not code. `password` says that the place is one for a
    password, which a person may have made up from words.
    """
    if not quoted:
        value = value.lstrip("(").rstrip(".,;:)]}*?")
        if _is_code(value):
            return False
    if len(value) < _SHORTEST or is_placeholder(value) or not re.search("[A-Za-z]", value):
        return False
    without_terms = _TERM.sub("-term-", value)
    if _NAME_OR_PATH.fullmatch(without_terms) and is_name(without_terms):
        return password and _is_chosen_password(without_terms)
    is_long = len(value) >= 2 * _LETTERS_ALONE
    return is_long or _entropy(value) >= _BITS_PER_CHARACTER


def is_placeholder(value: str) -> bool:
    """Say whether a value only stands for a secret, as `<token>`, `${KEY}` and `changeme` do."""
    return bool(_PLACEHOLDER.search(value))


def looks_generated(run: str) -> bool:
    """Say whether a run of characters looks like a generated password with symbols in it.

    Ask this first, since such a password can by chance start like a call or a placeholder.
    """
    symbols = set(re.findall(r"""[^\w"',:]""", run))
    has_symbols = len(symbols) >= 2 or bool(symbols & set("$([{<"))
    jumbles = len(_JUMBLE.findall(run))
    if len(run) < 12 or not has_symbols or not jumbles or _MASK_OR_REGEX.search(run):
        return False
    pieces = _PIECE.findall(run)
    letters_in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    # A long hexadecimal stretch means an id or a hash with punctuation around it, not a password.
    has_an_id = re.search("[0-9a-f]{12}", run)
    # Several matches of `_JUMBLE` are better evidence than one, so more of the run may be words.
    share_allowed = 0.35 if jumbles == 1 else 0.55
    return len(pieces) >= 5 and letters_in_words < share_allowed * len(run) and not has_an_id


def _is_code(value: str) -> bool:
    """Say whether a value looks like a call, an index, a generic type or an attribute."""
    call = _CALL.match(value)
    if call is None:
        return bool(_ATTRIBUTE.fullmatch(value))
    before_bracket = call[1]
    return bool(re.search("[a-z]{4}", before_bracket)) or _reads_as_words(before_bracket)


def _is_chosen_password(name: str) -> bool:
    """Say whether a name looks like a password that a person made of words and a number.

    A path, or the name of an environment variable, does not.
    """
    is_variable = name.isupper() and "_" in name
    return bool(_WITH_A_NUMBER.search(name)) and not is_variable and not re.search(r"[/\\:=]", name)


def is_name(value: str) -> bool:
    """Say whether a value is a name or a path, like `shop-tls-v2` or `/run/db`.

    `settings.S3_TOKEN` is a name too, and `hunter2hunter` is not.
    """
    if value.isalpha():
        return (len(value) < _LETTERS_ALONE and value.islower()) or _reads_as_words(value)
    has_parts = not value.isalnum() or bool(re.search("[a-z0-9][A-Z][a-z]", value))
    # A number that is a whole part of a path, such as a cloud account's id, is left out.
    return has_parts and _reads_as_words(re.sub("(?<=[/:])[0-9]+(?=[/:])", "", value))


def _reads_as_words(value: str) -> bool:
    """Say whether a value consists mostly of words and short abbreviations.

    The value is cut wherever it changes between upper case, lower case and digits. A random string
    falls into many pieces that are short or cannot be pronounced.
    """
    pieces = _PIECE.findall(value)
    parts = re.findall("[A-Za-z0-9]+", value)  # These lie between the punctuation.
    if all(len(part) <= 3 or (part.isdigit() and len(part) <= 8) for part in parts):
        return True  # Short parts alone make a name such as `db-1-eu`, or a date.
    length = sum(map(len, parts))
    in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    in_abbreviations = sum(len(part) for part in parts if len(part) <= 4 and not _is_word(part))
    is_mostly_readable = in_words > 0 and in_words + in_abbreviations >= 0.7 * length
    cuts_within_parts = len(pieces) - len(parts)
    return is_mostly_readable and cuts_within_parts <= length / 5


def _is_word(piece: str) -> bool:
    """Say whether a piece has a word's length, a vowel, and at most four consonants in a row."""
    pronounceable = _VOWEL.search(piece) and all(len(run) <= 4 for run in _VOWEL.split(piece))
    return bool(pronounceable) and 3 <= len(piece) <= 15


def _entropy(value: str) -> float:
    """Return the Shannon entropy of the value's characters, in bits per character."""
    shares = (count / len(value) for count in Counter(value).values())
    return -sum(share * math.log2(share) for share in shares)
