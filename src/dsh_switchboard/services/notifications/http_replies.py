"""Reads a chat service's HTTP reply, to find a refusal that came with status 200.

Apprise, the library that sends notifications, judges many services by the status alone and does not
hand the reply back. DingTalk and WeCom, among others, answer 200 to a wrong token and put the error
in the body.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

# These Apprise plugins' services report success or failure under the key `code`. Other services
# mean other things by that key.
_WITH_CODE = ("NotifyPushDeer", "NotifySpugpush")
_CODES_OF_SUCCESS = ("0", "200")

_bodies: ContextVar[list[bytes] | None] = ContextVar("bodies", default=None)


@cache
def _watch_requests() -> None:
    """Wrap the `requests` method through which Apprise sends, since Apprise offers no hook."""
    import requests

    send = requests.Session.send

    def send_and_record(session: requests.Session, request: Any, **options: Any) -> Any:
        response = send(session, request, **options)
        bodies = _bodies.get()
        if bodies is not None and not options.get("stream"):
            bodies.append(response.content)
        return response

    requests.Session.send = send_and_record  # type: ignore[method-assign,assignment]


@contextmanager
def recorded() -> Iterator[list[bytes]]:
    """Yield a list that collects the bodies of the HTTP replies to this thread's requests."""
    _watch_requests()
    bodies: list[bytes] = []
    token = _bodies.set(bodies)
    try:
        yield bodies
    finally:
        _bodies.reset(token)


def refusal_in(body: bytes, plugin: str) -> str | None:
    """Return what went wrong if a reply to the named Apprise plugin is a refusal, or else None.

    Only a numeric code is passed on, because a reply's text may quote the secret URL.
    """
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(reply, dict):
        return None
    keys = ["errcode", "code"] if plugin in _WITH_CODE else ["errcode"]
    for key in keys:
        code = reply.get(key)
        if code is not None and str(code) not in _CODES_OF_SUCCESS:
            shown = f" with {key} {code}" if str(code).removeprefix("-").isdecimal() else ""
            return f"the service refused the message{shown}"
    if reply.get("ok") is False or reply.get("success") is False:
        return "the service refused the message"
    return None
