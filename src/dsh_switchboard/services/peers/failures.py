"""Classifies a client's failed model requests.

A failure gets one of dsh's error codes, so that a team retries a peer's turn by the same rules as a
dsh session's.
"""

import re

_BY_KIND = {
    # Claude Code's `StopFailure` hook gives these.
    "rate_limit": "RATE_LIMIT",
    "overloaded": "SERVER",
    "server_error": "SERVER",
    "billing_error": "QUOTA",
    # Codex's transcript gives these.
    "usage_limit_exceeded": "QUOTA",
    "rate_limit_exceeded": "RATE_LIMIT",
    "server_overloaded": "SERVER",
    "internal_server_error": "SERVER",
}
_STATUS = re.compile(r"(?:API Error:|status:?) \(?([45]\d\d)\b")
_NEVER_CONNECTED = re.compile(
    r"unable to connect|connection ?(refused|failed)|error sending request"
    r"|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|FailedToOpenSocket",
    re.IGNORECASE,
)
_BROKE_OFF = re.compile(
    r"stream (disconnected|closed)|connection (error|closed|lost|reset)|timed out|timeout"
    r"|empty or malformed response|ECONNRESET",
    re.IGNORECASE,
)


def code_of(kind: object, message: str) -> str | None:
    """Return dsh's error code for a failure, or None if it is not recognised.

    `kind` is the client's own name for the failure, and `message` is the text that it shows.
    """
    if isinstance(kind, str) and kind in _BY_KIND:
        return _BY_KIND[kind]
    if found := _STATUS.search(message):
        status = int(found[1])
        if status == 429:
            return "RATE_LIMIT"
        return "SERVER" if status >= 500 else f"HTTP_{status}"
    return "TRANSPORT" if never_connected(message) or _BROKE_OFF.search(message) else None


def may_be_temporary(code: str | None) -> bool:
    """Return whether a request that failed with this code is worth trying again later."""
    # HTTP 402 means that credit has run out, and 408 that the request timed out.
    return code in {*_BY_KIND.values(), "TRANSPORT", "HTTP_402", "HTTP_408"}


def never_connected(message: str) -> bool:
    return _NEVER_CONNECTED.search(message) is not None


def broke_off(message: str) -> bool:
    """Return whether a request failed after the provider took it, so that it may be billed."""
    is_refused = _STATUS.search(message) or never_connected(message)
    return not is_refused and _BROKE_OFF.search(message) is not None
